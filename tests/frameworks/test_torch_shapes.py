"""`torch.compile(dynamic=True)` and `torch.export` keep sizes symbolic, and never get one wrong."""

import itertools

import pytest

pytestmark = [pytest.mark.unsanitized, pytest.mark.filterwarnings("ignore")]

# The first sizes differ from each other and from the weights', or PyTorch would tie them together.
IMAGES = [(5, 4, 22, 27), *((2 + i % 5, 4, 13 + 3 * i, 14 + 5 * i % 23) for i in range(16))]


@pytest.fixture
def compiled(torch):
    """Compiles a function, whose `graphs` then counts the compilations."""
    from torch._dynamo.testing import CompileCounterWithBackend

    def compile(function, backend="aot_eager"):
        torch.compiler.reset()
        counter = CompileCounterWithBackend(backend)
        inner = torch.compile(function, backend=counter, dynamic=True, fullgraph=True)
        call = lambda *args: inner(*args)  # noqa: E731
        call.graphs = counter.graphs
        return call

    return compile


def with_its_shape(function):
    """The sizes as the graph believes them, which need not be those of the real result."""

    def call(*args):
        results = function(*args)
        results = results if isinstance(results, list | tuple) else [results]
        return results, [list(y.shape) for y in results]

    return call


CALLS = {
    "conv": lambda ops, x, w: ops.conv2d(x, w, strides=[2, 3], paddings=1, dilations=[1, 2]),
    "conv_same": lambda ops, x, w: ops.conv2d(x, w, strides=4, padding_algorithm="SAME"),
    "conv_transpose": lambda ops, x, w: ops.conv2d_transpose(x, w, strides=2),
    "pool": lambda ops, x, w: ops.pool2d(x, 3, 2, ceil_mode=True),
    "flatten": lambda ops, x, w: ops.flatten(x, 1, 3),
    "reshape": lambda ops, x, w: ops.reshape(x, [x.shape[0] * 2, -1]),
    "concat": lambda ops, x, w: ops.concat([x, x[:, :, 2:], x], 2),
    "split": lambda ops, x, w: ops.split(x, [3, -1], 3),
    "matmul": lambda ops, x, w: ops.matmul(x, ops.transpose(x, [0, 1, 3, 2])),
    "topk": lambda ops, x, w: ops.topk(x, x.shape[3] // 2),
    "pad": lambda ops, x, w: ops.pad(x, [0, 0, 0, 0, 1, x.shape[0], 2, 3]),
    "tile": lambda ops, x, w: ops.tile(x, [1, 1, x.shape[0], 2]),
    "slice": lambda ops, x, w: ops.strided_slice(x, [2], [1], [x.shape[2] - 2], [3]),
    "full": lambda ops, x, w: ops.full([x.shape[2], 7], x.shape[0], x.dtype),
    "reduce": lambda ops, x, w: ops.sum(ops.softmax(x), [2]),
}


@pytest.mark.parametrize("name", CALLS)
def test_one_graph_serves_every_shape(torch, ops, compiled, name):
    w = torch.nn.Parameter(torch.randn(4, 4, 3, 3))
    plain = with_its_shape(lambda x: CALLS[name](ops, x, w))
    function = compiled(plain, "eager")
    for shape in IMAGES:
        x = torch.randn(shape)
        torch.testing.assert_close(function(x), plain(x))
    assert len(function.graphs) == 1


@pytest.mark.parametrize(
    "size",
    [
        lambda a, b, c: (a + 2 * b - 5) // 16 + 1,
        lambda a, b, c: (a + 7) // 8 * 8,
        lambda a, b, c: a * b * c,
        lambda a, b, c: a * b if c == -1 or c > 0 else None,
        lambda a, b, c: ((a - 3) // 2 + 1) * ((b - 3) // 3 + 1) * 9,
        lambda a, b, c: a * (a + 1) // 2,
        lambda a, b, c: a * b + a + 3,
        lambda a, b, c: int(a * 1.7),
    ],
)
def test_the_formulas_that_a_plugin_may_have(ops, size):
    from phi_kernels.torch.size_formulas import guess_formulas, points_around

    measure = lambda point: None if size(*point) is None else [size(*point)]  # noqa: E731
    start = (21, 13, -1 if size(1, 1, -2) is None else 4)
    ((formula, _),) = guess_formulas(measure, start, points_around(start))
    for point in itertools.product(range(5, 400, 13), range(4, 90, 7), (3, 11)):
        assert formula(point) == size(*point)


def test_one_graph_trains_on_every_shape(torch, ops, compiled):
    w, b = (torch.nn.Parameter(torch.randn(shape)) for shape in [(8, 4, 3, 3), (8,)])

    def loss(x):
        y = ops.pool2d(ops.conv2d(x, w, paddings=1, Bias=b, fuse_activation="tanh"), 2)
        y = y + torch.max_pool2d(x, 2)[:, :1]  # PyTorch's own sizes must agree with ours.
        return ops.mean(ops.layer_norm(y.flatten(2), None, None, begin_norm_axis=2) * y.mean())

    function = compiled(loss)
    for shape in IMAGES:
        x = torch.randn(shape)
        got, expected = ((y, *torch.autograd.grad(y, (w, b))) for y in (function(x), loss(x)))
        torch.testing.assert_close(got, expected)
    assert len(function.graphs) == 1


def test_a_formula_that_stops_holding_costs_a_compilation(torch, ops, compiled):
    """No probe reaches the end of this slice."""
    function = compiled(with_its_shape(lambda x: ops.slice(x, [0], [0], [50_000], [], [])))
    for size in (5, 9, 49_999, 50_000, 50_001, 70_000, 8):
        assert function(torch.ones(size))[1] == [[min(size, 50_000)]]
    assert len(function.graphs) == 2


def test_a_shape_that_infer_meta_refuses_is_an_error(torch, ops, compiled):
    function = compiled(lambda x, y: ops.add(x, y).shape)
    assert function(torch.ones(2, 3), torch.ones(2, 3)) == (2, 3)
    with pytest.raises(Exception, match="do not broadcast"):
        function(torch.ones(2, 3), torch.ones(4, 5, 6)[0])


def test_a_size_may_have_a_range(torch, ops):
    torch.compiler.reset()
    function = torch.compile(lambda x: ops.concat([x, x]).shape, backend="eager", fullgraph=True)
    for size in (5, 100):
        x = torch.ones(size)
        torch._dynamo.mark_dynamic(x, 0, min=2, max=100)
        assert function(x) == (2 * size,)


def exported(torch, function, x, axes):
    module = type("Module", (torch.nn.Module,), {"forward": lambda _, x: function(x)})()
    shapes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC)]
    return torch.export.export(module, (x,), dynamic_shapes=shapes)


def test_an_exported_graph_takes_other_shapes(torch, ops, tmp_path):
    w = torch.randn(8, 4, 3, 3)
    plain = with_its_shape(lambda x: ops.flatten(ops.relu(ops.conv2d(x, w, strides=2)) + 1, 1, 3))
    program = exported(torch, plain, torch.randn(IMAGES[0]), [0, 2, 3])
    torch.export.save(program, tmp_path / "program.pt2")
    forms = program, program.run_decompositions(), torch.export.load(tmp_path / "program.pt2")
    for module in (form.module() for form in forms):
        for shape in [*IMAGES[:3], (1, 4, 9, 8)]:
            x = torch.randn(shape)
            torch.testing.assert_close(module(x), plain(x))


def test_an_exported_graph_refuses_a_shape_that_its_formula_gets_wrong(torch, ops):
    first = with_its_shape(lambda x: ops.slice(x, [0], [0], [50_000], [], []))
    program = exported(torch, first, torch.ones(5), [0])
    for module in (program.module(), program.run_decompositions().module()):
        assert module(torch.ones(9))[1] == [[9]]
        with pytest.raises(RuntimeError, match="Runtime assertion failed"):
            module(torch.ones(50_001))
