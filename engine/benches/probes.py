#!/usr/bin/env python3
"""Holds `clferry probe` against clpeak and lscpu, and the pauses that it predicts against real ones."""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

MIB = 1 << 20
KERNEL = "kernel void stir(global uint *a, global const uint *b) { size_t i = get_global_id(0); a[i] += b[i / 2] + i; }"
# Two thirds of it keep changing, and the rest can be copied ahead.
WORKLOAD = {
    "source": "stir.cl",
    "params": {"n": 1},
    "buffers": {"a": {"type": "uint", "count": "n"}, "b": {"type": "uint", "count": "n/2"}},
    "steps": [{"repeat": 10**9, "steps": [{"kernel": "stir", "global": ["n"], "local": [256], "args": ["a", "b"]}]}],
}


class Clferry:
    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder

    def __call__(self, *words: str) -> Any:
        environment = os.environ | {"CLFERRY_HOME": str(self.folder)}
        ended = subprocess.run([self.binary, "--json", *words], env=environment, capture_output=True, text=True)
        if ended.returncode:
            raise SystemExit(ended.stderr)
        return json.loads(ended.stdout)


def row(what: str, ours: float, theirs: float, unit: str) -> None:
    print(f"{what:36}{ours:12.2f}{theirs:12.2f} {unit:6}{ours / theirs - 1:+8.0%}", flush=True)


def clpeak(driver: str, folder: Path) -> list[float]:
    """Memory bandwidth, to the device and to the host in GB/s, and launch latency in us."""
    (folder / "only.icd").write_text(f"{driver}\n")
    environment = os.environ | {"OCL_ICD_VENDORS": str(folder), "OCL_ICD_FILENAMES": driver}
    command = ["clpeak", "-p", "0", "-d", "0", "--global-bandwidth", "--transfer-bandwidth", "--kernel-latency"]
    text = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    labels = [r"float\d*", "enqueueWriteBuffer", "enqueueReadBuffer", "Kernel launch latency"]
    return [max(map(float, re.findall(rf"{label} +: ([\d.]+)", text))) for label in labels]


def quoted(probe: dict[str, Any], device: str) -> list[float]:
    """The same four."""

    def mean(test: str, source: str, target: str | None = None) -> float:
        subject = (test, source, target, target and "pageable")
        is_it = lambda it: (it["test"], it["from"]["id"], it.get("to", {}).get("id"), it.get("memory")) == subject
        return next(filter(is_it, probe["curves"]))["points"][-1]["mean"]

    rates = [mean("memory_bandwidth", device), mean("bandwidth", "host", device), mean("bandwidth", device, "host")]
    return [rate / 1e9 for rate in rates] + [mean("launch_latency", device) * 1e6]


def peers(clferry: Clferry, options: argparse.Namespace) -> None:
    ours, theirs = [], []
    for _ in range(options.rounds):
        began = time.monotonic()
        probe = clferry("probe", "--device", options.device)
        print(f"a quick probe of {probe['devices'][0]['name']} took {time.monotonic() - began:.1f} s")
        ours.append(quoted(probe, probe["devices"][0]["id"]))
        theirs.append(clpeak(options.driver, clferry.folder))
    print(f"{'':36}{'clferry':>12}{'clpeak':>12}")
    names = [("memory bandwidth", "GB/s"), ("to the device", "GB/s"), ("to the host", "GB/s"), ("launch latency", "us")]
    for (what, unit), own, other in zip(names, zip(*ours), zip(*theirs)):
        row(what, statistics.median(own), statistics.median(other), unit)

    print(f"{'':36}{'clferry':>12}{'lscpu':>12}")
    caches = json.loads(subprocess.run(["lscpu", "--caches", "--bytes", "--json"], capture_output=True, check=True).stdout)["caches"]
    found = {level["name"]: level["bytes"] for level in probe["curves"][0]["levels"]}
    for cache in (cache for cache in caches if cache["type"] != "Instruction"):
        row(cache["name"], (found.get(f"L{cache['level']}") or 0) / 1024, int(cache["one-size"]) / 1024, "KiB")


def pauses(clferry: Clferry, options: argparse.Namespace) -> None:
    (clferry.folder / "stir.cl").write_text(KERNEL)
    (clferry.folder / "stir.json").write_text(json.dumps(WORKLOAD))
    print(f"{'':36}{'predicted':>12}{'real':>12}")
    for mib in options.mib:
        for source, target in [(options.device, "cpu"), ("cpu", options.device)]:
            pairs = []
            # A new run each time, so that no earlier migration informs the advice.
            for _ in range(options.rounds):
                clferry("run", str(clferry.folder / "stir.json"), f"--set=n={mib * MIB // 4}", "-d", source, "--detach")
                try:
                    time.sleep(1.5)
                    pairs.append([clferry("migrate", "stir", target, *dry)["pause_s"] for dry in (["--dry-run"], [])])
                finally:
                    clferry("stop", "stir", "--discard")
                    clferry("rm", "stir")
            predicted, real = (statistics.median(seconds) * 1e3 for seconds in zip(*pairs))
            row(f"pause, {mib} MiB, {source} to {target}", predicted, real, "ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="clferry")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--driver", default="libnvidia-opencl.so.1", help="the library of that device")
    parser.add_argument("--mib", type=int, nargs="*", default=[256, 1024, 4096], help="the sizes that move in a pause")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clferry = Clferry(options.binary, Path(folder))
        peers(clferry, options)
        pauses(clferry, options)


if __name__ == "__main__":
    main()
