#!/usr/bin/env python3
"""Times an ordinary OpenCL program on a bare driver and through `clferry run --`, in turns."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

Step = tuple[str, int, int]
KIB, MIB = 1 << 10, 1 << 20


def steps(is_small: bool) -> list[Step]:
    """Each with its size and its repeats. All reads fit the default journal, so they pay for it."""
    sizes = [(4 * KIB, 2000), (64 * KIB, 1000), (MIB, 300), (16 * MIB, 30), (128 * MIB, 5)]
    transfers = [(way, size, repeats) for way in ("write", "read") for size, repeats in sizes]
    kernels = [("sgemm", 512, 5), ("nbody", 8192, 5)]
    if not is_small:
        kernels = [("sgemm", 2048, 100), ("sgemm", 8192, 5), ("nbody", 1 << 16, 100), ("nbody", 1 << 20, 3)]
    return [("launch", 256, 20_000), *kernels, *transfers]


def measure(command: list[str], environment: dict[str, str], step: Step) -> tuple[float, str]:
    """Gives the time, and the name of the device."""
    ended = subprocess.run([*command, *map(str, step)], env=os.environ | environment, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stderr)
    seconds, name = ended.stdout.strip().split(" ", 1)
    return float(seconds), name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="clferry")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--driver", default="libnvidia-opencl.so.1", help="the library of that device")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="one kind of step")
    parser.add_argument("--small", action="store_true", help="kernels that suit a CPU")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/programs"
        subprocess.run(["cc", "-O2", Path(__file__).with_suffix(".c"), "-o", program, "-lOpenCL"], check=True)
        Path(folder, "only.icd").write_text(f"{options.driver}\n")
        bare = [program], {"OCL_ICD_VENDORS": folder, "OCL_ICD_FILENAMES": options.driver}
        ferried = [options.binary, "run", "--device", options.device, "--", program], {"CLFERRY_HOME": folder}
        unjournaled = [*ferried[0][:2], "--journal", "0", *ferried[0][2:]], ferried[1]
        print(*(measure(*way, ("write", 4, 1))[1] for way in (bare, ferried)), sep=" against ")
        print(f"{'step':8}{'size':>12}{'driver us':>14}{'clferry us':>14}{'added us':>12}{'ratio':>8}{'no journal':>12}")
        for step in (step for step in steps(options.small) if step[0].startswith(options.only)):
            ways = [bare, ferried, *[unjournaled] * (step[0] in ("write", "read"))]
            rounds = [[measure(*way, step)[0] * 1e6 for way in ways] for _ in range(options.rounds)]
            theirs, ours, *without = map(statistics.median, zip(*rounds))
            ratios = f"{ours / theirs:8.3f}" + "".join(f"{time / theirs:12.3f}" for time in without)
            print(f"{step[0]:8}{step[1]:12}{theirs:14.1f}{ours:14.1f}{ours - theirs:12.1f}{ratios}", flush=True)


if __name__ == "__main__":
    main()
