"""PHI_TEST_OPCHECK=all compiles a call of every operator, which takes minutes."""

import functools
import os

import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels.autograd.specs import rule_for
from phi_kernels.conformance.calls import map_tensors, signature_of, tensors_in
from phi_kernels.conformance.cases import make_case
from phi_kernels.conformance.catalog import references_for

pytestmark = [pytest.mark.unsanitized, pytest.mark.filterwarnings("ignore")]

# Taken at collection, before any test loads a plug-in.
OPERATORS = [op for op in phi.operators() if not phi.registry.schema(op).works_in_place]
# One for each kind of signature.
COMPILED = [
    *("conv2d", "batch_norm", "layer_norm", "concat", "split", "reshape", "cast", "full"),
    *("embedding", "cross_entropy_with_softmax", "adam", "topk", "matmul_grad", "fc"),
]
WITHOUT_COMPILING = ["test_schema", "test_autograd_registration", "test_faketensor"]


@functools.cache
def call_of(op):
    """The first conformance case that is finite, not empty and without extras."""
    dtypes = {kernel.dtype for kernel in phi.kernels(op)}
    preferred = ("float32", "int64", "int8", *sorted(dtypes))
    dtype = next(d for d in preferred if d in dtypes and references_for(op, d, variants=False))
    for number in range(100):
        case = make_case(op, 0, number, dtype, extras=False)
        arrays = [*tensors_in(case.arguments), *tensors_in(case.expected)]
        if all(np.isfinite(x).all() and (x.size or k == "reserve_space") for k, x in arrays):
            return {k: v for k, v in case.arguments.items() if k in signature_of(op).types}
    raise AssertionError(f"no plain case of {op}")


def differentiable_inputs(op):
    rule = rule_for(op)
    return signature_of(op).inputs if rule.formula else (*rule.targets, *(rule.gradients or ()))


def for_torch(torch, op, call):
    leaves = differentiable_inputs(op)

    def to_tensor(label, x):
        tensor = torch.tensor(x.astype(np.float32) if x.dtype == "bfloat16" else x)
        tensor = tensor.to(getattr(torch, x.dtype.name))
        return tensor.requires_grad_(
            label.partition("[")[0] in leaves and tensor.is_floating_point()
        )

    call = map_tensors(call, to_tensor)
    for name, kind in signature_of(op).types.items():
        if kind == "DataType" and call.get(name) is not None:
            call[name] = getattr(torch, np.dtype(call[name]).name)
    return call


def flat(values):
    values = values if isinstance(values, list | tuple) else [values]
    return [x for value in values for x in (value if isinstance(value, list) else [value])]


@pytest.mark.parametrize("op", OPERATORS)
def test_opcheck(torch, ops, op):
    compiles = op in COMPILED or os.environ.get("PHI_TEST_OPCHECK") == "all"
    checks = {} if compiles else {"test_utils": WITHOUT_COMPILING}
    call = for_torch(torch, op, call_of(op))
    if "seed" in signature_of(op).types:
        call["seed"] = 1
    torch.library.opcheck(getattr(torch.ops.phi, op).default, (), call, **checks)


@pytest.mark.parametrize("op", [op for op in OPERATORS if "seed" not in signature_of(op).types])
def test_results_are_those_of_the_plain_function(torch, ops, op):
    results = flat(getattr(ops, op)(**for_torch(torch, op, call_of(op))))
    for got, expected in zip(results, flat(getattr(phi, op)(**call_of(op))), strict=True):
        torch.testing.assert_close(got, torch.from_dlpack(expected), equal_nan=True)


