#!/usr/bin/env python3
"""Holds the latency that `clferry probe` finds between two ranks against NetPIPE's, taking turns with it."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

TRANSPORTS = {"shared memory": "self,vader", "TCP": "self,tcp"}
# A quick probe has these among its sizes.
SIZES = [1, 1024, 65536]
# By default NetPIPE sends on the bytes that it has just received. OSU's method, and so the probe, sends others, which
# stay in the receiver's cache. An offset of the whole size has NetPIPE do the same.
OFFSETS = {"two buffers": max(SIZES), "one buffer": 0}


class Pair:
    """Two ranks of Open MPI, each bound to a core."""

    def __init__(self, transport: str, folder: Path) -> None:
        self.launcher = ["mpirun", "-n", "2", "--bind-to", "core", "--mca", "pml", "ob1", "--mca", "btl", transport]
        self.folder = folder

    def __call__(self, *words: str) -> str:
        environment = os.environ | {"CLFERRY_HOME": str(self.folder)}
        ended = subprocess.run([*self.launcher, *words], env=environment, capture_output=True, text=True, timeout=60)
        if ended.returncode:
            raise SystemExit(ended.stderr)
        return ended.stdout


def clferry(pair: Pair, binary: str) -> dict[int, float]:
    """By size, the median seconds one way between host buffers."""
    probe = pair(binary, "--json", "probe", "--ranks-only", "--only=latency", "--device=cpu", "--max-size=64KiB")
    curve = next(it for it in json.loads(probe)["curves"] if it["from"]["id"] == "host")
    return {point["bytes"]: point["p50"] for point in curve["points"]}


def netpipe(pair: Pair, binary: str, size: int, offset: int) -> float:
    """Its column of seconds ends at 10 ns, so they are taken from its rate, which is in 2^20 bits a second."""
    output = pair.folder / "np.out"
    pair(binary, "-l", str(size), "-u", str(size), "-p", "0", "-O", f"0,{offset}", "-o", str(output))
    sent, rate, _ = map(float, output.read_text().splitlines()[0].split())
    return 8 * sent / (rate * 2**20)


def spread(values: list[float]) -> str:
    return f"{statistics.median(values) * 1e6:.3f} ({min(values) * 1e6:.3f} to {max(values) * 1e6:.3f})"


def compare(name: str, pair: Pair, options: argparse.Namespace) -> None:
    ours, theirs = [], []
    for _ in range(options.rounds):
        ours.append(clferry(pair, options.binary))
        theirs.append({(size, at): netpipe(pair, options.netpipe, size, at) for size in SIZES for at in OFFSETS.values()})
    for size in SIZES:
        own = [it[size] for it in ours]
        others = ([it[size, offset] for it in theirs] for offset in OFFSETS.values())
        cells = (f"{spread(other):>28}{statistics.median(own) / statistics.median(other) - 1:+8.0%}" for other in others)
        print(f"{name:14}{size:6}{spread(own):>28}", *cells, sep="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="clferry", help="built with --release and --features mpi")
    parser.add_argument("--netpipe", default="NPopenmpi")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(f"{'':14}{'bytes':>6}{'clferry, us':>28}", *(f"{'NetPIPE, ' + name:>28}{'':8}" for name in OFFSETS), sep="")
    with tempfile.TemporaryDirectory() as folder:
        for name, transport in TRANSPORTS.items():
            compare(name, Pair(transport, Path(folder)), options)


if __name__ == "__main__":
    main()
