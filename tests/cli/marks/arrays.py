"""PyOpenCL's arrays in a state: one from the set-up, and one that the loop makes anew. Works as legs.h does."""

import os
import signal
import time

import numpy as np
import pyopencl as cl

import clferry
from pyopencl import array

queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
fixed = array.to_device(queue, np.arange(16, dtype=np.int32))
state = clferry.restore() or {"step": 0, "moving": fixed.copy(), "random": np.random.default_rng(1)}
last = int(os.environ.get("STOP_AT", 0))

while state["step"] < 5:
    clferry.mark(state)
    if last and state["step"] >= last:
        time.sleep(2)
    fixed += state["moving"]
    state["moving"] = state["moving"] + fixed + np.int32(state["random"].integers(100))
    state["step"] += 1
    print("step", state["step"], flush=True)
    if state["step"] == last:
        os.kill(os.getppid(), signal.SIGUSR1)
        time.sleep(0.25)

# Only the state's wrapper is left of this buffer.
if "CLFERRY_LIBRARY" in os.environ:
    assert state["moving"].base_data.reference_count == 1
with open("trace", "w") as trace:
    print(fixed.get(), state["moving"].get(), file=trace)
