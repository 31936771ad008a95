"""What the entries say of their operators is true of the kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import phi_kernels as phi
from phi_codegen.spec import load_specs
from phi_kernels import registry


def test_cpu_has_kernels_for_the_dtypes_of_each_entry():
    stated = {op.name: set(op.dtypes) for op in load_specs().operators if op.dtypes}
    registered = {
        op: {kernel.dtype for kernel in registry.kernels(op) if kernel.backend == "cpu"}
        for op in stated
    }
    assert {op: registered[op] for op in stated if registered[op] != stated[op]} == {}


@pytest.mark.parametrize("name", registry.activations())
def test_an_activation_fuses_as_its_operator_computes(backend, normal, name):
    activation = registry.activations()[name]
    x, w, bias = abs(normal(2, 5, 4, 7)), abs(normal(19, 5, 1, 1)), 4 * normal(19)
    bias = abs(bias) if name == "sqrt" else bias
    attributes = dict(zip(activation.attributes, (0.25, 2.0), strict=False), **activation.fixed)

    for op in activation.ops:

        def layer(x, function=getattr(phi, op)):  # noqa: B008
            return function(phi.conv2d(x, w, Bias=bias), **attributes)

        program = phi.capture(layer, x)
        feeds = {program.inputs[0].name: x}
        assert [step.op for step in program.explain(feeds).steps] == ["conv2d"]
        (fused,) = program.run(feeds).values()
        assert_allclose(fused, np.asarray(layer(x)), rtol=1e-5, atol=1e-6)
