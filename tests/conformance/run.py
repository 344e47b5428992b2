#!/usr/bin/env python3
"""Runs outside OpenCL suites on PoCL and through clferry, and lists what passes only on PoCL.

Debian has them in clinfo, clpeak, clblast-tests, python-pyopencl-doc, python3-pyopencl, python3-pytest and piglit.
Each test leaves a log and a result under --results, and one that has a result is not run again.
The exit status is 1 if anything is listed.
"""

import argparse
import contextlib
import json
import os
import platform
import re
import shlex
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from suites import BEYOND, FAIL, PASS, REPORT, SUITES, WHOLE, Cases, Ending, Test

BASELINE = "pocl"
VENDORS = Path("/etc/OpenCL/vendors")


def parse_options() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    def names(text: str) -> list[str]:
        return [name for name in text.split(",") if name]

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)

    def add(flag: str, default: object, meaning: str, **more: object) -> None:
        parser.add_argument(flag, default=default, help=meaning + (f" (default: {default})" if default else ""), **more)

    add("--binary", "target/release/clferry", "the clferry to test", type=path)
    add("--devices", "cpu,cl", "with commas; '' runs only PoCL", type=names)
    add("--suites", ",".join(SUITES), "with commas", type=names)
    add("--filter", "", "a regular expression that SUITE/NAME must hold", type=re.compile)
    add("--sample", 1, "take only every Nth test of a suite", type=int, metavar="N")
    add("--jobs", os.cpu_count(), "tests at a time", type=int)
    add("--timeout", 1800, "seconds for one test", type=float)
    add("--results", "target/conformance", "the folder for logs, results and caches", type=path)
    add("--again", None, "run clferry's tests again although they have results", choices=["listed", "all"])
    add("--report", False, "run nothing, and compare the results that are there", action="store_true")
    add("--piglit", f"/usr/lib/{platform.machine()}-linux-gnu/piglit", "piglit's folder", type=path)
    add("--pyopencl", "/usr/share/doc/python-pyopencl-doc/examples", "the folder of PyOpenCL's tests", type=path)
    add("--python", "/usr/bin/python3", "a Python with pyopencl and pytest")
    add("--programs", None, "the folder of clinfo, clpeak and CLBlast's tests, if not on PATH", type=path)
    add("--pocl", None, f"PoCL's library, if {VENDORS} does not name it")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}")
    if min(options.jobs, options.sample) < 1:
        parser.error("--jobs and --sample are at least 1")
    if options.devices and not options.report and not options.binary.is_file():
        parser.error(f"there is no {options.binary}")
    return options


class Runner:
    """Runs tests on one device, or on PoCL directly."""

    def __init__(self, options: argparse.Namespace, device: str) -> None:
        self.options, self.device = options, device
        self.folder: Path = options.results / device
        self.running: set[int] = set()
        self.is_cancelled = False

    def file(self, suite: str, test: Test, suffix: str) -> Path:
        return self.folder / suite / (test.name + suffix)

    def result(self, suite: str, test: Test) -> Cases | None:
        try:
            return json.loads(self.file(suite, test, ".json").read_text())["cases"]
        except (OSError, ValueError):
            return None

    def environment(self) -> dict[str, str]:
        caches = self.options.results / "caches" / self.device
        libraries = [str(self.options.piglit / "lib"), os.environ.get("LD_LIBRARY_PATH")]
        environment = os.environ | {
            "CLFERRY_HOME": str(caches / "clferry"),
            "POCL_CACHE_DIR": str(caches / "pocl"),
            "XDG_CACHE_HOME": str(caches),
            "LD_LIBRARY_PATH": ":".join(filter(None, libraries)),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
        }
        if self.device in (BASELINE, "cl"):
            # Loaders differ in which of the two they heed.
            vendors = self.options.results / "vendors"
            environment |= {"OCL_ICD_VENDORS": f"{vendors}/", "OCL_ICD_FILENAMES": (vendors / "pocl.icd").read_text()}
        return environment

    def run(self, suite: str, test: Test) -> str:
        """Gives a line about how it went."""
        log, report = self.file(suite, test, ".log"), self.file(suite, test, ".xml")
        log.parent.mkdir(parents=True, exist_ok=True)
        through = [] if self.device == BASELINE else [str(self.options.binary), "run", "--device", self.device, "--"]
        command = through + [word.replace(REPORT, str(report)) for word in test.command]
        log.write_text(f"# cd {test.folder or self.folder} && {shlex.join(command)}\n")
        started = time.monotonic()
        status, ending = self.execute(command, test.folder or self.folder, log)
        seconds = round(time.monotonic() - started, 1)
        cases = test.judge(Ending(status, log.read_text(errors="replace"), report))
        report.unlink(missing_ok=True)
        with log.open("a") as file:
            file.write(f"\n# {ending} after {seconds} s\n")
        if not self.is_cancelled:
            self.file(suite, test, ".json").write_text(json.dumps({"ending": ending, "seconds": seconds, "cases": cases}))
        counts = ", ".join(f"{count} {outcome}" for outcome, count in Counter(cases.values()).items())
        return f"{self.device} {suite}/{test.name}: {counts} ({ending}, {seconds} s)"

    def execute(self, command: list[str], folder: Path, log: Path) -> tuple[int, str]:
        with log.open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            try:
                child = subprocess.Popen(command, cwd=folder, env=self.environment(), start_new_session=True, **streams)
            except OSError as error:
                return 127, str(error)
        self.running.add(child.pid)
        try:
            return child.wait(self.options.timeout), f"status {child.returncode}"
        except subprocess.TimeoutExpired:
            kill(child.pid)
            return child.wait(), "timeout"
        finally:
            self.running.discard(child.pid)

    def cancel(self) -> None:
        self.is_cancelled = True
        for group in list(self.running):
            kill(group)


