"""One plan serves many shapes, and gives what a program planned for each of them would."""

import dataclasses
import random

import numpy as np
import onnx.parser
import pytest

import phi_kernels as phi
from phi_kernels.ir import sizes
from phi_kernels.programs import running


def model(inputs, body, outputs="y"):
    text = f'<ir_version: 8, opset_import: ["": 18]> g ({inputs}) => ({outputs}) {{ {body} }}'
    return phi.load(onnx.parser.parse_model(text))


def ints(*values):
    return f"Constant<value_ints = {list(values)}>()"


# Each makes `{y}` from `{x}`, of rank 3, and may read the input `z`. Many fail for some shapes.
LAYERS = [
    "{y} = Add({x}, z)",
    "{y} = Mul(z, {x})",
    "{y} = Softmax({x})",
    "{y} = Transpose<perm = [1, 0, 2]>({x})",
    "{y} = Transpose<perm = [0, 2, 1]>({x})",
    "{y} = Concat<axis = 1>({x}, z)",
    "{y} = Concat<axis = 0>({x}, {x})",
    "{y} = MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1>({x})",
    '{y} = AveragePool<kernel_shape = [3], strides = [2], auto_pad = "SAME_UPPER">({x})',
    "{y}t = Transpose<perm = [0, 2, 1]>({x}) {y}p = MatMul({x}, {y}t) {y}s = Softmax({y}p) "
    "{y} = MatMul({y}s, {x})",
    f"{{y}}a = {ints(1)} {{y}}b = {ints(4)} {{y}} = Slice({{x}}, {{y}}a, {{y}}b, {{y}}a)",
    f"{{y}}a = {ints(-2)} {{y}}b = {ints(-99)} "
    "{y} = Slice({x}, {y}a, {y}b, {y}a, {y}a)",
    f"{{y}}a = {ints(1)} {{y}}s = Shape<start = 1, end = 2>(z) "
    "{y} = Slice({x}, {y}a, {y}s, {y}a)",
    f"{{y}}a = {ints(-1)} {{y}}s = Shape<start = 1>({{x}}) "
    "{y}c = Concat<axis = 0>({y}s, {y}a) {y} = Reshape({x}, {y}c)",
    f"{{y}}a = {ints(1, 2, 1)} {{y}}s = Shape({{x}}) {{y}}d = Div({{y}}s, {{y}}a) "
    f"{{y}}b = {ints(1, 1, 2)} {{y}}m = Mul({{y}}d, {{y}}b) {{y}} = Reshape({{x}}, {{y}}m)",
    "{y}s = Shape(z) {y} = Expand({x}, {y}s)",
    "{y}s = Size({x}) {y}f = Cast<to = 1>({y}s) {y} = Add({x}, {y}f)",
    f"{{y}}a = {ints(1)} {{y}} = ReduceSum({{x}}, {{y}}a)",
    f'{{y}}a = {ints(0, 1, 2, 0, 2, 1)} {{y}} = Pad<mode = "reflect">({{x}}, {{y}}a)',
    "{y}a = Constant<value_floats = [1.0, 1.0, 1.5]>() {y} = Resize({x}, , {y}a)",
    "{y}a = Constant<value_floats = [1.0, 0.7, 1.0]>() {y} = Resize({x}, , {y}a)",
    "{y}s = Shape<start = 2>({x}) {y}n = Squeeze({y}s) {y}o = Constant<value_int = 1>() "
    "{y}z = Constant<value_int = 0>() {y}r = Range({y}z, {y}n, {y}o) {y}f = Cast<to = 1>({y}r) "
    "{y} = Add({x}, {y}f)",
    f"{{y}}s = Shape<end = 1>({{x}}) {{y}}a = {ints(3)} {{y}}c = Less({{y}}s, {{y}}a) "
    "{y} = If<then_branch = a () => (r) {{ r = Neg({x}) }}, "
    "else_branch = b () => (r) {{ r = Concat<axis = 2>({x}, {x}) }}>({y}c)",
    "{y}s = Squeeze({x}) {y}n = Shape({y}s) {y}r = Size({y}n) {y}f = Cast<to = 1>({y}r) "
    "{y} = Mul({x}, {y}f)",
    "{y}s = Constant<value_int = 1>() {y}t = Trilu({x}, {y}s) {y} = Tanh({y}t)",
]