# elu_grad takes out to be elu(x), so the two cannot move apart. The second-order test has it.
@pytest.mark.parametrize(
    "op", [op for op in OPERATORS if differentiable_inputs(op) and op != "elu_grad"]
)
def test_backward_is_the_derivative(torch, ops, op):
    """Along one random direction, in float64, against the operator's own results."""
    wide = map_tensors(call_of(op), lambda _, x: x.astype("f8") if x.dtype == "f4" else x)
    call = for_torch(torch, op, wide)
    leaves = [x for x in flat(list(call.values())) if getattr(x, "requires_grad", False)]
    rng = torch.Generator().manual_seed(0)
    outputs = flat(getattr(ops, op)(**call))
    weights = {
        i: torch.randn(x.shape, generator=rng).double()
        for i, x in enumerate(outputs)
        if x.requires_grad
    }

    def total(outputs):
        return sum((outputs[i] * weight).sum() for i, weight in weights.items())

    if any(outputs[i].dtype != torch.float64 for i in weights) or not weights:
        pytest.skip("the case has no float64 result to take differences of")
    grads = torch.autograd.grad(total(outputs), leaves)
    step, ends = 1e-6, []
    moves = [torch.randn(x.shape, generator=rng).double() for x in leaves]
    with torch.no_grad():
        slope = sum((grad * move).sum() for grad, move in zip(grads, moves, strict=True))
        for distance in (-step, step, step):
            for leaf, move in zip(leaves, moves, strict=True):
                leaf += distance * move
            ends.append(total(flat(getattr(ops, op)(**call))))
    left, right = np.diff(ends) / step
    if abs(left - right) > 1e-3 * (1 + abs(left)):
        pytest.skip("the case lies on a kink")
    assert slope.item() == pytest.approx((left + right) / 2, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("op", ["conv2d", "pool2d", "matmul", "elu", "tanh", "softmax"])
def test_second_order(torch, ops, normal, op):
    count, attributes = (2 if op in ("conv2d", "matmul") else 1), [2] * (op == "pool2d")
    inputs = [
        torch.tensor(normal(1, 2, 3, 3, dtype="f8"), requires_grad=True) for _ in range(count)
    ]
    torch.autograd.gradgradcheck(
        lambda *x: getattr(ops, op)(*x, *attributes), inputs, fast_mode=True
    )


def test_a_network_trains_as_with_pytorchs_operators(torch, ops, normal):
    F = torch.nn.functional
    x, labels = torch.tensor(normal(4, 3, 8, 8)), torch.tensor([0, 2, 1, 2])
    w, v = (torch.tensor(normal(*s) / 4, requires_grad=True) for s in ((8, 3, 3, 3), (128, 3)))

    def ours():
        y = ops.pool2d(ops.relu(ops.conv2d(x, w, paddings=1)), 2)
        return ops.cross_entropy_with_softmax(ops.matmul(y.flatten(1), v), labels)[1].mean()

    theirs = F.cross_entropy(
        F.max_pool2d(F.conv2d(x, w, padding=1).relu(), 2).flatten(1) @ v, labels
    )
    expected = theirs, *torch.autograd.grad(theirs, (w, v))
    for loss in ours(), torch.compile(ours, backend="aot_eager", fullgraph=True)():
        torch.testing.assert_close((loss, *torch.autograd.grad(loss, (w, v))), expected)


def test_a_channels_last_convolution_copies_nothing(torch, ops, normal):
    x = torch.tensor(normal(2, 16, 32, 32)).contiguous(memory_format=torch.channels_last)
    w = torch.tensor(normal(16, 16, 3, 3))
    with torch.profiler.profile() as profile:
        y = ops.conv2d(x, w, paddings=1)
    assert y.stride() == x.stride()
    names = {event.name for event in profile.events()}
    assert "phi::conv2d" in names and "aten::copy_" not in names


def test_a_result_never_aliases_an_input(torch, ops):
    x = torch.zeros(2, 3)
    ops.reshape(x, [6]).add_(1)
    assert not x.any()


def test_only_what_the_gradient_reads_is_saved(torch, ops):
    x, y = torch.ones(1000, requires_grad=True), torch.ones(1000)
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: sizes.append(t.untyped_storage().nbytes()) or t, lambda t: t
    ):
        ops.add(x, y)
    assert max(sizes, default=0) <= 4


def test_a_missing_gradient_is_an_error(torch, ops):
    x, label = torch.ones(2, 3), torch.ones(2, 3, requires_grad=True)
    softmax, loss = ops.cross_entropy_with_softmax(x, label, soft_label=True)
    assert not softmax.requires_grad
    with pytest.raises(phi.UnsupportedError, match="no gradient by label"):
        loss.sum().backward()


def test_a_scope_may_not_change_the_result(torch, ops):
    x = torch.ones(1, 1, 2, 2)
    with phi.extra_attrs(fuse_activation="relu"), pytest.raises(phi.Error, match="a scope sets"):
        ops.conv2d(x, x)


@pytest.mark.parametrize("compiled", [False, True])
def test_scopes_around_a_backward_pass_do_not_change_the_gradient(torch, ops, compiled):
    x, w = torch.full((1, 2), -1.001, requires_grad=True), torch.full((2, 1), 1.001)
    layer = lambda x: ops.fc(x, w, None)  # noqa: E731
    out = (torch.compile(layer, backend="aot_eager") if compiled else layer)(x)
    with phi.extra_attrs(fuse_activation="relu"), phi.autocast():
        out.backward()
    assert torch.equal(x.grad, w.T)


def test_a_backward_pass_has_the_backend_of_its_forward_call(torch, ops):
    x = torch.ones(3, dtype=torch.float64, requires_grad=True)  # Only cpu has float64.
    out = ops.tanh(x).sum()
    with phi.backend("onednn", fallback=False):
        out.backward()
    torch.testing.assert_close(x.grad, 1 - x.detach().tanh() ** 2)


def test_pytorch_notices_a_push_to_a_table_that_it_saved(torch):
    table = torch.ones(3, 2, requires_grad=True)
    loss = table.square().sum()
    phi.push_sparse(table.detach(), [1], [[1.0, 1.0]])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_push_sparse_follows_pytorchs_adagrad(torch, normal):
    from phi_kernels.sparse import push_sparse

    layer = torch.nn.Embedding(50, 8, padding_idx=0, sparse=True)
    table, moment = layer.weight.detach().clone(), torch.zeros(50, 8)
    optimizer = torch.optim.Adagrad(layer.parameters(), 0.1, eps=1e-6)
    for step in range(3):
        keys, grads = torch.arange(200) ** (step + 1) % 50, torch.tensor(normal(200, 8))
        optimizer.zero_grad()
        layer(keys).backward(grads)
        optimizer.step()
        push_sparse(table, keys, grads, 0.1, optimizer="adagrad", moment=moment, padding_idx=0)
    torch.testing.assert_close(table, layer.weight)


def test_cuda_graphs_leave_the_operators_out(torch, ops):
    overloads = [getattr(torch.ops.phi, op).default for op in OPERATORS]
    assert all(torch.Tag.cudagraph_unsafe in each.tags for each in overloads)
