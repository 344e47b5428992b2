#!/usr/bin/env python3
"""Runs the same PTX through CUDA on a GPU and through clferry, and lists the results that differ.

It needs CuPy and nvcc. The exit status is 1 if anything is listed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cupy
import numpy as np
from numpy.typing import NDArray

from ptx_cases import FLOATS, KINDS, OPERANDS, THREADS, Case, Words, functions, instructions, kind, values

BLOCK = 128
LEAST_NORMAL = 0x800000
OPENING = """.version 7.0
.target sm_80
.address_size 64
.visible .entry cases(.param .u64 in, .param .u64 out) {
.reg .b16 %h<5>; .reg .b32 %r<5>; .reg .b64 %w<5>, %in, %out; .reg .pred %p<5>;
ld.param.u64 %in, [in]; ld.param.u64 %out, [out];
mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x; mad.lo.u32 %r0, %r0, %r1, %r2;
mad.wide.u32 %in, %r0, 8, %in; mad.wide.u32 %out, %r0, 8, %out;
"""
with np.errstate(over="ignore"):
    INPUTS = np.stack([values(of, np.random.default_rng(seed)) for seed, of in enumerate(KINDS)])


def width(type_: str) -> int:
    return 32 if type_ in ["pred", "count", "near"] else int(type_[1:])


def register(type_: str, number: int) -> str:
    return f"%{'p' if type_ == 'pred' else {8: 'h', 16: 'h', 32: 'r', 64: 'w'}[width(type_)]}{number}"


def starts(case: Case) -> list[int]:
    """Of each operand's words in INPUTS."""
    return [(KINDS.index(kind(type_)) * OPERANDS + number) * THREADS for number, type_ in enumerate(case.operands)]


def assemble(cases: list[Case], _folder: Path) -> str:
    lines = []
    for row, case in enumerate(cases):
        names = [register(type_, number) for number, type_ in enumerate([case.result, *case.operands])]
        for name, type_, start in zip(names[1:], case.operands, starts(case)):
            load = f"ld.global.b{width(type_)} {{}}, [%in+{8 * start}]"
            lines += [load.format("%r0"), f"setp.ne.u32 {name}, %r0, 0"] if type_ == "pred" else [load.format(name)]
        at, result = f"[%out+{8 * row * THREADS}]", names[0]
        lines.append(case.code.format(*names, at=at) or f"{case.name} {', '.join(names)}")
        if case.result == "pred":
            lines.append(f"selp.b32 {(result := '%r0')}, 1, 0, %p0")
        lines.append(f"st.global.b{width(case.result)} {at}, {result}")
    return OPENING + ";\n".join(lines) + ";\n}\n"


def compile_with_nvcc(cases: list[Case], folder: Path) -> str:
    lines = ['extern "C" __global__ void cases(const long *in, long *out) {', "int i = blockIdx.x * blockDim.x + threadIdx.x;"]
    for row, case in enumerate(cases):
        real = {"f32": "float", "f64": "double"}[case.result]
        operands = ", ".join(f"*(const {real} *)(in + {start} + i)" for start in starts(case))
        lines.append(f"*({real} *)(out + {row * THREADS} + i) = {case.name}({operands});")
    (folder / "cases.cu").write_text("\n".join([*lines, "}"]))
    subprocess.run(["nvcc", "-ptx", "-arch=sm_80", "cases.cu"], cwd=folder, check=True)
    return (folder / "cases.ptx").read_text()


def on_cuda(folder: Path, rows: int) -> Words:
    results = cupy.zeros((rows, THREADS), np.uint64)
    kernel = cupy.RawModule(path=str(folder / "cases.ptx")).get_function("cases")
    kernel((THREADS // BLOCK,), (BLOCK,), (cupy.asarray(INPUTS), results))
    return results.get()


def on_clferry(binary: str, device: str, folder: Path, rows: int) -> Words:
    np.save(folder / "in.npy", INPUTS)
    buffers = {"in": {"type": "ulong", "from": "in.npy"}, "out": {"type": "ulong", "count": rows * THREADS, "save": "out.npy"}}
    step = {"kernel": "cases", "global": [THREADS], "local": [BLOCK], "args": ["in", "out"]}
    (folder / "cases.json").write_text(json.dumps({"source": "cases.ptx", "buffers": buffers, "steps": [step]}))
    environment = os.environ | {"CLFERRY_HOME": str(folder)}
    subprocess.run([binary, "run", "cases.json", "-d", device], cwd=folder, env=environment, capture_output=True, text=True, check=True)
    return np.load(folder / "out.npy").reshape(rows, THREADS)


def differs(case: Case, operands: list[Words], wanted: Words, found: Words) -> NDArray[np.bool_]:
    """PTX leaves open which NaN comes out, and what an integer divided by zero is."""
    wrong = wanted != found
    if case.result in FLOATS:
        x, y = (it.astype(f"u{width(case.result) // 8}").view(FLOATS[case.result]) for it in [wanted, found])
        with np.errstate(all="ignore"):
            is_close = np.isfinite(x) & (abs(x - y) < case.tolerance * np.maximum(abs(x), 1))
        return wrong & ~is_close & ~(np.isnan(x) & np.isnan(y))
    return wrong & (operands[1] != 0) if case.name.startswith(("div", "rem")) else wrong


def is_documented(case: Case, operands: list[Words], wanted: Words, found: Words) -> NDArray[np.bool_]:
    """The differences around subnormal numbers that docs/ptx.md names."""
    sizes = [words.astype(np.uint32) & 0x7FFFFFFF for words in [wanted, found, *operands[:2]]]
    is_subnormal = [(0 < size) & (size < LEAST_NORMAL) for size in sizes]
    if case.name == "atom.add.f32":
        return np.any(is_subnormal, axis=0)
    if case.name.endswith(".ftz.f16.f32"):
        return is_subnormal[2]
    return (sizes[0] == 0) & (sizes[1] == LEAST_NORMAL) & (".ftz" in case.name)


def compare(binary: str, devices: list[str], cases: list[Case], make: Callable[[list[Case], Path], str]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "cases.ptx").write_text(make(cases, folder))
        answers = on_cuda(folder, len(cases))
        for device in devices:
            try:
                results = on_clferry(binary, device, folder, len(cases))
            except subprocess.CalledProcessError as failure:
                yield f"{device}: {cases[0].name} to {cases[-1].name}: {failure.stderr.strip()}"
                continue
            for case, wanted, found in zip(cases, answers, results):
                operands = [INPUTS.reshape(-1)[start : start + THREADS] for start in starts(case)]
                trial = (case, operands, wanted, found)
                if len(wrong := np.flatnonzero(differs(*trial) & ~is_documented(*trial))):
                    shown = sorted({wrong[0], wrong[len(wrong) // 2], wrong[-1]})
                    examples = (f"{' '.join(f'{it[i]:x}' for it in operands)} gives {found[i]:x} for {wanted[i]:x}" for i in shown)
                    yield f"{device}: {case.name} differs {len(wrong)} times: {'; '.join(examples)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/clferry", type=os.path.abspath)
    parser.add_argument("--devices", nargs="+", default=["cpu", "gpu"])
    args = parser.parse_args()
    groups = [(functions(), 4, compile_with_nvcc), (instructions(), 48, assemble)]
    batches = [(cases[at : at + size], make) for cases, size, make in groups for at in range(0, len(cases), size)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = pool.map(lambda batch: list(compare(args.binary, args.devices, *batch)), batches)
        listed = [line for lines in found for line in lines]
    print(*listed, f"{len(instructions())} instructions and {len(functions())} functions, {len(listed)} listed", sep="\n")
    sys.exit(bool(listed))


if __name__ == "__main__":
    main()
