import builtins
import gc
import inspect
import pickle

import numpy as np
import pytest

import phi_kernels as phi

X = np.ones((1, 2, 10, 10), np.float32)


def test_onednn_is_the_default_and_explain_names_its_implementation():
    explanation = phi.explain(phi.conv2d, X, np.ones((4, 1, 3, 3), np.float32), groups=2)
    assert (explanation.backend, explanation.fallback) == ("onednn", False)
    assert "oneDNN convolution" in str(explanation) and "fallback" not in str(explanation)


@pytest.mark.parametrize(
    ("scope", "use_onednn", "chosen", "reason"),
    [
        ("cpu", None, "cpu", "the backend scope"),
        ("cpu", True, "onednn", "use_onednn=True"),
        ("onednn", False, "cpu", "use_onednn=False"),
    ],
)
def test_use_onednn_outranks_the_scope(scope, use_onednn, chosen, reason):
    with phi.backend(scope, fallback=False):
        explanation = phi.explain("softmax", X, use_onednn=use_onednn)
    assert (explanation.backend, explanation.reason, explanation.fallback) == (
        chosen,
        reason,
        False,
    )


@pytest.mark.parametrize(
    ("op", "x", "attrs", "why"),
    [
        (phi.pool3d, X[None], dict(kernel_size=3, adaptive=True), "unequal sizes"),
        (phi.pool2d, X, dict(kernel_size=2, paddings=2), "nothing but padding"),
        (phi.cast, X.astype(np.int32), dict(dtype="float16"), "int32"),
        (phi.softmax, X.astype(np.float64), {}, "float64"),
    ],
)
def test_a_fallback_is_explained_and_can_be_forbidden(op, x, attrs, why):
    explanation = phi.explain(op, x, **attrs)
    assert (explanation.backend, explanation.fallback) == ("cpu", True)
    assert why in explanation.rejected[-1] and "fallback from onednn to cpu" in str(explanation)
    with (
        phi.backend("onednn", fallback=False),
        pytest.raises(phi.Error, match=f"{why}.*fallback=False"),
    ):
        op(x, **attrs)


def test_every_kernel_has_its_counterpart_on_cpu():
    for op in phi.operators():
        kernels = phi.kernels(op)
        on_cpu = {kernel.dtype for kernel in kernels if kernel.backend == "cpu"}
        assert on_cpu and {kernel.dtype for kernel in kernels} == on_cpu, op
        assert (op in phi.__all__) != hasattr(builtins, op)
    assert "Bias" in phi.kernels(phi.conv2d)[0].honours


def test_activations_stay_in_layout_and_constants_are_packed_once(normal):
    w, v = phi.constant(normal(16, 16, 3, 3)), phi.constant(np.ones(16, np.float32))
    classes = phi.constant(normal(10, 16))

    def network(x):
        y = phi.relu(phi.batch_norm(phi.conv2d(x, w, paddings=1), v, v, v, v, is_test=True).out)
        y = phi.conv2d(y + x, w, paddings=1, ResidualData=y)
        y = phi.pool2d(phi.softmax(phi.pool2d(y, 2), 1), pooling_type="avg", global_pooling=True)
        return phi.matmul(phi.reshape(y, [0, -1]), classes, transpose_y=True)

    x = phi.conv2d(normal(2, 3, 8, 8), normal(16, 3, 1, 1))
    first, second = (
        [t for e in phi.explain_all(network, x) for t in e.transforms] for _ in range(2)
    )
    assert len(first) >= 2 and all("kept with the constant" in line for line in first)
    assert second == []


def test_views_of_one_constant_do_not_share_a_packed_form(normal):
    values, x = normal(12, 12), normal(3, 12)
    w = phi.constant(values)
    np.testing.assert_allclose(phi.matmul(x, w), x @ values, atol=1e-5)
    np.testing.assert_allclose(phi.matmul(x, w, transpose_y=True), x @ values.T, atol=1e-5)
    halved = phi.matmul(x[:, :6], phi.reshape(w, [6, 24]))
    np.testing.assert_allclose(halved, x[:, :6] @ values.reshape(6, 24), atol=1e-5)


def test_the_primitive_cache_is_bounded_and_can_be_cleared():
    gc.collect()
    capacity = phi.cache_info().capacity
    phi.clear_cache()
    phi.set_cache_capacity(4)
    try:
        for width in [*range(1, 20), 19]:
            phi.pool3d(np.ones((20_000, 1, 1, 1, width), np.float32), 1)
        info = phi.cache_info()
        assert (info.entries, info.hits, info.misses) == (4, 1, 19)
    finally:
        phi.set_cache_capacity(capacity)
    phi.clear_cache()
    assert phi.cache_info().entries == phi.cache_info().pooled_bytes == 0


def test_a_constant_takes_its_packed_forms_with_it(normal):
    gc.collect()  # Or earlier tests' tensors could be freed in between.
    before = phi.cache_info().live_bytes
    w = phi.constant(normal(32, 32, 3, 3))
    phi.conv2d(normal(1, 32, 5, 5), w)
    assert phi.cache_info().live_bytes >= before + 2 * w.size * 4
    del w
    assert phi.cache_info().live_bytes == before


def test_signatures_have_paddles_names_and_keyword_only_extras():
    parameters = inspect.signature(phi.conv2d).parameters
    positional = [name for name, p in parameters.items() if p.kind is not p.KEYWORD_ONLY]
    assert (
        " ".join(positional)
        == "input filter strides paddings padding_algorithm dilations groups data_format"
    )
    assert parameters["strides"].default == [1, 1]
    assert parameters["Bias"].kind is inspect.Parameter.KEYWORD_ONLY
    assert "fuse_relu=True means 'relu'" in " ".join(phi.conv2d.__doc__.split())


def test_defaults_and_lone_ints():
    assert phi.pool2d(X, 5).shape == phi.pool2d(X, (5, 5), None).shape == (1, 2, 2, 2)
    assert phi.pool2d(X, np.array([2, 5]), np.int64(1)).shape == (1, 2, 9, 6)
    assert phi.reshape(X, -1).shape == (200,)


def test_an_optional_input_may_be_left_out_before_a_required_one():
    grads = phi.batch_norm_grad(X, saved_mean=[1, 1], saved_variance=[1, 1], out_grad=X)
    assert grads.bias_grad.tolist() == [100, 100]


def test_functions_and_results_can_be_pickled():
    grads = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(phi.add_grad))(X, X, X)))
    np.testing.assert_array_equal(grads.y_grad, X)
