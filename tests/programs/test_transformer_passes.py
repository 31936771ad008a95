"""The parts of a transformer, spelt as exporters do, give the same with the passes as without."""

import numpy as np
import pytest

import phi_kernels as phi

pytestmark = pytest.mark.usefixtures("backend")

LOWEST = np.finfo(np.float32).min


def planned(function, *calls, dynamic=None):
    """The operators of the first call's plan, once each call has matched the plain program."""
    graph = phi.capture(function, *calls[0], dynamic=dynamic).graph
    fused, plain = phi.Program(graph), phi.Program(graph, optimize=False)
    feeds = [{spec.name: x for spec, x in zip(graph.inputs, call, strict=True)} for call in calls]
    for each in feeds:
        wanted = plain.run(each)
        for _ in range(3):
            for name, found in fused.run(each).items():
                assert found.numpy().flags.c_contiguous
                np.testing.assert_allclose(found, wanted[name], 1e-4, 1e-5, strict=True)
    return [step.op for step in fused.explain(feeds[0]).steps]


def guarded(p, zero=0):
    return phi.where(phi.isnan(p), zero, p)


def split_heads(x, size):
    return phi.transpose(phi.reshape(x, [0, 0, -1, size]), [0, 2, 1, 3])


def join_heads(x):
    return phi.flatten(phi.transpose(x, [0, 2, 1, 3]), 2, 3)


def repeat_heads(x, times, axis=2):
    shape = list(x.shape)
    shape.insert(axis, times)
    return phi.flatten(phi.expand(phi.unsqueeze(x, [axis]), shape), 1, 2)


def swap(k):
    return phi.transpose(k, [*range(k.ndim - 2), -1, -2])


def swap_as_pytorch(k):
    batch, heads, keys, size = k.shape
    swapped = phi.transpose(phi.reshape(k, [-1, keys, size]), [0, 2, 1])
    return phi.reshape(swapped, [batch, heads, size, keys])


def rotary(x, cos, sin, cut=4, sign=-1):
    return x * cos + phi.concat([x[..., cut:] * sign, x[..., :cut]], -1) * sin


def rms_norm(x, weights, axis=-1):
    return weights * (x * phi.reciprocal(phi.sqrt(phi.mean(phi.pow(x, 2), [axis], True) + 1e-5)))


@pytest.mark.parametrize("queries", [1, 20, 70])
@pytest.mark.parametrize("hidden", [-np.inf, LOWEST])
@pytest.mark.parametrize("guard", [guarded, lambda p: p])
def test_masked_attention_keeps_what_is_not_finite(normal, queries, hidden, guard):
    """The first rows see no key, and no row sees the last keys, which may still spoil it."""

    def function(q, k, v, mask):
        return guard(phi.softmax((q * 0.5) @ (swap_as_pytorch(k) * 0.5) + mask)) @ v

    q, k, v = normal(2, 2, queries, 8), normal(2, 2, 100, 8), normal(2, 2, 100, 5)
    masks = [np.where(np.tri(queries, 100, k, bool), 0, hidden).astype("f") for k in (9, -3)]
    calls = [(q, k, v, mask) for mask in masks]
    for index, row, special in [(0, 0, np.nan), (1, -1, np.nan), (1, 2, np.inf), (2, -1, np.inf)]:
        for mask in masks:
            call = [q.copy(), k.copy(), v.copy(), mask]
            call[index][1, 0, row, 3] = special
            calls.append(call)
    assert planned(function, *calls) == ["grouped_attention"]


def test_a_huge_score_outweighs_a_finite_mask(normal):
    q, k, v = np.ones((20, 1), "f"), normal(60, 1), normal(60, 3)
    mask = np.where(np.arange(60) < 10, 0, -1e31).astype("f")
    k[-1] = 1e32
    np.testing.assert_allclose(phi.attention(q, k, v, mask), np.tile(v[-1], (20, 1)), 1e-6)


