#!/usr/bin/env python3
"""Times npb-ft and npb-is beside the same computations with CuPy and SciPy, in turns. Their results must agree."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

SEED, MULTIPLIER, MODULUS = 314159265, 5**13, 1 << 46
# nz, ny, nx and the iterations.
FT = {"S": (64, 64, 64, 6), "W": (32, 128, 128, 6), "A": (128, 256, 256, 6), "B": (256, 256, 512, 20), "C": (512, 512, 512, 20)}
# The logarithms of the number of keys and of their bound.
IS = {"S": (16, 11), "W": (20, 16), "A": (23, 19), "B": (25, 21), "C": (27, 23)}


def powers(count: int, step: int, first: int = 1) -> np.ndarray:
    """`first`, and what it becomes after each further `step` random numbers."""
    factors = np.full(count, pow(MULTIPLIER, step, MODULUS), np.uint64)
    factors[0] = first
    return np.cumprod(factors) & np.uint64(MODULUS - 1)


def decay(points: int, t: int = 1) -> np.ndarray:
    return np.exp(-4e-6 * t * math.pi**2 * np.fft.fftfreq(points, 1 / points) ** 2)


def sampled(nz: int, ny: int, nx: int) -> tuple[np.ndarray, ...]:
    n = np.arange(1, 1025)
    return 5 * n % nz, 3 * n % ny, n % nx


class CupyFt:
    """One cuFFT plan, unscaled and out of place. The initial field and the evolution are one kernel each."""

    def __init__(self, size: str):
        import cupy
        from cupyx.scipy.fft import get_fft_plan

        *self.shape, self.iterations = FT[size]
        self.cupy, self.spectrum, self.field = cupy, cupy.empty(self.shape, complex), cupy.empty(self.shape, complex)
        self.plan = get_fft_plan(self.field, axes=(0, 1, 2))
        self.fill = cupy.RawKernel(
            """extern "C" __global__ void fill(double2 *field, const unsigned long *planes, const unsigned long *within) {
                unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
                unsigned long x = planes[blockIdx.y] * within[i], mask = (1ul << 46) - 1;
                field[blockIdx.y * gridDim.x * blockDim.x + i] = {(x & mask) * 0x1p-46, (x * 1220703125 & mask) * 0x1p-46};
            }""", "fill", options=("-std=c++17",))
        self.evolve = cupy.RawKernel(
            """extern "C" __global__ void evolve(double2 *spectrum, const double *planes, const double *within) {
                unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
                double2 &point = spectrum[blockIdx.y * gridDim.x * blockDim.x + i];
                double factor = planes[blockIdx.y] * within[i];
                point = {point.x * factor, point.y * factor};
            }""", "evolve")
        # Tables of a plane's size are left out of the time.
        nz, ny, nx = self.shape
        self.grid = (ny * nx // 256, nz), (256,)
        self.randoms = [cupy.asarray(it) for it in (powers(nz, 2 * ny * nx, SEED), powers(ny * nx, 2, MULTIPLIER))]
        self.decays = [cupy.asarray(it) for it in (decay(nz), np.outer(decay(ny), decay(nx)))]
        self.samples = cupy.asarray(np.ravel_multi_index(sampled(*self.shape), self.shape))

    def __call__(self) -> np.ndarray:
        cufft, sums = self.cupy.cuda.cufft, []
        self.fill(*self.grid, (self.field, *self.randoms))
        self.plan.fft(self.field, self.spectrum, cufft.CUFFT_INVERSE)
        for _ in range(self.iterations):
            self.evolve(*self.grid, (self.spectrum, *self.decays))
            self.plan.fft(self.spectrum, self.field, cufft.CUFFT_FORWARD)
            sums.append(self.field.take(self.samples).sum())
        return self.cupy.stack(sums).get() / self.field.size


class ScipyFt:
    """Transforms in place, in arrays padded against cache conflicts. Every pass uses all cores."""

    def __init__(self, size: str):
        import scipy.fft

        *self.shape, self.iterations = FT[size]
        nz, ny, nx = self.shape
        self.fft, self.workers = scipy.fft, len(os.sched_getaffinity(0))
        self.pool = ThreadPoolExecutor(self.workers)
        self.spectrum, self.field = (np.zeros((nz, ny + 1, nx + 4), complex)[:, :ny, :nx] for _ in range(2))
        self.randoms = powers(nz, 2 * ny * nx, SEED), powers(2 * ny * nx, 1, MULTIPLIER).reshape(ny, -1)

    def fill(self, k: int) -> None:
        randoms = self.randoms[0][k] * self.randoms[1]
        randoms &= np.uint64(MODULUS - 1)
        np.multiply(randoms.view(np.int64), 1 / MODULUS, out=self.spectrum[k].view(float))

    def evolve(self, t: int) -> None:
        nz, ny, nx = self.shape
        within, planes = np.outer(decay(ny, t), decay(nx, t).repeat(2)), decay(nz, t)

        def evolve_planes(k: int) -> None:
            factors = within * planes[k]
            for mirrored in {k, -k % nz}:
                np.multiply(self.spectrum[mirrored].view(float), factors, out=self.field[mirrored].view(float))

        list(self.pool.map(evolve_planes, range(nz // 2 + 1)))

    def __call__(self) -> np.ndarray:
        samples, sums = sampled(*self.shape), []
        list(self.pool.map(self.fill, range(self.shape[0])))
        self.spectrum = self.fft.ifftn(self.spectrum, norm="forward", overwrite_x=True, workers=self.workers)
        for t in range(1, self.iterations + 1):
            self.evolve(t)
            sums.append(self.fft.fftn(self.field, overwrite_x=True, workers=self.workers)[samples].sum())
        return np.array(sums) / self.field.size


class CupyIs:
    """Only `bincount` and `cumsum` are timed: the keys are those of the last iteration, and no rank is tested."""

    def __init__(self, size: str):
        import cupy

        self.cupy, self.bound = cupy, 1 << IS[size][1]
        self.keys = last_keys(size, cupy)

    def __call__(self):
        for _ in range(10):
            ranks = self.cupy.bincount(self.keys, minlength=self.bound).cumsum()
        self.cupy.cuda.Device().synchronize()
        return ranks


def last_keys(size: str, xp=np):
    """The keys as iteration 10 leaves them, in an array of numpy or CuPy."""
    (log_keys, log_bound), row = IS[size], 1 << 16
    within, keys = xp.asarray(powers(4 * row, 1, MULTIPLIER)), xp.empty(((1 << log_keys) // row, row), np.int32)
    for index, first in enumerate(powers(len(keys), 4 * row, SEED)):
        keys[index] = (within * first & np.uint64(MODULUS - 1)).reshape(-1, 4).sum(axis=1) >> np.uint64(48 - log_bound)
    keys, t = keys.ravel(), xp.arange(1, 11)
    keys[t], keys[t + 10] = t, (1 << log_bound) - t
    return keys


def same_checksums(theirs: np.ndarray, out: Path) -> bool:
    return np.allclose(theirs, np.load(out / "checksums.npy").view(complex).ravel(), rtol=1e-12, atol=0)


def same_ranks(theirs, out: Path) -> bool:
    values = np.arange(len(theirs), dtype=np.int32)
    return np.array_equal(theirs.get(), np.load(out / "keys.npy").searchsorted(values, side="right"))


# The workload, its device and class, the peer, how to compare results, and the least speed beside the peer's.
CONTESTS = {
    "ft-gpu": ("npb-ft", "gpu", "C", CupyFt, same_checksums, 0.5),
    "is-gpu": ("npb-is", "gpu", "C", CupyIs, same_ranks, 1.0),
    "ft-cpu": ("npb-ft", "cpu", "A", ScipyFt, same_checksums, 1.0),
}


def ours(binary: str, workload: str, device: str, size: str, folder: Path) -> dict:
    command = [binary, "run", workload, "--device", device, "--set", f"class={size}", "--out", folder, "--json"]
    ended = subprocess.run(command, env=os.environ | {"CLFERRY_HOME": str(folder)}, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stderr)
    return json.loads(ended.stdout)["rates"][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="clferry")
    parser.add_argument("--only", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--class", dest="size", choices=FT, help="in place of the class that has a target")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    print(f"{'':8}{'class':>5}{'Mop/s':>12}{'clferry ms':>12}{'peer ms':>12}{'speed':>8}{'target':>8}")
    for name in options.only:
        workload, device, size, make_peer, agree, target = CONTESTS[name]
        size = options.size or size
        peer, rounds = make_peer(size), []
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(options.rounds):
                rate = ours(options.binary, workload, device, size, Path(folder))
                peer()  # It gets a warm-up too.
                began = time.perf_counter()
                result = peer()
                rounds.append((rate["mop_per_s"], rate["elapsed_s"] * 1e3, (time.perf_counter() - began) * 1e3))
            if not agree(result, Path(folder)):
                sys.exit(f"{name}: the peer's result differs")
        mops, mine, theirs = map(statistics.median, zip(*rounds))
        print(f"{name:8}{size:>5}{mops:12.0f}{mine:12.1f}{theirs:12.1f}{theirs / mine:8.2f}{target:8.1f}", flush=True)


if __name__ == "__main__":
    main()
