"""Extras as keywords, and autocast."""

import pytest

import phi_kernels as phi

pytestmark = [pytest.mark.unsanitized, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def tensors(torch, normal):
    shapes = (2, 3, 5, 5), (4, 3, 3, 3), (4,), (2, 4, 3, 3)
    return [torch.tensor(normal(*shape), requires_grad=True) for shape in shapes]


@pytest.fixture
def fused(torch, ops):
    class Fused(torch.nn.Module):
        def forward(self, x, w, bias, residual):
            return ops.conv2d(x, w, Bias=bias, ResidualData=residual, fuse_activation="tanh")

    return Fused()


@pytest.mark.parametrize("how", ["eager", "compiled", "exported"])
def test_tensor_extras_have_values_and_gradients(torch, fused, tensors, how):
    x, w, bias, residual = tensors
    if how == "compiled":
        fused = torch.compile(fused, backend="aot_eager", fullgraph=True, dynamic=True)
    elif how == "exported":
        fused = torch.export.export(fused, tuple(tensors)).module()
    got, expected = fused(*tensors), (torch.conv2d(x, w, bias) + residual).tanh()
    with_gradients = [(y, *torch.autograd.grad(y.square().sum(), tensors)) for y in (got, expected)]
    torch.testing.assert_close(*with_gradients, rtol=1e-4, atol=1e-4)


def test_opcheck_with_extras(torch, ops, tensors):
    x, w, bias, _ = tensors
    extras = dict(Bias=bias, fuse_activation="leaky_relu", fuse_alpha=0.3, use_onednn=False)
    torch.library.opcheck(torch.ops.phi.conv2d.default, (x, w), extras)


def test_an_alias_is_a_keyword_and_a_keyword_wins_over_a_scope(torch, ops):
    x, w = torch.full((1, 1, 1, 1), -2.0), torch.ones(1, 1, 1, 1)
    assert ops.conv2d(x, w, fuse_relu=True).item() == 0
    assert ops.conv2d(x, w, fuse_relu=False).item() == -2
    with phi.extra_attrs(fuse_activation="relu"):
        assert ops.conv2d(x, w, fuse_activation="abs").item() == 2
    with pytest.raises(phi.ArgumentValueError, match=r"conv2d: .*rleu"):
        ops.conv2d(x, w, fuse_activation="rleu")


def test_a_hint_reaches_the_backward_pass(torch, ops):
    x = torch.ones(3, dtype=torch.float64, requires_grad=True)
    with phi.backend("onednn", fallback=False):  # Only cpu has float64.
        ops.tanh(x, use_onednn=False).sum().backward()
    torch.testing.assert_close(x.grad, 1 - x.detach().tanh() ** 2)


def test_an_extra_without_a_gradient_is_an_error(torch, ops, tensors):
    out = ops.conv2d(*tensors[:2], onednn_data_type="int8", force_fp32_output=True)
    with pytest.raises(phi.UnsupportedError, match="no gradient is defined with"):
        out.sum().backward()


@pytest.mark.parametrize("compiled", [False, True])
def test_autocast_casts_tensor_extras_too(torch, ops, fused, tensors, compiled):
    def network(*tensors):
        y = fused(*tensors)
        return y, ops.softmax(y), ops.add(y, tensors[3]), ops.relu(y)

    with torch.autocast("cpu"):
        results = (torch.compile(network, backend="aot_eager") if compiled else network)(*tensors)
    low, wide = torch.bfloat16, torch.float32
    assert [y.dtype for y in results] == [low, wide, wide, low]
    expected = fused(*(x.to(low) for x in tensors))
    assert torch.equal(results[0], expected)
    gradients = (torch.autograd.grad(y.sum(), tensors) for y in (results[0], expected))
    torch.testing.assert_close(*gradients)


def test_one_int_still_stands_for_a_list(torch, ops):
    x = torch.ones(2, 3, requires_grad=True)
    assert ops.reshape(x, -1).shape == torch.ops.phi.reshape(x, 6).shape == (6,)
    torch.compile(lambda x: ops.reshape(x, -1), backend="aot_eager")(x).sum().backward()
    assert torch.equal(x.grad, x)
