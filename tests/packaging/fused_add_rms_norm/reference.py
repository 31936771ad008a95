import numpy as np

from phi_kernels.conformance import reference


def cases(draw):
    shape = draw.shape(1, 3)
    return {
        **{name: draw.tensor(shape) for name in ("x", "residual")},
        "weight": draw.tensor(shape[-1:]),
        "epsilon": draw.pick((0.01, 0.5)),
        "weight_offset": draw.pick((0.0, 1.0)),
    }


@reference("fused_add_rms_norm", cases)
def compute(x, residual, weight, epsilon, weight_offset=0.0):
    total = x + residual
    mean = (total * total).sum(-1, keepdims=True) / max(total.shape[-1], 1)
    return total / np.sqrt(mean + epsilon) * (weight + weight_offset), total
