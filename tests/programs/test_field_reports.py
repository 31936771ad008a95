"""What has gone wrong for users of other libraries' models and predictors."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper

import phi_kernels as phi
from phi_kernels import onnx_backend


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_an_onnx_pool_drops_a_ceil_mode_window_that_holds_only_padding(backend, pool):
    attributes = dict(kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
    node = helper.make_node(pool, ["x"], ["y"], **attributes)
    assert_array_equal(*onnx_backend.run_node(node, [ones(1, 1, 5, 5)]), ones(1, 1, 3, 3))


def test_an_onnx_conv_with_same_upper_keeps_its_dilation(backend):
    node = helper.make_node("Conv", ["x", "w"], ["y"], auto_pad="SAME_UPPER", dilations=[2, 2])
    (y,) = onnx_backend.run_node(node, [ones(1, 1, 7, 7), ones(1, 1, 3, 3)])
    v = [2, 2, 3, 3, 3, 2, 2]
    assert_array_equal(y[0, 0], np.outer(v, v))


def test_one_program_on_twenty_threads_that_each_end(small_network, normal):
    network, program = small_network
    x, results = normal(1, 3, 40, 40), []
    for _ in range(20):
        thread = threading.Thread(target=lambda: results.append(program.run({"x": x})["logits"]))
        thread.start()
        thread.join()
    assert_allclose(results[0], network(x)["logits"], atol=1e-4)
    assert_array_equal(results, [results[0]] * 20)


def test_eight_threads_in_one_plan_each_get_their_own_result(small_network, normal):
    network, program = small_network
    images = [normal(1, 3, 40, 40) * scale for scale in range(1, 9)]
    together = threading.Barrier(len(images))

    def run_often(image):
        together.wait()
        return [program.run({"x": image})["logits"] for _ in range(20)]

    with ThreadPoolExecutor(len(images)) as pool:
        for image, results in zip(images, pool.map(run_often, images), strict=True):
            assert_allclose(results, [network(image)["logits"]] * 20, rtol=1e-4, atol=1e-3)


def test_a_kernel_that_changes_the_dtype_feeds_the_next(backend, normal):
    def network(x):
        largest = phi.gather(x, phi.argmax(x, axis=0))
        chosen = phi.where(phi.less_than(largest, 0.5), largest, x)
        return {"chosen": phi.exp(phi.cast(chosen, "float64")), "signs": phi.less_than(x, 0.0)}

    x = normal(6, 6)
    program = phi.capture(network, x)
    inferred = {spec.name: spec.dtype for spec in program.outputs}
    assert inferred == {"chosen": np.float64, "signs": np.bool_}
    for _ in range(3):  # The first run dispatches, and the later ones use the arena.
        for name, result in program.run({"x": x}).items():
            assert result.dtype == inferred[name]
            assert_array_equal(result, network(x)[name], strict=True)
