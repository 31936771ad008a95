import numpy as np

from phi_kernels.conformance import reference


def affine_cases(draw):
    shape = draw.shape(1, 3)
    bias = draw.tensor(shape[-1:]) if draw.chance(0.5) else None
    return {"x": draw.tensor(shape), "scale": draw.tensor(()), "bias": bias}


@reference("affine", affine_cases)
def affine(x, scale, bias):
    return {"out": x * scale + (0 if bias is None else bias), "scaled": x * scale}


def gram_cases(draw):
    return {"x": draw.tensor((2, 3)), "y": draw.tensor((4, 3)), "gram_shift": draw.pick((0.0, 2.0))}


@reference("gram", gram_cases)
def gram(x, y, gram_shift):
    return x @ y.T + 1 + gram_shift


@reference("bump", lambda draw: {"x": draw.tensor(draw.shape(0, 3))})
def bump(x, step):
    """Not what the kernel does: the cube is a square there."""
    return np.power(x, 3) + step


@reference("mark_first_", lambda draw: {"x": [draw.tensor([draw.size()]) for _ in range(2)]})
def mark_first_(x):
    return [np.concatenate([[-1], member[1:]]) for member in x]
