"""The outside suites: which tests each has, and how to read what a test printed."""

import argparse
import ast
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

PASS, FAIL, SKIP = "pass", "fail", "skip"
# A skip of what needs images or more than OpenCL 1.2.
BEYOND = "beyond"
# The case that stands for a test as a whole.
WHOLE = ""
# Stands in a command for a file that the test may write its report to.
REPORT = "@REPORT@"

NEEDS_MORE = re.compile(r"image|sampler|svm|spir|\bCL ?[23]|OpenCL (C )?[23]|version", re.IGNORECASE)

Cases = dict[str, str]


@dataclass(frozen=True)
class Ending:
    status: int
    output: str
    report: Path


@dataclass(frozen=True)
class Test:
    name: str
    command: list[str]
    judge: Callable[[Ending], Cases]
    folder: Path | None = None


def verdict(has_passed: bool) -> str:
    return PASS if has_passed else FAIL


def tools(options: argparse.Namespace) -> Iterator[Test]:
    def judge(expected: str, error: str) -> Callable[[Ending], Cases]:
        return lambda end: {
            WHOLE: verdict(end.status == 0 and expected in end.output and not re.search(error, end.output))
        }

    yield Test("clinfo", [program(options, "clinfo")], judge("Device Name", r": error -\d+>"))
    yield Test("clpeak", [program(options, "clpeak")], judge("Kernel launch latency", r"cl\w+ \(-\d+\)"))


def clblast(options: argparse.Namespace) -> Iterator[Test]:
    for routine in ["xgemm", "xgemv", "xdot", "xaxpy"]:
        yield Test(routine, [program(options, f"clblast_test_{routine}")], judge_clblast)


def judge_clblast(end: Ending) -> Cases:
    cases = {WHOLE: verdict(end.status == 0)}
    for part in re.sub(r"\x1b\[\d+m", "", end.output).split("* Starting tests for the '")[1:]:
        is_right = re.search(r" [1-9]\d* test\(s\) passed\n.*\n +0 test\(s\) failed", part)
        # It counts a kernel that does not build as a skip, and draws it as a backslash.
        is_unbuilt = re.search(r"^ +[-:.Xo/]*\\[-:.Xo/\\]*$", part, re.MULTILINE)
        cases[part.split("'")[0]] = SKIP if "All tests skipped" in part else verdict(bool(is_right and not is_unbuilt))
    return cases


def pyopencl(options: argparse.Namespace) -> Iterator[Test]:
    """One process for each function, so that a crash or a hang costs no other."""
    pytest = [options.python, "-m", "pytest", "-p", "no:cacheprovider", "-rs", "--tb=short", f"--junitxml={REPORT}"]
    for module in ["algorithm", "array", "clrandom", "clmath", "wrapper"]:
        path = options.pyopencl / f"test_{module}.py"
        for name in dict.fromkeys(defined_names(ast.parse(path.read_text()))):
            if name.startswith("test_"):
                yield Test(f"{module}/{name}", [*pytest, f"{path}::{name}"], judge_pytest, options.pyopencl)


def defined_names(module: ast.Module) -> Iterator[str]:
    for node in module.body:
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Assign):
            yield from (target.id for target in node.targets if isinstance(target, ast.Name))


def judge_pytest(end: Ending) -> Cases:
    try:
        report = ElementTree.parse(end.report)
    except (OSError, ElementTree.ParseError):
        return {WHOLE: FAIL}
    cases = {}
    for case in report.iter("testcase"):
        name = re.sub(r"<(context factory for <)?pyopencl\.[^>]*>+-?", "", case.get("name", "").partition("[")[2][:-1])
        # A process that crashes on its way out fails all its cases.
        if case.find("failure") is not None or case.find("error") is not None or end.status not in (0, 1):
            cases[name] = FAIL
        elif (skipped := case.find("skipped")) is not None:
            cases[name] = BEYOND if NEEDS_MORE.search(skipped.get("message", "")) else SKIP
        else:
            cases[name] = PASS
    return cases or {WHOLE: FAIL}


def piglit(options: argparse.Namespace) -> Iterator[Test]:
    root: Path = options.piglit
    tester = root / "bin/cl-program-tester"
    if not tester.exists():
        raise FileNotFoundError(2, "No such file", str(tester))
    for kind in ["api", "custom", "program"]:
        for path in sorted(set(root.glob(f"bin/cl-{kind}-*")) - {tester}):
            yield Test(path.name, [str(path)], judge_piglit, root)
    for folder in ["tests/cl/program", "generated_tests/cl"]:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix in (".cl", ".program_test"):
                yield Test(str(path.relative_to(root)), [str(tester), str(path)], judge_piglit, root)


def judge_piglit(end: Ending) -> Cases:
    cases, said = {WHOLE: FAIL}, ""
    for line in end.output.splitlines():
        try:
            record = json.loads(line.removeprefix("PIGLIT:")) if line.startswith("PIGLIT:") else None
        except ValueError:
            record = None
        if not isinstance(record, dict):
            said += "" if line.startswith(("##", "#  ")) else line + "\n"
            continue
        for name, result in (record.get("subtest") or {WHOLE: record.get("result")}).items():
            skip = BEYOND if NEEDS_MORE.search(said) else SKIP
            cases[name] = skip if result == "skip" else verdict(result == "pass")
    return cases if end.status == 0 else cases | {WHOLE: FAIL}


def program(options: argparse.Namespace, name: str) -> str:
    return str(options.programs / name) if options.programs else name


# The slowest tests come first, so that none is left to run alone at the end.
SUITES = {"tools": tools, "clblast": clblast, "pyopencl": pyopencl, "piglit": piglit}
