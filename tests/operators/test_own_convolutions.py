"""Our own algorithms, at sizes that reach their blocks, tails and threads, against float64."""

import numpy as np
import pytest

import phi_kernels as phi

ONE = np.ones((1, 1, 3, 3), "f")
pytestmark = pytest.mark.skipif(
    phi.explain(phi.conv2d, ONE, ONE, conv_algorithm="direct").kernel.name != "simd",
    reason="this CPU lacks AVX2",
)

# As docs/performance.md states them, in units of the root of the sum of the squared products.
BOUNDS = {"direct": 1e-5, "winograd2": 1e-5, "winograd4": 4e-5}


def exact(op, *arrays, **attrs):
    wide = {k: v.astype("d") if isinstance(v, np.ndarray) else v for k, v in attrs.items()}
    with phi.backend("cpu"):
        return op(*(array.astype("d") for array in arrays), **wide)


@pytest.fixture(params=[1, 2, 5])
def threads(request, set_threads):
    set_threads(request.param)


@pytest.mark.parametrize("algorithm", BOUNDS)
@pytest.mark.parametrize(
    ("batch", "channels", "outputs", "height", "width"),
    [
        (1, 64, 64, 28, 28),
        (3, 19, 37, 13, 22),
        (1, 512, 80, 7, 7),
        (2, 3, 130, 33, 5),
        (1, 9, 12, 9, 9),
    ],
)
def test_the_error_bound(normal, threads, algorithm, batch, channels, outputs, height, width):
    x = normal(batch, channels, height, width)
    w = normal(outputs, channels, 3, 3) / np.float32(np.sqrt(9 * channels))
    fused = dict(
        paddings=1,
        Bias=normal(outputs),
        ResidualData=normal(batch, outputs, height, width),
        fuse_activation="relu",
    )
    call = dict(fused, conv_algorithm=algorithm)
    assert f"our {algorithm} convolution" in str(phi.explain(phi.conv2d, x, w, **call))
    expected = exact(phi.conv2d, x, w, **fused)
    for weights in (w, phi.constant(w)):
        result = phi.conv2d(x, weights, **call)
        np.testing.assert_allclose(result, expected, rtol=0, atol=BOUNDS[algorithm])


@pytest.mark.parametrize(
    ("image", "weights", "attrs"),
    [
        ((2, 3, 40, 37), (70, 3, 7, 7), dict(strides=2, paddings=3)),
        ((1, 600, 5, 5), (150, 600, 1, 1), {}),
        ((2, 24, 31, 30), (40, 24, 1, 1), dict(strides=2)),
        ((1, 20, 19, 23), (24, 20, 3, 5), dict(paddings=[0, 2, 1, 0], dilations=[2, 1])),
        ((1, 4100, 3, 3), (2, 4100, 2, 2), dict(paddings=1)),
        ((1, 1400, 5, 4), (128, 1400, 3, 3), dict(strides=2, paddings=[2, 1], dilations=[2, 1])),
        ((2, 2100, 1, 9), (64, 2100, 1, 3), dict(paddings=[0, 1])),
        ((1, 400, 1, 30), (64, 400, 1, 14), dict(paddings=[0, 9], dilations=[1, 2])),
        ((2, 40, 83, 85), (40, 1, 3, 3), dict(groups=40, paddings=1, strides=2)),
        ((1, 32, 1, 700), (1, 32, 1, 7), dict(paddings=[0, 3])),
        ((2, 48, 13, 17), (3, 48, 3, 3), dict(paddings=2, dilations=2)),
        ((2, 40, 5, 7), (2, 40, 1, 1), {}),
        ((2, 75, 17, 21), (75, 1, 3, 3), dict(groups=75, paddings=1)),
        ((1, 48, 20, 23), (48, 1, 5, 5), dict(groups=48, paddings=2, strides=[1, 2])),
    ],
)
def test_direct_shapes(normal, threads, image, weights, attrs):
    x, w = normal(*image), normal(*weights) / np.float32(np.sqrt(np.prod(weights[1:])))
    attrs = dict(attrs, Bias=normal(len(w)), fuse_activation="hard_swish")
    result = phi.conv2d(x, w, conv_algorithm="direct", **attrs)
    np.testing.assert_allclose(result, exact(phi.conv2d, x, w, **attrs), rtol=0, atol=2e-5)


