#!/usr/bin/env python3
"""Times runs of several ranks: with one slow rank, on many cores, and between two sites in network namespaces."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# A stencil whose every cell costs much arithmetic, so that neither memory nor the exchange sets the pace.
KERNEL = """
kernel void relax(global const float *now, global float *next, int n, int rounds) {
    int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
    float v = now[i], around = now[y > 0 ? i - n : i] + now[y < n - 1 ? i + n : i] + 1e-3f * x;
    for (int round = 0; round < rounds; round++) v = v * (0.5f - 0.01f * v) + 0.1f * around;
    next[i] = v;
}
"""
GRID = {"type": "float", "shape": ["n", "n"], "distributed": True, "ghosts": 1}
TURN = [
    {"exchange": "now"},
    {"kernel": "relax", "global": ["n", "n"], "local": [64, 4], "args": ["now", "next", "n", "rounds"]},
    {"swap": ["now", "next"]},
]
WORKLOAD = {
    "source": "relax.cl",
    "params": {"n": 1024, "rounds": 256, "turns": 100},
    "buffers": {"now": GRID, "next": GRID},
    "steps": [{"timed": "cells", "operations": "n*n*turns", "steps": [{"repeat": "turns", "steps": TURN}]}],
}
SITES = {"clferry-east": "10.203.0.1", "clferry-west": "10.203.0.2"}
# What mpirun takes for ssh.
AGENT = """#!/bin/sh
host=$1; shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
"""


class Bench:
    def __init__(self, binary: str, folder: Path, rounds: int) -> None:
        self.binary, self.folder, self.rounds = binary, folder, rounds
        self.cores = sorted(os.sched_getaffinity(0))
        (folder / "relax.cl").write_text(KERNEL)
        (folder / "relax.json").write_text(json.dumps(WORKLOAD))

    def run(self, command: list[str], **variables: str) -> Any:
        environment = os.environ | variables | {"CLFERRY_HOME": str(self.folder)}
        ended = subprocess.run(command, env=environment, cwd=self.folder, capture_output=True, text=True)
        if ended.returncode:
            raise SystemExit(ended.stderr)
        return json.loads(ended.stdout)

    def relax(self, cores: list[int], turns: int, **variables: str) -> float:
        """Turns a second, with a rank of one thread on each of these cores."""
        job = [self.binary, "--json", "run", "relax.json", "--device", "cpu", "--set", f"turns={turns}"]
        ranks = [word for core in cores for word in [":", "-n", "1", "taskset", "-c", str(core), *job]]
        outcome = self.run(["mpirun", "--oversubscribe", "--bind-to", "none", *ranks[1:]], **variables)
        return float(turns / outcome["rates"][0]["elapsed_s"])

    def turns_for(self, seconds: float) -> int:
        return max(10, round(seconds * self.relax(self.cores[:1], 10)))

    def balance(self) -> None:
        fast, slow = self.cores[0], self.cores[-1]
        turns, rows = self.turns_for(8), []
        with busy(slow), busy(slow):
            for _ in range(self.rounds):
                alone = [self.relax([fast], turns // 4), self.relax([slow], turns // 8)]
                both = [self.relax([fast, slow], turns // 4, CLFERRY_BALANCE="off"), self.relax([fast, slow], turns)]
                rows.append([alone[0] / alone[1], *(rate / sum(alone) for rate in both)])
        slowness, even, balanced = map(statistics.median, zip(*rows))
        print(f"one rank {slowness:.2f}x slower: even blocks reach {even:.0%} of the ideal, balanced ones {balanced:.0%}")

    def scaling(self, ranks: int) -> None:
        cores, turns = self.cores[:ranks], self.turns_for(3)
        ratios = [self.relax(cores, turns * len(cores)) / self.relax(cores[:1], turns) for _ in range(self.rounds)]
        efficiency = statistics.median(ratios) / len(cores)
        print(f"{len(cores)} ranks of one thread on {len(self.cores)} cores: {efficiency:.0%} parallel efficiency")

    def sites(self) -> None:
        agent = self.folder / "agent"
        agent.write_text(AGENT)
        agent.chmod(0o755)
        east, west = SITES
        launcher = ["ip", "netns", "exec", east, "unshare", "--uts", "sh", "-c", f'hostname {east}; exec "$@"', "sh"]
        launcher += ["mpirun", "--mca", "plm_rsh_agent", str(agent), "--mca", "btl", "self,tcp", "--bind-to", "none"]
        launcher += ["--host", f"{east}:2,{west}:2", "--map-by", "node", "-x", "CLFERRY_SITE", "-x", "CLFERRY_HOME"]
        job = [self.binary, "--json", "run", "heat-cluster", "--device", "cpu", "--set", "n=512", "--set", "launches=4000"]
        results = set()
        with namespaces():
            for name, blocks in [("by topology", ""), ("round-robin", "by-rank")]:
                before = wire_bytes(east)
                variables = {"CLFERRY_SITE": f"east={east},west={west}", "CLFERRY_BLOCKS": blocks, "CLFERRY_BALANCE": "off"}
                outcome = self.run(launcher + job, **variables)
                counted = sum(rank["sent_bytes"]["between_sites"] for rank in outcome["ranks"])
                print(f"{name}: {counted / 1e6:.1f} MB between the sites, {(wire_bytes(east) - before) / 1e6:.1f} MB on the wire")
                results.add((self.folder / "now.npy").read_bytes())
        if len(results) > 1:
            raise SystemExit("the results differ")


@contextlib.contextmanager
def busy(core: int) -> Iterator[None]:
    """Takes an equal share of that core."""
    with subprocess.Popen(["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"]) as loop:
        try:
            yield
        finally:
            loop.kill()


def ip(line: str) -> str:
    return subprocess.run(["ip", *line.split()], check=True, stdout=subprocess.PIPE, text=True).stdout


def wire_bytes(namespace: str) -> int:
    counters = json.loads(ip(f"-n {namespace} -s -j link show wire"))[0]["stats64"]
    return int(counters["rx"]["bytes"] + counters["tx"]["bytes"])


@contextlib.contextmanager
def namespaces() -> Iterator[None]:
    with contextlib.ExitStack() as made:
        for name in SITES:
            ip(f"netns add {name}")
            made.callback(ip, f"netns delete {name}")
        ip("link add wire netns {} type veth peer name wire netns {}".format(*SITES))
        for name, address in SITES.items():
            for line in [f"address add {address}/24 dev wire", "link set wire up", "link set lo up"]:
                ip(f"-n {name} {line}")
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True, type=os.path.abspath, help="built with the feature mpi")
    parser.add_argument("--only", nargs="+", choices=["balance", "scaling", "sites"], default=["balance", "scaling"], help="sites needs root")
    parser.add_argument("--ranks", type=int, default=8, help="for scaling, and at most one for each core")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.binary, Path(folder), args.rounds)
        parts = {"balance": bench.balance, "scaling": lambda: bench.scaling(args.ranks), "sites": bench.sites}
        for name in args.only:
            parts[name]()


if __name__ == "__main__":
    main()