def kill(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def name_pocl(options: argparse.Namespace) -> None:
    """Makes a folder of vendors that holds PoCL alone."""
    installed = (path.read_text().strip() for path in sorted(VENDORS.glob("*.icd")))
    library = options.pocl or next((library for library in installed if "pocl" in library), None)
    if not library:
        raise SystemExit(f"{VENDORS} does not name PoCL; install pocl-opencl-icd, or give --pocl")
    (options.results / "vendors").mkdir(parents=True, exist_ok=True)
    (options.results / "vendors/pocl.icd").write_text(library)


def compare(expected: Cases, found: Cases) -> Cases:
    """How each case that passes on PoCL went. One that was never reached shares the fate of its test."""
    unreached = FAIL if found.get(WHOLE, PASS) == PASS else found[WHOLE]
    return {name: found.get(name, unreached) for name, outcome in expected.items() if outcome == PASS}


def gaps(compared: Cases) -> Cases:
    return {name: outcome for name, outcome in compared.items() if outcome not in (PASS, BEYOND)}


def run_all(options: argparse.Namespace, tests: dict[str, list[Test]], runners: list[Runner]) -> None:
    def is_due(runner: Runner, suite: str, test: Test) -> bool:
        found = runner.result(suite, test)
        if found is None or runner.device == BASELINE or not options.again:
            return found is None
        return options.again == "all" or bool(gaps(compare(runners[0].result(suite, test) or {}, found)))

    due = [(it, suite, test) for suite in tests for test in tests[suite] for it in runners if is_due(it, suite, test)]
    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            for done, ran in enumerate(as_completed([pool.submit(Runner.run, *job) for job in due]), 1):
                print(f"[{done}/{len(due)}] {ran.result()}", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            print("interrupted; the same command goes on from here", file=sys.stderr)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for runner in runners:
                runner.cancel()


def report(tests: dict[str, list[Test]], baseline: Runner, runners: list[Runner]) -> tuple[list[str], list[str]]:
    """What passes only on PoCL, and a table of counts. A test counts as passed if no case of it is listed."""
    row = "{:8} {:9} {:>6} {:>8} {:>13} {:>7} {:>7} {:>7} {:>8}   {}".format
    listed = []
    table = [row("device", "suite", "tests", "not run", "pass on PoCL", "beyond", "pass", "listed", "share", "cases")]
    for runner, suite in ((runner, suite) for runner in runners for suite in tests):
        counts, cases = Counter(), Counter()
        for test in tests[suite]:
            expected, found = baseline.result(suite, test), runner.result(suite, test)
            if expected is None or found is None:
                counts["not run"] += 1
            elif compared := compare(expected, found):
                cases.update(outcome for name, outcome in compared.items() if name != WHOLE or len(compared) == 1)
                lacking = gaps(compared)
                counts[FAIL if lacking else PASS if PASS in compared.values() else BEYOND] += 1
                if lacking:
                    some = "; ".join(f"{outcome} {name}".strip() for name, outcome in list(lacking.items())[:3])
                    listed.append(f"{runner.file(suite, test, '.log')}: {len(lacking)} of {len(compared)}: {some}")
        due = counts[PASS] + counts[FAIL]
        figures = [counts["not run"], due + counts[BEYOND], counts[BEYOND], counts[PASS], counts[FAIL]]
        share = f"{counts[PASS] / due:.1%}" if due else "-"
        summary = ", ".join(f"{count} {outcome}" for outcome, count in cases.most_common())
        table.append(row(runner.device, suite, len(tests[suite]), *figures, share, summary))
    return listed, [*table, "`beyond` is skipped for needing images or more than OpenCL 1.2, and is not in the share."]


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        tests = {suite: list(SUITES[suite](options)) for suite in options.suites}
    except FileNotFoundError as error:
        raise SystemExit(f"there is no {error.filename}; --help names the packages and the options") from None
    for suite, every in tests.items():
        tests[suite] = [test for test in every if options.filter.search(f"{suite}/{test.name}")][:: options.sample]
    baseline, *runners = (Runner(options, device) for device in [BASELINE, *options.devices])
    if not options.report:
        name_pocl(options)
        run_all(options, tests, [baseline, *runners])
    listed, table = report(tests, baseline, runners or [baseline])
    print(*listed, *table, sep="\n")
    sys.exit(1 if listed else 0)


if __name__ == "__main__":
    main()
