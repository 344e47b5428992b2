#!/bin/sh
# Makes the PTX in this folder, which is kept because the tests must not need nvcc. That was nvcc 12.9.
set -eu
cd "$(dirname "$0")"
for name in sgemm reduce histogram features; do
    nvcc -ptx -arch=sm_75 "$name.cu"
done
nvcc -ptx -arch=sm_75 -G reduce.cu -o reduce-debug.ptx
sed -i "s|$PWD/||" reduce-debug.ptx
