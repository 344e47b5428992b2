#!/usr/bin/env python3
"""Times checkpoints and migrations of the real binary, beside the disk and NVIDIA's process checkpoint."""

import argparse
import ctypes
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GIB = 1 << 30
TURNS = 10**8

# Every word stays noise, and every launch changes all the words that it covers.
SOURCE = """
kernel void stir(global uint *words, uint salt) {
    size_t i = get_global_id(0);
    uint x = words[i] + (uint)i + salt * 0x9e3779b9u;
    x ^= x >> 16; x *= 0x7feb352du; x ^= x >> 15; x *= 0x846ca68bu;
    words[i] = x ^ (x >> 16);
}
"""


def workload(gib, changing):
    """Buffers of 1 GiB, of which a contiguous share changes with every turn."""
    words, names = GIB // 4, [f"part{index}" for index in range(gib)]

    def stir(index, count):
        return {"kernel": "stir", "global": [count], "local": [256], "args": [names[index], index + 1]}

    changed = int(gib * words * changing) // 256 * 256
    turn = [stir(index, min(words, changed - index * words)) for index in range(-(-changed // words))]
    return {
        "source": "stir.cl",
        "buffers": {name: {"type": "uint", "count": words} for name in names},
        "steps": [stir(index, words) for index in range(gib)] + [{"repeat": TURNS, "steps": turn}],
    }


class Job:
    """A run in a home of its own, under way while the `with` lasts."""

    def __init__(self, options, changing):
        self.options, self.changing = options, changing

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(dir=self.options.folder))
        (self.folder / "stir.cl").write_text(SOURCE)
        job = workload(self.options.gib, self.changing)
        (self.folder / "stir.json").write_text(json.dumps(job))
        launches = TURNS * len(job["steps"][-1]["steps"])
        self.ask("run", "stir.json", "--device", self.options.device, "--keep", "1", "--detach")
        # Progress counts launches, and the first pass over the buffers must be over.
        while (self.ask("ps")[0]["progress"] or 0) * launches <= self.options.gib:
            time.sleep(0.1)
        return self

    def __exit__(self, *_):
        try:
            self.ask("stop", "stir", "--discard")
        finally:
            shutil.rmtree(self.folder)

    def ask(self, *words):
        environment = {**os.environ, "CLFERRY_HOME": str(self.folder / "home")}
        command = [self.options.binary, "--json", *words]
        ended = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        if ended.returncode != 0:
            sys.exit(f"clferry {' '.join(words)} failed: {ended.stdout}{ended.stderr}")
        return json.loads(ended.stdout)

    def checkpoint(self):
        began = time.perf_counter()
        summary = self.ask("checkpoint", "stir")
        return {**summary, "durable_s": time.perf_counter() - began}

    def empty_store(self):
        shutil.rmtree(self.folder / "home/runs/stir/checkpoints")
        os.sync()


def disk_seconds(options):
    """A plain write and fsync of as many bytes."""
    block = os.urandom(8 << 20)
    with tempfile.TemporaryFile(dir=options.folder, buffering=0) as file:
        began = time.perf_counter()
        for _ in range(options.gib * GIB // len(block)):
            file.write(block)
        os.fsync(file.fileno())
        took = time.perf_counter() - began
    os.sync()
    return took


def cuda():
    """Gives a function that calls the driver by name."""
    library = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        if status := getattr(library, name)(*arguments):
            raise OSError(f"{name} gave error {status}")

    call("cuInit", 0)
    return call


def cuda_job(gib):
    """Holds noise on the first GPU until stdin ends."""
    call, context, noise = cuda(), ctypes.c_void_p(), os.urandom(64 << 20)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    for _ in range(gib):
        start = ctypes.c_uint64()
        call("cuMemAlloc_v2", ctypes.byref(start), ctypes.c_size_t(GIB))
        for offset in range(0, GIB, len(noise)):
            call("cuMemcpyHtoD_v2", ctypes.c_uint64(start.value + offset), noise, ctypes.c_size_t(len(noise)))
    print(flush=True)
    sys.stdin.read()


def driver(options):
    try:
        call, took = cuda(), {}
        command = [sys.executable, __file__, "--cuda-job", "--gib", str(options.gib)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
            job.stdout.readline()
            for step in ["Lock", "Checkpoint", "Restore", "Unlock"]:
                began = time.perf_counter()
                call(f"cuCheckpointProcess{step}", job.pid, ctypes.create_string_buffer(256))
                took[step] = time.perf_counter() - began
    except (OSError, AttributeError) as error:
        return row("cuCheckpointProcess", f"not measured: {error}")
    steps = ", ".join(f"{step.lower()} {seconds:.2f} s" for step, seconds in took.items())
    row("cuCheckpointProcess, to host memory and back", f"{sum(took.values()):.2f} s ({steps})")


def row(what, figure, target=None):
    print(f"{what:48} {figure}" + (f"; target {target}" if target else ""), flush=True)


def milliseconds(results, field):
    times = [result[field] * 1e3 for result in results]
    return f"{statistics.median(times):.1f} ms ({min(times):.1f} to {max(times):.1f})"


def checkpoints(job, options):
    taken, plain = [], []
    for _ in range(options.rounds):
        plain.append(disk_seconds(options))
        taken.append(job.checkpoint())
        assert taken[-1]["stored_bytes"] == options.gib * GIB, "the data must not compress"
        job.empty_store()
    row("checkpoint pause, all dirty", milliseconds(taken, "pause_s"), f"{12.5 * options.gib:.0f} ms")
    ours, theirs = statistics.median(result["durable_s"] for result in taken), statistics.median(plain)
    rate = options.gib * GIB / 1e9
    row("plain write and fsync", f"{theirs:.2f} s, {rate / theirs:.2f} GB/s")
    row("request until durable", f"{ours:.2f} s, {theirs / ours:.0%} of that rate", "70%")


def migrations(job, options, what, target=None):
    legs = {options.to: [], options.device: []}
    for _ in range(options.rounds):
        for device, moves in legs.items():
            moves.append(job.ask("migrate", "stir", device))
    for device, moves in legs.items():
        prepared = statistics.median(move["prepare_s"] for move in moves)
        figure = f"{milliseconds(moves, 'pause_s')}, after {prepared:.2f} s beside the job"
        row(f"migration pause to {device}, {what}", figure, target)


def increments(job):
    job.checkpoint()
    second = job.checkpoint()
    figure = f"{second['stored_bytes'] / second['bytes']:.2%} stored, durable in {second['durable_s']:.2f} s"
    row("second checkpoint, 1% changed", f"{figure}, pause {second['pause_s'] * 1e3:.1f} ms", "3%")


def main():
    parts = ["checkpoint", "migration", "increment", "driver"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=os.path.abspath, default="target/release/clferry")
    parser.add_argument("--device", default="gpu", help="where the job runs")
    parser.add_argument("--to", default="cpu", help="where it migrates")
    parser.add_argument("--gib", type=int, default=4, help="the job's size; the disk needs as much room")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", default=".", type=os.path.abspath, help="on the disk to measure")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--cuda-job", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.cuda_job:
        return cuda_job(options.gib)

    print(f"{options.gib} GiB of noise on {options.device}, medians of {options.rounds}")
    if {"checkpoint", "migration"} & set(options.only):
        with Job(options, changing=1) as job:
            if "checkpoint" in options.only:
                checkpoints(job, options)
            if "migration" in options.only:
                migrations(job, options, "all dirty", f"{75 * options.gib} ms")
    if "increment" in options.only:
        with Job(options, changing=0.01) as job:
            increments(job)
            migrations(job, options, "1% changing")
    if "driver" in options.only:
        driver(options)


if __name__ == "__main__":
    main()