@pytest.mark.parametrize(("height", "width"), [(7, 7), (2, 3), (4, 9), (5, 1), (13, 14)])
def test_a_large_filter_on_few_tiles(normal, set_threads, height, width):
    x, w = normal(1, 512, height, width), normal(530, 512, 3, 3) / np.float32(68)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x[0], 1)[1:-1], (3, 3), (1, 2))
    residual = normal(1, 530, height, width)
    expected = np.tensordot(w.astype("d"), windows, ((1, 2, 3), (0, 3, 4))) + residual
    for count, weights in ((1, w), (3, phi.constant(w))):
        set_threads(count)
        call = dict(paddings=1, ResidualData=residual, conv_algorithm="winograd4")
        assert "directly" not in str(phi.explain(phi.conv2d, x, weights, **call))
        result = phi.conv2d(x, weights, **call)
        np.testing.assert_allclose(result, expected, rtol=0, atol=BOUNDS["winograd4"])


@pytest.mark.parametrize("spike", [1e7, 3e38, np.inf])
def test_a_large_filter_on_few_tiles_keeps_each_error_to_its_own_products(normal, spike):
    x, w = abs(normal(1, 512, 7, 7)), abs(normal(512, 512, 3, 3)) / np.float32(68)
    x[0, :, 4:, 4:], x[0, 5, 2, 1] = 0, spike
    result = phi.conv2d(x, phi.constant(w), paddings=1)
    np.testing.assert_allclose(result, exact(phi.conv2d, x, w, paddings=1), rtol=1e-3)


