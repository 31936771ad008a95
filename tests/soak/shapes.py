"""Memory levels off over shapes that never repeat, and can be freed. Usage: shapes.py COUNT"""

import itertools
import math
import random
import sys

import numpy as np
from workloads import MIB, network_program, resident_mib

import phi_kernels as phi

count = int(sys.argv[1])
# A short run gets a smaller cache, so that it too is full early on.
phi.set_cache_capacity(min(phi.cache_info().capacity, count // 10))
w, v = np.ones((16, 16, 3, 3), np.float32), np.ones((16, 16, 1, 1), np.float32)
constant, program = phi.constant(w), network_program(w, v)
gradient = phi.grad(lambda x: phi.sum(phi.conv2d(x, constant)))
side = max(math.isqrt(count // 2) + 1, 40)
shapes = list(itertools.product([1, 2], [16], range(5, side + 5), range(5, side + 5)))
shapes = random.Random(0).sample(shapes, count)


def use(number, shape):
    x = np.ones(shape, np.float32)
    assert np.allclose(phi.conv2d(x, constant), 144)
    assert np.allclose(phi.conv2d(x, constant, conv_algorithm="onednn"), 144)
    assert np.allclose(phi.matmul(x, x.swapaxes(2, 3)), shape[3])
    if number % 2:
        assert np.allclose(program.run({"x": x})["out"], 1 / 16)
    else:
        assert np.allclose(gradient(x)[:, :, 2:-2, 2:-2], 144)


for number in range(2):
    use(number, (1, 16, 30, 30))
phi.clear_cache()
start, live_at_start = resident_mib(), phi.cache_info().live_bytes
levels = []
for number, shape in enumerate(shapes):
    use(number, shape)
    if (number + 1) % (count // 20) == 0:
        levels.append(resident_mib())
held = phi.cache_info()
phi.clear_cache()
end, left = resident_mib(), phi.cache_info()
first_half, second_half = max(levels[:10]), max(levels[10:])
print(
    f"{count} shapes: {start:.0f} MiB resident at the start, at most {first_half:.0f} in the first "
    f"half and {second_half:.0f} in the second, {end:.0f} after clear_cache. Held: {held.entries} "
    f"primitives, {held.live_bytes / MIB:.0f} MiB live, {held.pooled_bytes / MIB:.0f} MiB pooled"
)
assert second_half - start < 1.25 * (first_half - start) + 8
assert (left.entries, left.pooled_bytes, left.live_bytes) == (0, 0, live_at_start)
assert end - start < 0.25 * (first_half - start) + 8
