#!/usr/bin/env python3
"""Counts the kernels of CLBlast that can be cut. It needs libclblast.so.1, a C compiler and an OpenCL driver."""

import argparse
import ctypes
import json
import os
import subprocess
import tempfile
from pathlib import Path

# Keeps each source that CLBlast builds, and gives the driver a trivial one, which saves minutes.
KEEPER = r"""
#include <stdio.h>
void *(*create)(void *, unsigned, const char **, const size_t *, int *);
void *clCreateProgramWithSource(void *context, unsigned count, const char **parts, const size_t *sizes, int *error) {
    static int kept;
    char name[32];
    sprintf(name, "%03d.cl", kept++);
    FILE *file = fopen(name, "w");
    for (unsigned part = 0; part < count; part++) fwrite(parts[part], 1, sizes[part], file);
    fclose(file);
    const char *trivial = "kernel void nothing(int unused) {}";
    return create(context, 1, &trivial, 0, error);
}
"""


def harvest() -> list[Path]:
    """Has CLBlast make all of its programs for the first device, in the current folder."""
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", "keeper.so"], input=KEEPER, text=True, check=True)
    keeper, opencl = ctypes.CDLL("./keeper.so", ctypes.RTLD_GLOBAL), ctypes.CDLL("libOpenCL.so.1")
    create = ctypes.cast(opencl.clCreateProgramWithSource, ctypes.c_void_p)
    ctypes.c_void_p.in_dll(keeper, "create").value = create.value
    platform, device = ctypes.c_void_p(), ctypes.c_void_p()
    opencl.clGetPlatformIDs(1, ctypes.byref(platform), None)
    opencl.clGetDeviceIDs(platform, ctypes.c_uint64(0xFFFFFFFF), 1, ctypes.byref(device), None)
    if status := ctypes.CDLL("libclblast.so.1").CLBlastFillCache(device):
        raise SystemExit(f"CLBlastFillCache gave error {status}")
    return sorted(Path().glob("*.cl"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=os.path.abspath, default="target/release/clferry")
    binary = parser.parse_args().binary
    kernels, refused = [], 0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sources = harvest()
        for source in sources:
            ended = subprocess.run([binary, "--json", "compile", source, "--emit", "stops"], stdout=subprocess.PIPE)
            refused += ended.returncode != 0
            kernels += json.loads(ended.stdout).get("kernels", [])
    with_loops = [kernel for kernel in kernels if kernel["has_loops"]]
    whole = [kernel for kernel in with_loops if kernel["obstacles"] or not kernel["places"]]
    for kernel in whole:
        print(f"{kernel['name']}: {'; '.join(kernel['obstacles'])}")
    print(f"{len(sources)} programs, of which {refused} were refused, with {len(kernels)} kernels")
    names = {kernel["name"] for kernel in with_loops}
    print(f"{len(with_loops)} have loops, under {len(names)} names; {len(with_loops) - len(whole)} can be cut in each loop")


if __name__ == "__main__":
    main()
