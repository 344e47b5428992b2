"""Heat spreads along a ring. Two calls let the program restart where it was.

    clferry run --name ring --every 10s -- python3 diffusion.py 1000
    clferry restart ring --device cpu        # after a stop, or a kill -9

With clferry.py beside it, it also runs without clferry.
"""

import sys

import numpy as np
import pyopencl as cl

import clferry

CELLS = 1 << 16
STEPS_PER_ROUND = 101
SOURCE = """
kernel void diffuse(global const float *now, global float *next) {
    size_t i = get_global_id(0), n = get_global_size(0);
    next[i] = 0.25f * (now[(i + n - 1) % n] + now[(i + 1) % n]) + 0.5f * now[i];
}
"""

rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 1000

# The set-up, which a restart runs again.
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
diffuse = cl.Program(context, SOURCE).build().diffuse
start = np.zeros(CELLS, np.float32)
start[0] = 1000
now = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=start)
spare = cl.Buffer(context, cl.mem_flags.READ_WRITE, start.nbytes)

# The state is all that the loop changes on the host. That includes which buffer is which.
peaks, now, spare = clferry.restore() or ([], now, spare)

while len(peaks) < rounds:
    clferry.mark((peaks, now, spare))
    for _ in range(STEPS_PER_ROUND):
        diffuse(queue, (CELLS,), None, now, spare)
        now, spare = spare, now
    peak = np.empty(1, np.float32)
    cl.enqueue_copy(queue, peak, now)
    print(f"round {len(peaks)}: peak {peak[0]:.4f}", file=sys.stderr)
    peaks.append(float(peak[0]))

print(f"mean peak {sum(peaks) / rounds:.6f}")
