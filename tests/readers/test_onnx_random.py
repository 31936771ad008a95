"""The random operators cannot match another runtime's numbers, so their laws are tested."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import phi_kernels as phi
from phi_kernels import onnx_backend

COUNT = 20_000
ZEROS = np.zeros((2, COUNT // 2), np.float32)
CHANCES = np.array([[0.1, 0, 0.6, 0.3], [0, 0, 0, 1]], np.float32)
with np.errstate(divide="ignore"):
    LOGITS = np.log(CHANCES) + 50
NODES = [
    ("RandomNormal", [], {"shape": [COUNT]}),
    ("RandomUniform", [], {"shape": [COUNT]}),
    ("RandomNormalLike", [ZEROS], {}),
    ("RandomUniformLike", [ZEROS], {}),
    ("Bernoulli", [ZEROS + 0.5], {}),
    ("Multinomial", [LOGITS], {"sample_size": 100}),
    ("Dropout", [ZEROS + 1, np.array(0.5, np.float32), np.array(True)], {}),
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), NODES)
def test_a_seed_repeats_and_no_seed_is_never_folded(onnx_model, op, inputs, attributes):
    stored = {f"in{index}": array for index, array in enumerate(inputs)}

    def runs(seed):
        given = {} if seed is None else {"seed": seed if op == "Dropout" else float(seed)}
        nodes = [helper.make_node(op, list(stored), [name], **attributes, **given) for name in "ab"]
        model = onnx_backend.prepare(onnx_model(nodes, {}, stored, ["a", "b"], opset=18))
        return {result.tobytes() for _ in range(3) for result in model.run({})}

    assert len(runs(None)) == 6
    assert len(runs(0)) == 1 and runs(0) == runs(0) != runs(1)


def test_normal_and_uniform(one_node):
    y = one_node("RandomNormalLike", ZEROS, mean=3.0, scale=2.0, seed=1.0, dtype=TensorProto.DOUBLE)
    assert y.dtype == np.float64 and y.shape == ZEROS.shape
    assert abs(y.mean() - 3) < 0.06 and abs(y.std() - 2) < 0.05
    y = one_node("RandomUniformLike", ZEROS.astype(np.float16), low=-1.0, high=3.0, seed=1.0)
    assert y.dtype == np.float16 and -1 <= y.min() < -0.99 and 2.99 < y.max() < 3
    assert abs(y.astype(float).mean() - 1) < 0.04


def test_bernoulli_and_multinomial(one_node):
    y = one_node("Bernoulli", CHANCES[..., None].repeat(COUNT, 2), seed=1.0)
    np.testing.assert_allclose(y.mean(2), CHANCES, rtol=0.08)
    y = one_node("Multinomial", LOGITS, sample_size=COUNT, seed=1.0)
    assert y.dtype == np.int32
    np.testing.assert_allclose([np.bincount(row) / COUNT for row in y], CHANCES, rtol=0.08)


def test_dropout_in_training(normal):
    node, x = helper.make_node("Dropout", ["x", "p", "on"], ["y", "mask"], seed=1), normal(COUNT)
    y, mask = onnx_backend.run_node(node, [x, np.float32(0.75), np.True_])
    assert mask.dtype == bool and abs(mask.mean() - 0.25) < 0.015
    assert np.array_equal(y, np.where(mask, 4 * x, 0))
    with pytest.raises(phi.ArgumentValueError, match=r"the ratio is 1\.0"):
        onnx_backend.run_node(node, [x, np.float32(1), np.True_])