def test_other_choices_after_a_softmax_are_no_guard(normal):
    def other_test(p):
        return phi.where(phi.isnan(phi.log(p - 0.2)), 0, p)

    tensors = normal(5, 4), normal(4, 6), normal(6, 3)
    tensors[0][1] = np.nan
    for choose in (lambda p: guarded(p, 1), other_test):
        ops = planned(lambda q, k, v: choose(phi.softmax(q @ k)) @ v, tensors)  # noqa: B023
        assert "grouped_attention" not in ops

    def with_weights(q, k, v):
        p = phi.softmax(q @ k)
        return guarded(p) @ v, p

    assert "grouped_attention" not in planned(with_weights, tensors)


@pytest.mark.parametrize("queries", [2, 30])
@pytest.mark.parametrize("fill", [-2.0, LOWEST, -np.inf])
@pytest.mark.parametrize("inverted", [False, True])
def test_a_boolean_mask_replaces_its_scores(normal, queries, fill, inverted):
    def function(q, k, v, chosen, bias):
        scores = q @ swap(k) / 2
        scores = phi.where(chosen, *[scores, float(fill)][:: -1 if inverted else 1])
        return phi.softmax(scores + bias) @ v

    q, k, v = normal(3, queries, 4), normal(3, 60, 4), normal(3, 60, 2)
    k[0, -1, 0] = np.nan  # No query sees it.
    chosen = np.tri(queries, 60, 5, bool) != inverted
    ops = planned(function, (q, k, v, chosen, normal(3, 1, 60)))
    assert ops == ["logical_not"] * inverted + ["grouped_attention"]


def test_cleared_rows_are_zero_and_others_keep_their_nan(normal):
    def function(q, k, v, mask):
        p = phi.softmax(q @ swap(repeat_heads(k, 2)) + mask)
        is_blind = phi.equal(phi.max(mask, [-1], True), -np.inf)
        return phi.where(is_blind, 0, p) @ repeat_heads(v, 2)

    q, k, v = normal(2, 4, 9, 3), normal(2, 2, 7, 3), normal(2, 2, 7, 5)
    q[0, 0, 0, 0], q[0, 1, 5, 0], v[1, 1, 3, 2] = np.nan, np.nan, np.inf
    mask = np.where(np.tri(9, 7, -2, bool), 0, -np.inf).astype("f")
    assert not {"softmax", "expand", "matmul"} & set(planned(function, (q, k, v, mask)))


def test_a_position_bias_joins_the_mask(normal):
    def function(q, k, v, bias, mask):
        return phi.softmax(mask + (q @ swap(k) / 2 + bias)) @ v

    tensors = *normal(3, 2, 3, 9, 4), normal(3, 9, 9), normal(2, 1, 1, 9)
    assert planned(function, tensors) == ["add", "grouped_attention"]


@pytest.mark.parametrize("queries", [1, 20])
def test_groups_of_heads_share_their_keys(normal, queries):
    def function(axis):
        def attend(q, k, v):
            p = phi.softmax(q @ swap_as_pytorch(repeat_heads(k, 3, axis)))
            return p @ repeat_heads(v, 3, axis)

        return attend

    tensors = normal(2, 6, queries, 4), normal(2, 2, 7, 4), normal(2, 2, 7, 5)
    assert planned(function(2), tensors) == ["grouped_attention"]
    assert planned(function(1), tensors).count("expand") == 2  # The heads take turns.
    one_head = tensors[0], normal(2, 1, 7, 4), normal(2, 1, 7, 5)
    assert planned(lambda q, k, v: phi.softmax(q @ swap(k)) @ v, one_head) == ["grouped_attention"]


def test_a_rotary_embedding_turns_halves(normal):
    tensors = normal(2, 3, 5, 8), normal(2, 1, 5, 8), normal(5, 8)
    assert planned(lambda x, cos, sin: rotary(x, cos, sin), tensors) == ["rotary_embedding"]
    for miss in ({"cut": 3}, {"sign": 2}):
        ops = planned(lambda x, cos, sin: rotary(x, cos, sin, **miss), tensors)  # noqa: B023
        assert "rotary_embedding" not in ops


