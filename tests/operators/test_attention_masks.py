import numpy as np
import pytest
from numpy.testing import assert_allclose

import phi_kernels as phi

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.unsanitized


def in_pytorch(q, k, v, mask, heads, causal):
    q, k, v = (x.unflatten(-1, (heads or 1, -1)).transpose(1, 2) for x in (q, k, v))
    if mask is not None:
        mask = torch.tensor(np.broadcast_to(mask, (2, *[heads] * (heads > 0), 5, 7)))
        mask = mask if heads else mask[:, None]
        if causal:  # PyTorch takes only one of the two.
            closed = False if mask.dtype == torch.bool else -np.inf
            mask, causal = mask.where(torch.ones(5, 7).tril().bool(), closed), False
    out = torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, 0, causal, scale=0.5)
    return out.transpose(1, 2).flatten(-2)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("heads", "shape", "dtype"),
    [
        (0, None, None),
        (0, (), bool),
        (0, (7,), bool),
        (0, (2, 5, 7), bool),
        (2, (5, 7), bool),
        (2, (2, 5, 7), bool),
        (2, (2, 1, 1, 7), bool),
        (2, (2, 2, 5, 7), bool),
        (2, (5, 7), np.float32),
    ],
)
def test_values_and_gradients_are_pytorchs(backend, normal, heads, shape, dtype, causal):
    inputs, mask = [normal(2, 5, 4), normal(2, 7, 4), normal(2, 7, 6)], None
    if dtype is bool:
        mask = np.asarray(normal(*shape) > 0)
        if shape[1:]:
            mask.reshape(-1, 7)[1] = False
    elif dtype:
        mask = normal(*shape)
    leaves = [torch.tensor(x, requires_grad=True) for x in inputs]
    wanted, cotangent = in_pytorch(*leaves, mask, heads, causal), normal(2, 5, 6)
    wanted.backward(torch.tensor(cotangent))

    def attend(q, k, v):
        return phi.attention(q, k, v, mask, 0.5, heads, causal=causal)

    assert_allclose(attend(*inputs), wanted.detach(), atol=1e-5)
    for ours, leaf in zip(phi.vjp(attend, *inputs)[1](cotangent), leaves, strict=True):
        assert_allclose(ours, leaf.grad, atol=1e-5)


def test_masks_follow_dynamic_axes(normal):
    def attend(x):
        keys = (x[..., 0] > 0)[:, None, None]
        return phi.attention(x, x, x, keys, 0.5, 2, causal=True)

    program = phi.capture(attend, normal(2, 3, 4), dynamic={"x": [0, 1]})
    x = normal(3, 6, 4)
    assert_allclose(program.run({"x": x})["out"], attend(x), atol=1e-6, equal_nan=False)
    assert phi.explain(phi.attention, x, x, x, x[0, :, 0] > 0).op == "attention"