def outcome(program, feeds):
    try:
        return program.run(feeds)["y"].numpy()
    except phi.Error as error:
        return type(error)


def for_these_shapes(program, feeds):
    """With every size declared, so that none is a symbol."""
    inputs = [spec._replace(shape=feeds[spec.name].shape) for spec in program.inputs]
    return phi.Program(dataclasses.replace(program.graph, inputs=inputs))


@pytest.mark.parametrize("are_counts", [False, True], ids=["sizes", "counts"])
@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_over_random_shapes(seed, are_counts, normal):
    pick = random.Random(seed)
    names = ["x", *(f"t{index}" for index in range(pick.randint(1, 4))), "y"]
    layers = [LAYERS[seed % len(LAYERS)], *pick.choices(LAYERS, k=len(names) - 2)]
    body = " ".join(text.format(x=x, y=y) for text, x, y in zip(layers, names, names[1:]))  # noqa: B905
    program = model("float[A, B, C] x, float[D, E, F] z", body)
    if are_counts:
        inputs = [spec._replace(shape=(sizes.COUNT,) * 3) for spec in program.inputs]
        program = phi.Program(dataclasses.replace(program.graph, inputs=inputs))
    for _ in range(12):
        shape = pick.choices([0, 1, 2, 3, 4, 5, 6, 8, 12], [1, 3, 4, 3, 4, 2, 3, 2, 2], k=3)
        other = [pick.choices([size, 1, 3], [8, 2, 1])[0] for size in shape]
        feeds = {"x": normal(*shape), "z": normal(*other)}
        wanted = outcome(for_these_shapes(program, feeds), feeds)
        for found in [outcome(program, feeds) for _ in range(pick.randint(1, 3))]:
            if isinstance(wanted, type):
                assert found is wanted, (body, shape, other)
            else:
                np.testing.assert_allclose(found, wanted, 1e-4, 1e-4, err_msg=body, strict=True)


def test_a_new_shape_is_not_planned_and_takes_memory_from_the_arena(
    small_network, normal, monkeypatch
):
    network, program = small_network
    for _ in range(2):
        program.run({"x": normal(4, 3, 20, 24)})
    monkeypatch.delattr(running, "specialize")
    for shape in [(3, 3, 17, 9), (2, 3, 12, 12), (1, 3, 7, 30)]:
        x = normal(*shape)
        np.testing.assert_allclose(
            program.run({"x": x})["logits"], network(x)["logits"], 1e-4, 1e-4
        )
    doubled = phi.capture(lambda x: phi.tanh(phi.exp(phi.tanh(x))) * 2, x, dynamic={"x": [3]})
    monkeypatch.undo()
    for width in (64, 63, 62):
        before = phi._native.host_allocations()
        doubled.run({"x": normal(1, 3, 7, width)})
    assert phi._native.host_allocations() == before + 1


POSITION_BIAS = """
    s = Shape<start = 1, end = 2>(x) n = Squeeze(s) last = Constant<value_ints = [1]>()
    zero = Constant<value_int = 0>() one = Constant<value_int = 1>()
    r = Range(zero, n, one) column = Unsqueeze(r, last) d = Sub(r, column) f = Cast<to = 1>(d)
    slopes = Constant<value = float[2, 1, 1] {0.5, 0.25}>() bias = Mul(f, slopes)
    t = Transpose<perm = [0, 2, 1]>(x) p = MatMul(x, t) b = Add(p, bias)
    w = Softmax(b) y = MatMul(w, x)
"""


