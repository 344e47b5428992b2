"""Scans and sums with kernels that PyOpenCL generates, and checks each turn against numpy."""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.array as arrays

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
expected = np.random.default_rng(1).integers(0, 1000, 20_000, dtype=np.int32)
values = arrays.to_device(queue, expected)
for turn in range(int(sys.argv[1])):
    values = (arrays.cumsum(values) + values * turn) & 1023
    expected = (np.cumsum(expected, dtype=np.int32) + expected * turn) & 1023
    assert arrays.sum(values).get() == expected.sum()
assert (values.get() == expected).all()
print("right on", context.devices[0].platform.name)
