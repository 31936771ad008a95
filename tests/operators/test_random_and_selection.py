"""What conformance cannot see of the random operators, nonzero and masked_select."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import phi_kernels as phi
from phi_kernels.registry import Meta, infer_meta

ONES = np.ones((300, 400), np.float32)
DRAWS = {
    "uniform": lambda **seed: phi.uniform(ONES.shape, **seed),
    "gaussian": lambda **seed: phi.gaussian(ONES.shape, **seed),
    "dropout": lambda **seed: phi.dropout(ONES, **seed),
}
EACH_DRAW = pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)


@EACH_DRAW
def test_a_seed_gives_the_same_numbers_on_any_threads(draw, set_threads):
    set_threads(1)
    first = draw(seed=5)
    set_threads(3)
    assert_array_equal(draw(seed=5), first)
    assert not np.array_equal(draw(seed=6), first)
    assert not np.array_equal(draw(), draw())


def test_the_process_generator_repeats_its_draws(run_python):
    run_python("""
        def draws(seed):
            phi.seed(seed)
            x = np.ones(64)
            return [phi.uniform([64]), phi.uniform([64]), phi.gaussian([64]), phi.dropout(x)]
        first = np.array(draws(3))
        assert np.array_equal(first, draws(3)) and (first != np.array(draws(0))).any(1).all()
        assert (first[0] != first[1]).all()
    """)


def test_dropout_takes_its_seed_as_paddle_does():
    fixed = phi.dropout(ONES, seed=5)
    assert_array_equal(phi.dropout(ONES, [5], seed=6), fixed)
    assert_array_equal(phi.dropout(np.asfortranarray(ONES), seed=5), fixed)
    assert not np.array_equal(phi.dropout(ONES, seed=5, fix_seed=False), fixed)


def test_the_gradient_of_dropout_has_the_mask_that_was_drawn():
    out, pull_back = phi.vjp(lambda x: phi.dropout(x, p=0.2), ONES)
    assert_array_equal(pull_back(ONES)[0], out)
    assert set(np.unique(out)) == {0, 1.25}


@EACH_DRAW
def test_a_program_draws_anew(draw):
    program = phi.capture(lambda x: x + draw(), ONES)
    (first,), (second,) = (program.run({"x": ONES}).values() for _ in range(2))
    assert not np.array_equal(first, second)


def test_a_program_draws_anew_where_dropout_passes_its_seed_over():
    program = phi.capture(lambda x: x + phi.dropout(ONES, seed=5, fix_seed=False), ONES)
    (first,), (second,) = (program.run({"x": ONES}).values() for _ in range(2))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_uniform_stays_short_of_max(dtype):
    out = phi.uniform([100_000], dtype, 1000, 1004, seed=1).numpy().astype(float)
    assert out.min() == pytest.approx(1000, abs=1e-3) and out.max() < 1004


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phi.uniform([2], min=1, max=0), "min and max are 1 and 0"),
        (lambda: phi.uniform([2], "float16", max=1e6), "to 65504"),
        (lambda: phi.dropout(ONES, p=np.nan), "p is nan"),
        (lambda: phi.dropout(ONES, mode="up"), "mode is 'up'"),
        (lambda: phi.dropout(ONES, [2**40]), "int32 can hold"),
        (lambda: phi.masked_select(ONES, ONES), "mask is float32; expected bool"),
        (lambda: phi.masked_select(ONES, [True] * 3), "do not broadcast"),
        (lambda: phi.masked_select_grad([1.0], [True], [1.0, 2.0]), "out_grad has 2 elements"),
    ],
)
def test_a_wrong_call_is_refused(call, message):
    with pytest.raises(phi.Error, match=message):
        call()


def test_infer_meta_shows_the_sizes_that_depend_on_data():
    x = Meta((4, 5), "float32")
    assert infer_meta("nonzero", x) == [Meta((-1, 2), "int64")]
    assert infer_meta("masked_select", x, Meta((5,), "bool")) == [Meta((-1,), "float32")]


def test_selection_keeps_its_order_on_any_threads(normal, set_threads):
    set_threads(3)
    x = normal(7, 90, 501)
    mask = (x > 0.5).view(np.uint8) * 200  # Any byte but 0 is true.
    assert_array_equal(phi.nonzero(mask.view(bool)), np.argwhere(mask))
    assert_array_equal(phi.masked_select(x, mask.view(bool)), x[x > 0.5])


def test_a_python_kernel_may_choose_the_size(run_python):
    run_python("""
        phi.register_kernel("nonzero", dtypes=["float32"])(lambda x: np.argwhere(x < 0))
        assert phi.nonzero(np.array([1, -1, -2], "f")).tolist() == [[1], [2]]
    """)
