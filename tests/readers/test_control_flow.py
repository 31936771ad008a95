"""If, Loop and Scan on values, and sizes that depend on data."""

import pickle

import numpy as np
import onnx.parser
import pytest

import phi_kernels as phi

GROWING = """g (float[N] x, int64 count) => (float[?] last, float[?] sums) {
    yes = Constant<value = bool {1}>() limit = Constant<value_float = 50.0>()
    last, sums = Loop<body = b (int64 i, bool c, float[?] v) => (bool on, float[?] next, float s) {
        f = Cast<to = 1>(i) more = Add(x, f) next = Concat<axis = 0>(v, more)
        s = ReduceSum<keepdims = 0>(next) on = Less(s, limit)
    }>(count, yes, x)
}"""
NESTED = """g (float[N] x, int64 count) => (float[N] y, float[N] same) {
    y = Loop<body = b (int64 i, bool c, float[N] v) => (bool on, float[N] next) {
        on = Identity(c) s = ReduceSum<keepdims = 0>(v) zero = Constant<value_float = 0.0>()
        is_up = Greater(s, zero)
        next = If<
            then_branch = t () => (float[N] r) {
                r = Loop<body = inner (int64 j, bool d, float[N] w) => (bool go, float[N] less) {
                    go = Identity(d) one = Constant<value_float = 1.0>() less = Sub(w, one)
                }>(i, c, v)
            },
            else_branch = e () => (float[N] r) { r = Add(v, x) }
        >(is_up)
    }>(count, , x)
    same = Identity(x)
}"""
SCANNED = """g (float[N] x, int64 count) => (float[2] total, float[2, N] run, float[N, 2] picked) {
    axis = Constant<value_ints = [0]>() row = Unsqueeze(x, axis) rows = Concat<axis = 0>(row, row)
    start = Constant<value_floats = [1.0, 2.0]>()
    total, run, picked = Scan<num_scan_inputs = 2, scan_input_axes = [-1, 0],
        scan_input_directions = [1, 0], scan_output_axes = [1, 0], scan_output_directions = [1, 0],
        body = b (float[2] s, float[2] a, float e) => (float[2] t, float[2] u, float[2] w) {
            m = Mul(a, e) t = Add(s, m) u = Neg(t) w = Identity(a)
        }>(start, rows, x)
}"""
CUT = """g (float[N] x, int64 count) => (float[?] y, float[?, N] tiled) {
    top = ReduceMax<keepdims = 1>(x) n = Cast<to = 7>(top) zero = Constant<value_ints = [0]>()
    y = Slice(x, zero, n) length = Shape(y) whole = Shape(x) shape = Concat<axis = 0>(length, whole)
    ones = ConstantOfShape<value = float[1] {1}>(shape) tiled = Mul(ones, x)
}"""


def parsed(text):
    return onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + text)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "text", [GROWING, NESTED, SCANNED, CUT], ids=["grow", "nest", "scan", "cut"]
)
def test_as_onnx_runtime(text):
    import onnxruntime

    model = parsed(text)
    program = pickle.loads(pickle.dumps(phi.load(model)))
    peer = onnxruntime.InferenceSession(model.SerializeToString())
    rng = np.random.default_rng(0)
    for size, count in [(3, 4), (5, 0), (1, 30), (4, 6), (4, 6), (7, 1), (6, 5), (9, 7), (8, 3)]:
        feeds = {"x": rng.uniform(0.5, 4, size).astype("f"), "count": np.array(count)}
        results = [each.numpy() for each in program.run(feeds).values()]
        for found, wanted in zip(results, peer.run(None, feeds), strict=True):
            np.testing.assert_allclose(found, wanted, 1e-5, 1e-5, strict=True)
            assert not np.shares_memory(found, feeds["x"])
    assert program.cache_info().hits > program.cache_info().misses / 2


def test_a_loop_is_planned_once_and_shows_in_explain_and_cost():
    program = phi.load(parsed(GROWING))
    feeds = {"x": np.zeros(2, "f"), "count": np.array(7)}
    assert program.run(feeds)["sums"].tolist() == [0, 2, 6, 12, 20, 30, 42]
    plans = program.cache_info().plans
    assert program.run(feeds | {"count": np.array(90)})["sums"].tolist()[-2:] == [42, 56]
    assert program.cache_info().plans == plans
    assert "concat" in [step.op for step in program.explain(feeds).steps]
    assert "concat" in program.cost(feeds).by_operator()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("on = Less(s, limit)", "on = Less(next, limit)", "expected one element"),
        (
            "s = ReduceSum<keepdims = 0>(next) on = Less(s, limit)",
            "s = Neg(next) on = Identity(c)",
            "stack",
        ),
        ("(count, yes, x)", "(count, yes, x, x)", "its body has"),
    ],
)
def test_a_loop_that_does_not_fit_is_an_error_that_names_it(old, new, message):
    with pytest.raises(phi.Error, match=f"loop 'last'.*{message}"):
        phi.load(parsed(GROWING.replace(old, new))).run({"x": np.ones(2, "f"), "count": 3})


