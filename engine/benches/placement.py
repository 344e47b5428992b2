#!/usr/bin/env python3
"""Times the `phases` workload with `auto`, and with each placement of its two phases by hand."""

import argparse
import hashlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def run(options, folder, placement, turns):
    """Gives the run's result, and a digest of its output."""
    serial, parallel = placement
    params = {"n": options.n, "rounds": options.rounds, "hops": options.hops, "turns": turns}
    params |= {"serial": serial, "parallel": parallel}
    # A placement by hand opens no device that it does not use.
    home = options.device if options.device in placement or serial == options.auto else "cpu"
    line = [options.binary, "--json", "run", "phases", "--device", home, "--out", folder]
    line += [word for name, value in params.items() for word in ("--set", f"{name}={value}")]
    ended = subprocess.run(line, capture_output=True, text=True, env=os.environ | {"CLFERRY_HOME": folder})
    if ended.returncode:
        sys.exit(ended.stderr)
    return json.loads(ended.stdout), hashlib.sha256((Path(folder) / "field.npy").read_bytes()).hexdigest()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="clferry")
    parser.add_argument("--device", default="gpu", help="the device beside cpu")
    parser.add_argument("--auto", default="auto", help="what leaves the choice, such as cpu,cl for a driver")
    parser.add_argument("--n", type=int, default=1 << 20)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--hops", type=int, default=300_000)
    parser.add_argument("--turns", type=int, default=600)
    parser.add_argument("--repeats", type=int, default=3, help="of auto, and of the best placement by hand")
    options = parser.parse_args()

    auto, by_hand = (options.auto,) * 2, list(itertools.product(["cpu", options.device], repeat=2))
    results, digests = {placement: [] for placement in by_hand + [auto]}, set()

    def measure(placement):
        result, digest = run(options, folder, placement, options.turns)
        results[placement].append(result)
        digests.add(digest)
        print(f"{' + '.join(placement)}: {result['elapsed_s']:.2f} s", file=sys.stderr)

    def median(placement):
        return statistics.median(result["elapsed_s"] for result in results[placement])

    with tempfile.TemporaryDirectory() as folder:
        # Fills the caches of built code, with both kernels for both devices.
        run(options, folder, auto, 8)
        for placement in results:
            measure(placement)
        best = min(by_hand, key=median)
        for placement in [best, auto] * (options.repeats - 1):
            measure(placement)
    if len(digests) > 1:
        sys.exit("the placements gave different outputs")

    print("| serial | parallel | seconds | range | `walk`, ms | `stir`, ms |\n|---|---|---|---|---|---|")
    for placement, runs in results.items():
        times = sorted(result["elapsed_s"] for result in runs)
        spread = f"{times[0]:.2f} to {times[-1]:.2f}" if len(times) > 1 else "one run"
        kernels = [f"{runs[-1]['kernels'][name]['median_s'] * 1e3:.2f}" for name in ("walk", "stir")]
        print("|", " | ".join([*placement, f"{median(placement):.2f}", spread, *kernels]), "|")
    for result in results[auto]:
        print("auto chose", ", ".join(f"{it['device']} for {it['kernel']}" for it in result["placements"]))
    alone = min(median((device, device)) for device in ("cpu", options.device))
    print(f"auto takes {median(auto) / median(best):.3f} of the time of the best placement by hand,", end=" ")
    print(f"and {median(auto) / alone:.3f} of that of the faster device alone")


if __name__ == "__main__":
    main()