def test_a_rotary_embedding_may_come_by_halves(normal):
    def function(sign):
        def rotate(x, cos, sin):
            a, b = phi.split_with_num(x, 2, -1)
            return phi.concat([a * cos - sin * b, a * sin + b * cos][::sign], -1)

        return rotate

    def crossed(x, cos, sin):
        a, b = phi.split_with_num(x, 2, -1)
        return phi.concat([a * cos - b * sin, a * cos + b * sin], -1)

    tensors = normal(2, 3, 5, 8), normal(2, 1, 5, 4), normal(5, 4)
    assert planned(function(1), tensors) == ["concat", "concat", "rotary_embedding"]
    for miss in (function(-1), crossed):
        assert "rotary_embedding" not in planned(miss, tensors)


def test_rms_norm_is_found_however_it_divides(normal):
    x, w = normal(3, 8, 8), normal(8)

    def mean_square(x):
        return phi.mean(x * x, [-1], True) + 1e-6

    assert planned(lambda x: rms_norm(x, w), [x]) == ["rms_norm"]
    assert planned(lambda x: x / phi.sqrt(mean_square(x)) * w[None], [x]) == ["rms_norm"]
    assert planned(lambda x: x * phi.rsqrt(mean_square(x)), [x]) == ["rms_norm"]
    assert planned(lambda x: rms_norm(x, w[:, None]), [x]) == ["rms_norm", "multiply"]
    assert "rms_norm" not in planned(lambda x: rms_norm(x, w, axis=1), [x])
    assert "rms_norm" not in planned(lambda x: (x + 1) * phi.rsqrt(mean_square(x)), [x])


def test_a_residual_joins_its_norm(normal):
    x, y, w, b = normal(2, 3, 40), normal(2, 3, 40), normal(40), normal(40)

    def before_and_after(x, y):
        total = x + y
        return phi.relu(total), phi.layer_norm(total, w, b, 1e-5, 2), total

    assert planned(before_and_after, (x, y)) == ["add_norm", "relu"]
    assert planned(lambda x, y: rms_norm(x + y, w), (x, y)) == ["add_norm"]
    for miss in (
        lambda x, y: phi.layer_norm(x + y, None, None, 1e-5, 1),
        lambda x, y: phi.layer_norm(x + y[0], w, b, 1e-5, 2),
        lambda x, y: phi.layer_norm(x + y, phi.relu(y[0, 0]), b, 1e-5, 2),
        lambda x, y: tuple(phi.rms_norm(x + y, w)),
    ):
        assert "add_norm" not in planned(miss, (x, y))


def test_a_gate_reads_the_halves_of_one_projection(normal):
    x, y = normal(3, 40), normal(3, 40)
    assert planned(lambda x, y: y * (x * phi.sigmoid(x)), (x, y)) == ["silu_gate"]
    assert planned(lambda x, y: phi.gelu(x, True) * y, (x, y)) == ["gelu_gate"]

    def halves(x):
        gate, up = phi.split_with_num(x, 2, -1)
        return phi.silu(gate) * up

    assert planned(halves, [x]) == ["column_view", "column_view", "silu_gate"]


def test_three_projections_are_one_product(normal):
    weights, biases = normal(3, 12, 12) / 3, normal(2, 12)

    def function(shows_values):
        def attend(x):
            q, v = (x @ weights[0] + biases[0]) * 0.5, x @ weights[2] + biases[1]
            k = phi.matmul(x, weights[1], transpose_y=True)
            scores = phi.matmul(split_heads(q, 4), split_heads(k, 4), transpose_y=True)
            y = join_heads(phi.softmax(scores) @ split_heads(v, 4))
            return (y, v) if shows_values else y

        return attend

    calls = [[normal(*shape, 12)] for shape in [(2, 5), (3, 20), (1, 1), (2, 0)]]
    ops = planned(function(False), *calls, dynamic={"x": [0, 1]})
    assert ops == ["fc", *["column_view"] * 3, "grouped_attention"]
    assert planned(function(True), *calls[:1]).count("fc") == 2