def test_what_is_computed_from_sizes_is_not_kept_for_each_size(normal):
    program = model("float[2, L, 8] x", POSITION_BIAS)
    live = []
    for length in range(100, 132):
        x = normal(2, length, 8)
        positions = np.arange(length)
        bias = np.float32((positions - positions[:, None]) * [[[0.5]], [[0.25]]])
        wanted = phi.softmax(x @ x.swapaxes(1, 2) + bias).numpy() @ x
        np.testing.assert_allclose(program.run({"x": x})["y"], wanted, 1e-4, 1e-4)
        live.append(program.cache_info().held_bytes)
    assert program.cache_info().plans == 1 and live[1] == live[-1]


def test_constants_of_a_pinned_size_count_towards_the_limit(normal):
    """The rule for a maximum's indices makes tables from plain numbers."""
    program = model("float[1, 1, L] x", "m, y = MaxPool<kernel_shape = [4]>(x)")
    program.set_cache_limit(bytes=3 << 20)
    for length in range(10_000, 10_012):
        program.run({"x": normal(1, 1, length)})
        assert program.cache_info().held_bytes <= 3 << 20
    info = program.cache_info()
    assert 1 < info.plans < 6 and info.held_bytes > info.arena_bytes + 500_000


def test_sizes_compute_and_guard_as_ints_do():
    formulas = [
        lambda a, b: (a - 7) // 3 * b % 5 - abs(4 - b),
        lambda a, b: sizes.maximum(a, 6) + sizes.minimum(b, a) + 20 // b + -17 % a,
        lambda a, b: a * 3 if a > b else b - 1 if a != b - 1 else a // -2,
        lambda a, b: int(a) + (b >= 4) + (b <= 8) + len(range(a)) + int(np.array([b // 4])[0]),
    ]
    for formula in formulas:

        def lower(builder, node, formula=formula):
            return builder.sizes(formula(*node.args[0].shape))

        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(phi.programs.size_checks.CHECKS, "test.formula", lower)
            graph = model("float[A, B] x", "y = Identity(x)").graph
            graph.nodes[0] = dataclasses.replace(graph.nodes[0], op="test.formula")
            program = phi.Program(graph)
            for a, b in np.random.default_rng(0).integers(1, 11, (60, 2)).tolist():
                assert program.run({"x": np.ones((a, b), "f")})["y"].item() == formula(a, b)
            assert program.cache_info().hits > 0


def test_sorting_is_planned_once(normal):
    program = model("float[N] x", "n = Shape(x) y, places = TopK<largest = 0>(x, n)")
    for x in map(normal, (5, 9, 2, 40)):
        np.testing.assert_array_equal(program.run({"x": x})["y"], np.sort(x))
    assert program.cache_info().misses == 1


def test_a_grouped_query_decoder_plans_once_for_its_tokens(normal):
    """As ONNX Runtime's model builder writes it: the lengths are computed from the mask."""
    import onnx.parser

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
        g (float[b, n, 64] qkv, float[b, 1, p, 16] past, int64[b, t] mask, float[40, 8] table)
            => (float[b, n, 32] y, float[b, 1, t, 16] keys) <int64[1] one = {1}> {
            count = ReduceSum <keepdims = 0> (mask, one)
            wide_last = Sub(count, one)
            last = Cast <to = 6> (wide_last)
            wide_total = Shape <start = 1> (mask)
            total = Cast <to = 6> (wide_total)
            y, keys, values = com.microsoft.GroupQueryAttention
                <num_heads = 2, kv_num_heads = 1, do_rotary = 1>
                (qkv, "", "", past, past, last, total, table, table)
        }""")
    program, misses = phi.load(model), []
    for past in range(5, 12):
        feeds = {"qkv": normal(1, 1, 64), "past": normal(1, 1, past, 16), "table": normal(40, 8)}
        feeds["mask"] = np.ones((1, past + 1), np.int64)
        for found, wanted in zip(
            *(p.run(feeds).values() for p in (program, phi.load(model))), strict=True
        ):
            np.testing.assert_array_equal(found, wanted)
        misses.append(program.cache_info().misses)
    assert misses[-1] == misses[0]