@pytest.mark.parametrize(
    ("taps", "attrs"),
    [
        (3, dict(paddings=1)),
        (5, dict(paddings=[2, 0], strides=2)),
        (3, dict(paddings=9, dilations=9)),
        (31, dict(paddings=15)),
        (9, dict(paddings=[8, 0])),
        (12, dict(paddings=[3, 4000])),
    ],
)
def test_threads_share_one_depthwise_row(normal, threads, taps, attrs):
    x, w = normal(1, 70, 2001), normal(70, 1, taps) / taps
    attrs = dict(attrs, groups=70)
    attrs["ResidualData"] = normal(*phi.conv1d(x, w, **attrs).shape)
    assert "our depthwise" in str(phi.explain(phi.conv1d, x, w, **attrs))
    expected = exact(phi.conv1d, x, w, **attrs)
    np.testing.assert_allclose(phi.conv1d(x, w, **attrs), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(
    ("outputs", "taps", "stride", "before", "after", "added"),
    [(32, 8, 4, 2, 2, 0), (5, 16, 8, 4, 4, 0), (1, 6, 2, 3, 0, 1), (70, 3, 3, 0, 1, 2)],
)
def test_a_transposed_row(normal, threads, batch, outputs, taps, stride, before, after, added):
    op = phi.conv2d_transpose
    x, w = normal(batch, 20, 1, 150), normal(20, outputs, 1, taps) / 6
    plain = dict(strides=[1, stride], paddings=[0, 0, before, after], output_padding=[0, added])
    fused = dict(plain, Bias=normal(outputs), fuse_activation="leaky_relu", fuse_alpha=0.1)
    with_residual = dict(fused, ResidualData=normal(*op(x, w, **plain).shape))
    for attrs, weights in ((plain, w), (fused, phi.constant(w)), (with_residual, w)):
        assert "sub-pixel" in str(phi.explain(op, x, weights, **attrs))
        expected = exact(op, x, w, **attrs)
        np.testing.assert_allclose(op(x, weights, **attrs), expected, rtol=0, atol=1e-5)
    for array in (x, w):
        array[0, 0, 0, -1] = np.inf
        np.testing.assert_allclose(op(x, w, **plain), exact(op, x, w, **plain), rtol=0, atol=1e-5)


@pytest.mark.parametrize(("channels", "width"), [(1, 20), (3, 20), (4, 1)])
def test_a_first_layer_on_a_channels_last_image(normal, threads, channels, width):
    x, w = normal(2, 19, width, channels).transpose(0, 3, 1, 2), normal(32, channels, 7, 7) / 12
    attrs = dict(strides=2, paddings=[3, 2, 4, 3])
    expected = exact(phi.conv2d, x, w, **attrs)
    np.testing.assert_allclose(phi.conv2d(x, w, **attrs), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("outputs", [1, 7, 8, 15, 16, 17, 24, 33, 48, 49, 64, 65, 100])
@pytest.mark.parametrize("algorithm", BOUNDS)
def test_every_width_of_the_last_panel(normal, algorithm, outputs):
    x = normal(2, 9, 11, 5).transpose(0, 3, 1, 2)
    w = normal(outputs, 5, 3, 3) / np.float32(45**0.5)
    fused = dict(paddings=1, Bias=normal(outputs), fuse_activation="gelu")
    result = phi.conv2d(x, w, conv_algorithm=algorithm, **fused)
    expected = exact(phi.conv2d, x, w, **fused)
    np.testing.assert_allclose(result, expected, rtol=0, atol=BOUNDS[algorithm])


@pytest.mark.parametrize("taps", [3, 5, 7])
@pytest.mark.parametrize("strides", [[1, 1], [2, 2], [2, 1], [1, 2]])
def test_depthwise_rows_of_every_length(normal, threads, taps, strides):
    half = taps // 2
    for width in range(taps + 4, 36):
        channels, height = (8, 13, 16, 41)[width % 4], 1 + width % 5
        paddings = [half, half, *[(half, half), (0, half), (half, 0)][width % 3]]
        x, w = normal(2, channels, height, width), normal(channels, 1, taps, taps) / taps
        attrs = dict(strides=strides, paddings=paddings, groups=channels, Bias=normal(channels))
        expected = exact(phi.conv2d, x, w, **attrs)
        np.testing.assert_allclose(phi.conv2d(x, w, **attrs), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "activation", ["gelu", "gelu_tanh", "sigmoid", "swish", "hard_sigmoid", "leaky_relu"]
)
@pytest.mark.parametrize("channels", [3, 32])
def test_fused_activations_over_their_whole_range(activation, channels):
    far = np.geomspace(9, 1e38, 500)
    x = np.concatenate([np.linspace(-9, 9, 9000), far, -far]).astype("f").reshape(1, 1, 100, 100)
    w = np.ones((channels, 1, 1, 1), "f")
    expected = exact(phi.conv2d, x, w, fuse_activation=activation)
    result = phi.conv2d(x, w, fuse_activation=activation)
    np.testing.assert_allclose(result, expected, rtol=3e-7, atol=3e-7)


@pytest.mark.parametrize(
    ("window", "attrs"),
    [
        ((3, 3), dict(paddings=1)),
        ((3, 3), dict(strides=2, padding_algorithm="SAME")),
        ((5, 5), dict(strides=[2, 1], paddings=2)),
        ((1, 2), dict(strides=3)),
        ((4, 4), dict(paddings=[6, 5, 0, 3])),
    ],
)
@pytest.mark.parametrize(("channels", "height", "width"), [(150, 23, 120), (5, 40, 3000)])
def test_two_layers_through_a_ring_of_rows(normal, threads, channels, height, width, window, attrs):
    first = normal(channels, 3, 1, 1) / 2, normal(channels)
    second = normal(channels, 1, *window) / 4, normal(channels)
    arrays = normal(2, 3, height, width), *first, *second
    op = phi.pointwise_depthwise_conv2d
    attrs = dict(attrs, pointwise_activation="relu6", activation="hard_swish")
    assert phi.explain(op, *arrays, **attrs).kernel.name == "simd"
    np.testing.assert_allclose(op(*arrays, **attrs), exact(op, *arrays, **attrs), rtol=0, atol=1e-5)


@pytest.mark.parametrize("algorithm", BOUNDS)
@pytest.mark.parametrize("paddings", [[1, 1], [0, 2, 1, 0]])
def test_the_gradients(normal, algorithm, paddings):
    x, w = normal(2, 24, 14, 15), normal(40, 24, 3, 3) / np.float32(19)
    dy = normal(*phi.conv2d(x, w, paddings=paddings).shape)
    expected = exact(phi.conv2d_grad, x, w, dy, paddings=paddings)
    grads = phi.conv2d_grad(x, w, dy, paddings=paddings, conv_algorithm=algorithm)
    np.testing.assert_allclose(grads[0], expected[0], rtol=0, atol=BOUNDS[algorithm])
    # Each of these is a sum of 420 products of about 1.
    np.testing.assert_allclose(grads[1], expected[1], rtol=0, atol=BOUNDS[algorithm] * 420**0.5)


@pytest.mark.parametrize("algorithm", ["winograd2", "winograd4"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
def test_an_odd_value_reaches_only_its_own_windows(algorithm, value):
    w = np.full((1, 1, 3, 3), 0.5, "f")
    for position in np.ndindex(6, 6):
        x = np.zeros((1, 1, 6, 6), "f")
        x[0, 0][position] = value
        result, expected = phi.conv2d(x, w, conv_algorithm=algorithm), exact(phi.conv2d, x, w)
        np.testing.assert_allclose(result, expected, rtol=0, atol=3e38 * BOUNDS[algorithm])


def test_the_default_depends_on_the_shape_and_on_whether_the_filter_is_kept():
    def chosen(side, channels, keep):
        w = np.zeros((channels, channels, 3, 3), "f")
        x = np.zeros((1, channels, side, side), "f")
        return str(phi.explain(phi.conv2d, x, keep(w), paddings=1))

    assert "winograd4" in chosen(28, 32, phi.constant)
    assert "winograd2" in chosen(7, 32, phi.constant)
    assert "winograd" not in chosen(7, 32, np.asarray) + chosen(28, 3, phi.constant)


@pytest.mark.parametrize("rows", [1, 7, 200])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_product_with_a_constant(normal, threads, rows, transposed):
    a, b = normal(2, rows, 70), normal(*((45, 70) if transposed else (70, 45)))
    expected = a.astype("d") @ (b.T if transposed else b)
    result = phi.matmul(a, phi.constant(b), transpose_y=transposed)
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-5 * 70**0.5)


SEARCH = """
    import warnings
    x, w = np.ones((1, 32, 24, 24), "f"), np.ones((32, 32, 3, 3), "f")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        print(phi.explain(phi.conv2d, x, w, exhaustive_search=True))
        assert np.allclose(phi.conv2d(x, w, exhaustive_search=True), 288)
    print(*(warning.message for warning in caught))
    """


def test_a_search_is_kept_for_this_cpu(tmp_path, run_python):
    def search():
        return run_python(SEARCH, PHI_KERNELS_CACHE_DIR=str(tmp_path))

    assert "damaged" not in search()
    cache = tmp_path / "tuning-1.txt"
    first, entry, last = cache.read_text().splitlines()
    cpu, problem, _ = entry.split()
    foreign = f"another_cpu {problem} winograd4"
    for winner, newline in (("direct", "\n"), ("winograd2", " \r\n")):
        cache.write_text(newline.join([first, foreign, f"{cpu} {problem} {winner}", last, ""]))
        assert f"our {winner} convolution" in search()
    cache.write_text(f"{first}\n{foreign}\n{last}\n")
    search()
    assert foreign in cache.read_text() and cpu in cache.read_text()


def test_a_cache_that_names_an_algorithm_of_an_earlier_release(tmp_path, run_python):
    def search():
        code = """
            x, w = np.ones((1, 64, 41, 41), "f"), np.ones((64, 64, 3, 3), "f")
            print(phi.explain(phi.conv2d, x, w, 2, exhaustive_search=True))
            """
        return run_python(code, PHI_KERNELS_CACHE_DIR=str(tmp_path))

    search()
    cache = tmp_path / "tuning-1.txt"
    first, entry, last = cache.read_text().splitlines()
    for winner in ["winograd2", "strassen"]:
        cache.write_text(f"{first}\n{entry.rsplit(maxsplit=1)[0]} {winner}\n{last}\n")
        assert "our direct" in search()


def test_a_gradient_whose_search_onednn_wins(tmp_path, run_python):
    code = """
        rng = np.random.default_rng(0)
        shapes = (1, 32, 24, 24), (32, 32, 3, 3), (1, 32, 22, 22)
        arrays = [rng.standard_normal(shape, "f") for shape in shapes]
        found = phi.conv2d_grad(*arrays, exhaustive_search=True)[0]
        np.testing.assert_allclose(found, phi.conv2d_grad(*arrays)[0], atol=2e-3)
        """
    run_python(code, PHI_KERNELS_CACHE_DIR=str(tmp_path))
    cache = tmp_path / "tuning-1.txt"
    first, entry, last = cache.read_text().splitlines()
    cache.write_text(f"{first}\n{entry.rsplit(maxsplit=1)[0]} onednn\n{last}\n")
    run_python(code, PHI_KERNELS_CACHE_DIR=str(tmp_path))


@pytest.mark.parametrize(
    "damage", [b"", b"\xff\0" * 99, b"phi-kernels tuning cache, version 1\ncut short"]
)
def test_a_damaged_cache_is_ignored_with_a_warning(tmp_path, run_python, damage):
    (tmp_path / "tuning-1.txt").write_bytes(damage)
    assert "is damaged" in run_python(SEARCH, PHI_KERNELS_CACHE_DIR=str(tmp_path))
    assert (tmp_path / "tuning-1.txt").read_text().endswith("\nend\n")


def test_a_cache_that_cannot_be_written_is_a_warning(tmp_path, run_python):
    (tmp_path / "file").touch()
    assert "cannot write" in run_python(SEARCH, PHI_KERNELS_CACHE_DIR=str(tmp_path / "file"))
