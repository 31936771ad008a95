import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import phi_kernels as phi

RNG = np.random.default_rng(0)
X, W, B = (RNG.standard_normal(s, np.float32) for s in ((2, 3, 6, 6), (4, 3, 3, 3), 4))


def product_dtype():
    return phi.matmul(B, B).dtype.name


@pytest.mark.parametrize("low", ["bfloat16", "float16"])
def test_each_list_gives_its_dtype(low):
    with phi.autocast(low):
        y = phi.conv2d(X, W, Bias=B)
        stays_low = [y, phi.relu(y), y * 2, phi.pool2d(y, 2), phi.group_norm(y, B, B)]
        wide = phi.cast(y, "float32")
        widened = [phi.softmax(y), phi.mean(y), y + wide, phi.concat([y, wide])]
        widened.append(phi.batch_norm(y, B, B * B, B, B).out)
    assert {t.dtype.name for t in stays_low} == {low}
    assert {t.dtype.name for t in widened} == {"float32"}
    by_hand = phi.conv2d(phi.cast(X, low), phi.cast(W, low), Bias=phi.cast(B, low))
    assert y.tolist() == by_hand.tolist()


def test_float64_and_quantized_calls_are_left_alone():
    image = phi.quantize(X, scale=10)
    expected = phi.conv2d(image, W, Bias=B, Scale_weights=[30], force_fp32_output=True)
    with phi.autocast():
        assert phi.matmul(np.ones(2), np.ones(2)).dtype == np.float64
        found = phi.conv2d(image, W, Bias=B, Scale_weights=[30], force_fp32_output=True)
    assert found.tolist() == expected.tolist()


def test_the_scope_nests_ends_and_reaches_no_other_thread_or_task():
    async def in_a_task():
        return product_dtype()

    with phi.autocast():
        with phi.autocast(enabled=False):
            assert product_dtype() == "float32"
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(product_dtype).result() == "float32"
        assert asyncio.run(in_a_task()) == "float32"
        assert product_dtype() == "bfloat16"
    assert product_dtype() == "float32"


def test_parameters_get_float32_gradients():
    def loss(w, b):
        return phi.mean(phi.square(phi.conv2d(X, w, Bias=b, fuse_activation="tanh")))

    gradient = phi.grad(loss, (0, 1))
    with phi.autocast():
        rounded = gradient(W, B)
    for found, exact in zip(map(np.asarray, rounded), map(np.asarray, gradient(W, B)), strict=True):
        assert found.dtype == np.float32
        assert 0 < abs(found - exact).max() < 0.1 * abs(exact).max()


def test_only_16_bit_floats_are_taken():
    with pytest.raises(phi.ArgumentValueError, match="expected bfloat16 or float16"):
        phi.autocast("int8")
