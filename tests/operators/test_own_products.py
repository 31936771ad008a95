"""Each element of a convolution or its gradients is within 1e-3 of its own products' magnitudes."""

import numpy as np
import pytest

import phi_kernels as phi

ALGORITHMS = ["auto", "winograd4", "winograd2"]


def in_float64(op, *arrays, **attrs):
    with phi.backend("cpu"):
        return as_list(op(*(array.astype("d") for array in arrays), **attrs))


def as_list(results):
    return [np.asarray(each) for each in (results if isinstance(results, tuple) else [results])]


def assert_local(op, *arrays, extras=None, share=1e-3, **attrs):
    found = as_list(op(*arrays, **attrs, **(extras or {})))
    sizes = in_float64(op, *map(np.abs, arrays), **attrs)
    for got, want, size in zip(found, in_float64(op, *arrays, **attrs), sizes, strict=True):
        excess = np.abs(got - want) - share * size
        assert excess.max() <= 0, np.unravel_index(excess.argmax(), excess.shape)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("weight", [1, 1 / 9])
def test_a_mask_under_a_box_filter(algorithm, weight):
    x, w = np.zeros((1, 16, 32, 32), "f"), np.full((16, 16, 3, 3), weight, "f")
    x[..., 9:13, 14:18] = 1
    y = phi.conv2d(x, w, paddings=1, conv_algorithm=algorithm).numpy()
    assert (y > 0).sum() == np.count_nonzero(y) == 576
    assert weight != 1 or np.array_equal(y, in_float64(phi.conv2d, x, w, paddings=1)[0])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("value", [1e6, 9.97e36])
def test_a_spike_moves_only_the_outputs_that_read_it(normal, algorithm, value):
    x, w = normal(1, 16, 32, 32), normal(16, 16, 3, 3) / np.float32(12)
    before = phi.conv2d(x, w, paddings=1, conv_algorithm=algorithm).numpy()
    x[..., 9, 9] = value
    moved = np.abs(phi.conv2d(x, w, paddings=1, conv_algorithm=algorithm).numpy() - before)
    moved[..., 8:11, 8:11] = 0
    assert moved.max() < 1e-4


def test_a_huge_filter_leaves_the_other_channels(normal):
    x, w = normal(1, 256, 32, 32), normal(256, 256, 1, 1)
    before = phi.conv2d(x, w).numpy()
    w[5] *= 1e6
    np.testing.assert_array_equal(np.delete(phi.conv2d(x, w), 5, 1), np.delete(before, 5, 1))