@pytest.mark.parametrize("columns", [1, 12])
def test_dynamically_quantized_projections_are_one_product(normal, columns):
    weights = np.random.default_rng(0).integers(-128, 128, (3, 12, 12), np.int8)
    scales, biases = abs(normal(3, columns)) / 200, normal(3, 12)
    zeros = np.int8([0, 3, -2])

    def function(x):
        integers, scale, zero = phi.dynamic_quantize(x)

        def heads(i):
            factors = {"weight_scale": scale * scales[i], "bias": biases[i]}
            y = phi.quantized_matmul(integers, weights[i], zero, zeros[i], **factors)
            return split_heads(y, 4)

        return join_heads(guarded(phi.softmax(heads(0) @ swap(heads(1)))) @ heads(2))

    ops = planned(function, [normal(2, 5, 12)], [normal(3, 20, 12)], dynamic={"x": [0, 1]})
    assert [op for op in ops if op != "column_view"] == [
        *("dynamic_quantize", "multiply", "quantized_matmul", "grouped_attention")
    ]


@pytest.mark.parametrize("pick", [lambda x, i: x[i], lambda x, i: phi.gather(x, np.array(i - 3))])
def test_packed_heads_are_read_in_place(normal, pick):
    def function(x):
        parts = phi.transpose(phi.reshape(x, [0, 0, 3, 2, 4]), [2, 0, 3, 1, 4])
        q, k, v = (pick(parts, index) for index in (1, 2, 0))
        return join_heads(phi.softmax(phi.matmul(q, k, transpose_y=True)) @ v)

    assert planned(function, [normal(2, 7, 24)]) == [*["column_view"] * 3, "grouped_attention"]


def test_a_decoder_layer_copies_its_cache_once_at_every_size(normal):
    wq, wk, wv, wo = (normal(32, n) / 6 for n in (32, 16, 16, 32))
    gate, up, down, scale = normal(32, 40) / 6, normal(32, 40) / 6, normal(40, 32) / 6, normal(32)

    def layer(x, cos, sin, mask, keys, values):
        y = rms_norm(x, scale)
        q, k, v = (split_heads(y @ w, 8) for w in (wq, wk, wv))
        q, k = rotary(q, cos, sin), rotary(k, cos, sin)
        keys, values = phi.concat([keys, k], 2), phi.concat([values, v], 2)
        scores = (q * 0.6) @ (swap_as_pytorch(repeat_heads(keys, 2)) * 0.6) + mask
        x = x + join_heads(guarded(phi.softmax(scores)) @ repeat_heads(values, 2)) @ wo
        y = rms_norm(x, scale)
        return x + (phi.silu(y @ gate) * (y @ up)) @ down, keys, values

    def call(batch, new, past):
        mask = np.where(np.tri(new, past + new, past, bool), 0, LOWEST).astype("f")
        cache = normal(2, batch, 2, past, 8)
        return normal(batch, new, 32), *normal(2, new, 8), mask, *cache

    sizes = [(2, 3, 7), (1, 20, 0), (1, 1, 20), (1, 1, 21), (3, 9, 60)]
    axes = {"x": [0, 1], "cos": [0], "sin": [0], "mask": [0, 1], "keys": [0, 2], "values": [0, 2]}
    ops = planned(layer, *(call(*each) for each in sizes), dynamic=axes)
    assert [op for op in ops if op != "column_view"] == [
        *("rms_norm", "fc", "rotary_embedding", "rotary_embedding", "concat", "concat"),
        *("grouped_attention", "matmul", "add_norm", "matmul", "matmul", "silu_gate", "matmul"),
        "add",
    ]
    assert "concat" not in planned(layer, call(1, 20, 0))
