"""Autograd on the calls that conformance draws, against float64 finite differences."""

import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels.autograd.specs import rule_for, tables
from phi_kernels.autograd.trees import leaves_of, map_tree
from phi_kernels.conformance.cases import make_case, quietly
from phi_kernels.conformance.catalog import references_for
from phi_kernels.registry import schema

CASES = 4
STEP = 1e-6
PRECISION_EXTRAS = {"onednn_data_type", "force_fp32_output", "Scale_in", "Scale_out"}


def has_gradient(op):
    return bool(schema(op).backward) or op in tables.FORMULAS or op in tables.GRADIENTS


FIRST = [op for op in phi.operators() if not schema(op).is_gradient and has_gradient(op)]
FIRST.remove("cast")  # Differences do not survive the rounding.
SECOND = [op for op in FIRST if not schema(op).backward or has_gradient(schema(op).backward)]


def is_float64(value):
    return any(getattr(leaf, "dtype", None) == np.float64 for leaf in leaves_of(value))


def problems(op):
    """Yields functions from a dict of inputs to a list of tensors, each with such a dict."""
    rule = rule_for(op)
    constant = references_for(op, "float64")[0].no_gradient
    outputs = [output.name for output in rule.forward.outputs if not output.intermediate]
    for number in range(50):
        call = make_case(op, 0, number, "float64").arguments
        inputs = {
            name: value
            for name, value in call.items()
            if is_float64(value)
            and name not in constant
            and (not rule.backward or name in (*rule.targets, "Bias", "ResidualData"))
        }
        values = leaves_of(inputs)
        if PRECISION_EXTRAS & call.keys() or not all(
            x.size and (abs(x) < 50).all() for x in values
        ):
            continue

        def function(inputs, call=call):
            results = getattr(phi, op)(**{**call, **inputs})
            named = zip(outputs, results if len(outputs) > 1 else [results], strict=True)
            return leaves_of(
                [x for n, x in named if not rule.backward or f"{n}_grad" in rule.reads]
            )

        yield function, inputs


def dot(a, b):
    pairs = zip(leaves_of(a), leaves_of(b), strict=True)
    return sum(np.sum(np.asarray(x) * np.asarray(y)) for x, y in pairs)


def agrees_with_differences(function, inputs, rng):
    """False if the function is not finite and smooth there, so that differences say nothing."""

    def like(x):
        return rng.standard_normal(x.shape)

    # Drawn values favour ties and kinks.
    inputs = map_tree(
        lambda x: np.asarray(x * (1 - 0.01 * rng.random(x.shape)) + 1e-3 * rng.random(x.shape)),
        inputs,
    )
    direction, plain = map_tree(like, inputs), function(inputs)
    weights = map_tree(like, plain)

    def moved(step):
        steps = iter(leaves_of(direction))
        return dot(
            function(map_tree(lambda x: np.asarray(x + step * next(steps)), inputs)), weights
        )

    middle = dot(plain, weights)
    ahead, behind = (moved(STEP) - middle) / STEP, (middle - moved(-STEP)) / STEP
    if not (abs(middle) < 1e4 and abs(ahead - behind) < 1e-3 * (1 + abs(ahead))):
        return False
    value, pull_back = phi.vjp(function, inputs)
    for recorded, expected in zip(leaves_of(value), leaves_of(plain), strict=True):
        np.testing.assert_allclose(recorded, expected, rtol=1e-9, atol=1e-9, strict=True)
    (gradient,) = pull_back(weights)
    assert dot(gradient, direction) == pytest.approx((ahead + behind) / 2, rel=1e-5, abs=1e-5)
    return True


def check(op, derive):
    rng, checked = np.random.default_rng(0), 0
    with quietly():
        for function, inputs in problems(op):
            checked += agrees_with_differences(*derive(function, inputs, rng), rng)
            if checked == CASES:
                return
    pytest.fail(f"only {checked} cases were smooth")


@pytest.mark.parametrize("op", FIRST)
def test_first_order(op):
    check(op, lambda function, inputs, _: (function, inputs))


@pytest.mark.parametrize("op", SECOND)
def test_second_order(op):
    def derive(function, inputs, rng):
        cotangent = map_tree(lambda x: rng.standard_normal(x.shape), function(inputs))
        return lambda both: phi.vjp(function, both[0])[1](both[1]), (inputs, cotangent)

    check(op, derive)


def test_convolutions_pools_products_and_activations_have_a_second_order():
    wanted = """conv1d conv2d conv3d depthwise_conv2d conv2d_transpose pool2d pool3d matmul softmax
    log_softmax abs celu clip elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu
    logsigmoid mish prelu relu relu6 selu sigmoid silu softplus softshrink softsign swish tanh
    tanh_shrink thresholded_relu"""
    assert set(wanted.split()) <= set(SECOND)
