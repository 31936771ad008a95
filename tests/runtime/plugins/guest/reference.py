import numpy as np

from phi_kernels.conformance import reference


def cases(draw):
    x = draw.tensor((draw.integer(1, 4), draw.integer(4, 9)))
    weight = draw.tensor((1,)) if draw.chance(0.5) else None
    return {"x": x, "weight": weight, "width": draw.integer(1, 4)}


@reference("windows", cases, terms=lambda call: call["width"])
def windows(x, weight, width):
    sums = np.lib.stride_tricks.sliding_window_view(x, width, 1)[:, ::2].sum(2)
    return sums * (1 if weight is None else weight), x