def test_the_side_that_is_not_taken_may_be_invalid():
    text = """g (float[N] x) => (float[?] y) {
        s = ReduceSum<keepdims = 0>(x) zero = Constant<value_float = 0.0>() is_up = Greater(s, zero)
        y = If<then_branch = t () => (float[?] r) { r = Neg(x) },
          else_branch = e () => (float[?] r) {
            two = Constant<value_floats = [1.0, 2.0]>() r = Add(x, two) }>(is_up)
    }"""
    program = phi.load(parsed(text))
    assert program.run({"x": [1, 2, 3]})["y"].tolist() == [-1, -2, -3]
    assert program.run({"x": [-1, -1]})["y"].tolist() == [0, 1]
    with pytest.raises(phi.ArgumentValueError, match="Add 'r'"):
        program.run({"x": [-1, -2, -3]})


def test_a_fraction_among_sizes_reaches_a_later_stage():
    text = """g (float[N] x) => (float[4] y) {
        s = Shape(x) f = Cast<to = 1>(s) half = Constant<value_floats = [0.5]>()
        pair = Concat<axis = 0>(f, half) at = NonZero(x) t = Shape(at) counts = Cast<to = 1>(t)
        y = Concat<axis = 0>(pair, counts)
    }"""
    program = phi.load(parsed(text))
    assert program.run({"x": [0, 1, 1]})["y"].tolist() == [3, 0.5, 1, 2]
    assert program.run({"x": [0, 0, 1, 1, 1]})["y"].tolist() == [5, 0.5, 1, 3]


def test_ctrl_c_ends_an_endless_loop(run_python, saved):
    path = saved(parsed(NESTED.replace("(count, , x)", "(, , x)")))
    script = """
        import signal, sys
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        program = phi.load(sys.argv[1])
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            program.run({"x": [1.0], "count": 1})
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(script, path) == "stopped\n"


ONE_CLASS = """
    t{c} = Constant<value_float = {threshold}>() m{c} = Greater(x, t{c}) n{c} = NonZero(m{c})
    i{c} = Transpose(n{c}) v{c} = GatherND(x, i{c}) s{c} = Shape(v{c}) k{c} = Min(s{c}, three)
    b{c}, p{c} = TopK(v{c}, k{c}) l{c} = Concat<axis = 0>(k{c}, one)
    r{c} = Reshape<allowzero = 1>(b{c}, l{c})
    o{c} = ConstantOfShape(l{c}) w{c} = Concat<axis = 1>(r{c}, o{c}) f{c} = Reshape(v{c}, s{c})
"""


@pytest.mark.unsanitized
def test_many_counts_that_are_0_or_1_or_equal_by_chance_share_a_plan():
    import onnxruntime

    classes = range(8)
    body = "".join(ONE_CLASS.format(c=c, threshold=c / 4) for c in classes)
    rows, found = (", ".join(f"{name}{c}" for c in classes) for name in "wf")
    model = parsed(f"""g (float[N] x) => (float[?, 2] rows, float[?] found) {{
        one = Constant<value_ints = [1]>() three = Constant<value_ints = [3]>() {body}
        rows = Concat<axis = 0>({rows}) found = Concat<axis = 0>({found})
    }}""")
    program, peer = phi.load(model), onnxruntime.InferenceSession(model.SerializeToString())
    rng = np.random.default_rng(0)
    for size in [9, 2, 2, *rng.integers(2, 20, 30)]:
        feeds = {"x": rng.standard_normal(size, np.float32)}
        for got, wanted in zip(program.run(feeds).values(), peer.run(None, feeds), strict=True):
            np.testing.assert_array_equal(got.numpy(), wanted, strict=True)
    assert program.cache_info().misses == 2


def test_a_count_of_0_in_a_reshape_copies_the_size():
    text = """g (float[N] x, float[A, B] z) => (float[?, ?] y) {
        at = NonZero(x) n = Shape<start = 1>(at) rest = Constant<value_ints = [-1]>()
        shape = Concat<axis = 0>(n, rest) y = Reshape(z, shape)
    }"""
    program, z = phi.load(parsed(text)), np.ones((3, 4), "f")
    for x, shape in [([1, 1], (2, 6)), ([0, 0], (3, 4)), ([1, 0], (1, 12))]:
        assert program.run({"x": x, "z": z})["y"].shape == shape
    assert program.cache_info().misses == 2