@pytest.mark.parametrize(("window", "stride"), [(1, 1), (3, 1), (3, 2)])
def test_the_weights_of_dead_channels_stay_under_adam(normal, window, stride):
    x, start = normal(4, 256, 16, 16), normal(256, 256, window, window) / np.float32(16)
    x[:, :64] = 0

    def loss(w):
        y = phi.conv2d(x, w, strides=stride, paddings=window // 2)
        return phi.mean(y * y)

    w, mean, square = start, 0, 0
    for step in range(1, 21):
        gradient = phi.grad(loss)(w).numpy()
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        w = w - 1e-3 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    np.testing.assert_array_equal(w[:, :64], start[:, :64])
    assert np.all(w[:, 64:] != start[:, 64:])


def uneven(rng, shape):
    """Of one sign or both, and repeated, masked, scaled or spiked along any of its axes."""

    def part():
        return [size if rng.random() < 0.6 else 1 for size in shape]

    draw = [rng.standard_normal, rng.random, lambda size: np.full(size, 0.3)][rng.integers(3)]
    values = draw(part() if rng.random() < 0.4 else shape) * np.ones(shape)
    for kind in rng.integers(4, size=rng.integers(3)):
        if kind == 0:
            values *= rng.random(part()) < rng.choice([0.05, 0.5, 0.9])
        elif kind == 1:
            values *= 10 ** (rng.uniform(-1, 1, part()) * rng.choice([1, 2, 3]))
        elif kind == 2:
            values *= np.where(rng.random(part()) < 0.03, 10 ** rng.uniform(1, 5), 1)
        else:
            period = rng.choice([2, 3, 4, 8])
            pattern = 10 ** rng.uniform(-4, 0, (period, period)) * (rng.random() < 0.9)
            values *= np.tile(pattern, shape[2:])[: shape[2], : shape[3]]
    return (values * rng.choice([1, 1, 1, 1e-8, 1e5])).astype("f")


@pytest.mark.parametrize("seed", range(150))
def test_uneven_data(set_threads, seed):
    rng = np.random.default_rng(seed)
    set_threads(1 + seed % 3)
    channels, outputs = rng.choice([3, 16, 20, 64, 130]), rng.choice([5, 16, 21, 70])
    sides, paddings = rng.integers(3, 15 if channels > 20 else 40, 2), int(rng.integers(3))
    x, w = uneven(rng, (2, channels, *sides)), uneven(rng, (outputs, channels, 3, 3))
    dy = uneven(rng, (2, outputs, *(sides + 2 * paddings - 2)))
    extras = dict(conv_algorithm=ALGORITHMS[seed // 3 % 3])
    assert_local(phi.conv2d, x, w, paddings=paddings, extras=extras)
    assert_local(phi.conv2d_grad, x, w, dy, paddings=paddings, extras=extras)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("channels", [16, 512])
@pytest.mark.parametrize("spiked", [slice(1), slice(None)])
def test_spikes_of_every_size_among_equal_terms(algorithm, channels, spiked):
    """Equal terms all round one way, which gives the largest errors."""
    x, w = np.full((24, channels, 8, 8), 0.7, "f"), np.full((16, channels, 3, 3), 1 / 9, "f")
    x[:, spiked, 2, 3] = np.geomspace(3, 1e8, len(x))[:, None]
    assert_local(phi.conv2d, x, w, paddings=1, extras=dict(conv_algorithm=algorithm))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_spikes_whose_partial_sums_cancel(algorithm):
    rng = np.random.default_rng(1)
    x, w = np.full((60, 512, 8, 8), 0.7, "f"), rng.random((16, 1, 3, 3), "f").repeat(512, 1)
    w[:, 256:] *= -1
    x[:, 256:] = 0
    x[:, :, 2, 3] = np.geomspace(10, 1e5, len(x))[:, None]
    assert_local(phi.conv2d, x, w, paddings=1, extras=dict(conv_algorithm=algorithm))


@pytest.mark.parametrize(("image", "weight"), [(1e-25, 1e10), (1e10, 1e-25), (1e25, 1e-20)])
def test_values_whose_squares_leave_the_range(normal, image, weight):
    x, w, dy = normal(2, 16, 12, 12), normal(16, 16, 3, 3), normal(2, 16, 10, 10)
    x[..., 5, 5] *= 1e6
    x[..., 8:, :] = 0
    x, w, extras = x * np.float32(image), w * np.float32(weight), dict(conv_algorithm="winograd4")
    assert_local(phi.conv2d, x, w, extras=extras)
    assert_local(phi.conv2d_grad, x, w, dy, extras=extras)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_whole_numbers_give_exact_sums(normal, algorithm):
    shapes = (2, 64, 20, 20), (64, 64, 3, 3), (2, 64, 18, 18)
    x, w, dy = (np.round(9 * normal(*shape)) for shape in shapes)
    extras = dict(conv_algorithm=algorithm)
    assert_local(phi.conv2d, x, w, extras=extras, share=0)
    assert_local(phi.conv2d_grad, x, w, dy, extras=extras, share=0)


def test_ordinary_data_stays_with_winograd(normal):
    x, w, dy = normal(2, 64, 28, 28), normal(64, 64, 3, 3), normal(2, 64, 28, 28)
    x, dy, w[3] = np.maximum(x, 0), np.maximum(dy, 0), 0
    x[:, 7], x[..., 11:, 13:] = 0, 0
    forward = phi.explain(phi.conv2d, x, w, paddings=1)
    if forward.kernel.name != "simd":
        pytest.skip("this CPU lacks AVX2")
    notes = [*forward.notes, *phi.explain(phi.conv2d_grad, x, w, dy, paddings=1).notes]
    assert sum("winograd4" in note for note in notes) == 3
    assert not any("direct" in note for note in notes)


def test_tiles_that_are_done_again_keep_the_epilogue(normal):
    x, w = normal(2, 16, 14, 14), normal(24, 16, 3, 3)
    x[1, :, 9, 9] = np.inf
    fused = dict(Bias=normal(24), ResidualData=normal(2, 24, 14, 14), fuse_activation="tanh")
    results = [
        phi.conv2d(x, w, paddings=1, conv_algorithm=algorithm, **fused)
        for algorithm in ("winograd4", "direct")
    ]
    np.testing.assert_allclose(*results, rtol=0, atol=1e-3)


LONG_SUMS = [
    ("conv2d", (1, 1, 1500, 1500), (1, 1, 3, 3), dict(paddings=1)),
    ("conv2d", (3, 8, 400, 400), (8, 1, 3, 3), dict(groups=8, strides=[1, 2], paddings=[5, 0])),
    ("conv2d", (1, 2, 400, 401), (2, 1, 399, 400), dict(groups=2, paddings=[1, 0])),
    ("conv2d", (1, 300000, 1, 2), (2, 300000, 1, 1), {}),
    ("conv2d", (1, 2, 1, 2), (300000, 2, 1, 1), {}),
    ("conv2d", (1, 16, 750, 750), (16, 16, 1, 1), {}),
    ("conv1d", (1, 1, 2000000), (2, 1, 2), dict(dilations=3)),
    ("conv1d", (1, 1, 5), (1, 1, 400001), dict(paddings=200000)),
    ("conv1d", (1, 9001, 4), (3, 9001, 3), {}),
    ("conv1d", (1, 3, 4), (9001, 3, 3), {}),
    ("conv1d", (1, 4, 20002), (4, 2, 20000), dict(groups=2, strides=2)),
    ("conv3d", (1, 1, 1, 900, 900), (1, 1, 1, 2, 2), {}),
]


@pytest.mark.parametrize("varies", [False, True])
@pytest.mark.parametrize(("name", "image", "weights", "attrs"), LONG_SUMS)
def test_long_sums(normal, name, image, weights, attrs, varies):
    """Equal terms show a sum's rounding, and varied ones where it was cut."""
    op, make = getattr(phi, name), normal if varies else lambda *shape: np.full(shape, 0.3, "f")
    x, w = make(*image), make(*weights)
    share = 1e-5 if varies else 1e-3
    assert_local(op, x, w, share=share, **attrs)
    dy = make(*op(x, w, **attrs).shape)
    assert_local(getattr(phi, f"{name}_grad"), x, w, dy, share=share, **attrs)
