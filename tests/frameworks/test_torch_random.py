"""Random operators follow PyTorch's generator."""

import pytest

import phi_kernels as phi

pytestmark = [pytest.mark.unsanitized, pytest.mark.filterwarnings("ignore")]


def test_manual_seed_repeats_the_draws(torch, ops):
    def draw():
        x = torch.ones(64)
        masks = ops.dropout(x), ops.dropout(x, seed=3, fix_seed=False)
        return torch.stack([*masks, ops.uniform([64]), ops.gaussian(64)])

    torch.manual_seed(1)
    first, second = draw(), draw()
    torch.manual_seed(1)
    assert torch.equal(draw(), first)
    assert (first != second).any(1).all()


def test_a_given_seed_draws_as_the_plain_function_does(torch, ops):
    state = torch.get_rng_state()
    assert ops.uniform([5], seed=3).tolist() == phi.uniform([5], seed=3).tolist()
    assert ops.dropout(torch.ones(5), is_test=True).all()
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_recomputes_the_same_mask(torch, ops, use_reentrant):
    from torch.utils.checkpoint import checkpoint

    x = torch.ones(64, requires_grad=True)
    y = checkpoint(ops.dropout, x, use_reentrant=use_reentrant)
    y.sum().backward()
    assert torch.equal(x.grad, y)


def test_compiling_keeps_equal_calls_apart(torch, ops):
    def function(x):
        noise = ops.uniform([x.shape[0]]) - ops.uniform([x.shape[0]])
        return ops.dropout(x) + 2 * ops.dropout(x), noise

    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    x = torch.ones(256, requires_grad=True)
    y, noise = compiled(x)
    y.sum().backward()
    assert y.unique().tolist() == [0, 2, 4, 6]
    assert noise.any()
    assert torch.equal(x.grad, y)
