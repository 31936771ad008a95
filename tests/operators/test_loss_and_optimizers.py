"""What the conformance cases do not reach."""

import ml_dtypes
import numpy as np
import pytest

import phi_kernels as phi


def test_the_loss_survives_a_softmax_that_underflows(backend):
    scores = np.array([[0, -500, -np.inf]] * 3, np.float32)
    loss = phi.cross_entropy_with_softmax(scores, [0, 1, 2]).loss
    assert loss.tolist() == [[0], [500], [np.inf]]
    soft = phi.cross_entropy_with_softmax(scores[0], [0.5, 0.5, 0], soft_label=True).loss
    assert soft.tolist() == [250]


@pytest.mark.parametrize(
    "label, message",
    [
        ([0, 3], "label holds 3; expected 0 to 2"),
        ([-1, 0], "label holds -1"),
        ([0, 1, 2], r"expected \[2, 1\] or \[2\]"),
        ([0.0, 1.0], "expected integers, or floats with soft_label"),
    ],
)
def test_a_wrong_label_is_refused(backend, normal, label, message):
    with pytest.raises(phi.Error, match=message):
        phi.cross_entropy_with_softmax(normal(2, 3), label)
    with pytest.raises(phi.Error, match=message):
        phi.cross_entropy_with_softmax_grad(label, normal(2, 3), normal(2, 1))


@pytest.mark.parametrize(
    "power, message",
    [(1.0, "beta2_pow holds 1"), (np.array(0.999, ml_dtypes.bfloat16), "expected float32")],
)
def test_adam_refuses_a_power_that_would_stop_it(normal, power, message):
    x = normal(3)
    with pytest.raises(phi.Error, match=message):
        phi.adam(x, x, 0.1, x, x * x, 0.9, power)


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["momentum", "adam"])
def test_ten_steps_follow_pytorch(backend, normal, name):
    torch = pytest.importorskip("torch")
    param = normal(40, 9, 9, 33).transpose(0, 3, 1, 2)
    theirs = torch.tensor(param)
    zeros = np.zeros(param.shape, np.float32)
    if name == "adam":
        optimizer, state = torch.optim.Adam([theirs], 0.01), (zeros, zeros, 0.9, 0.999)
    else:
        optimizer, state = torch.optim.SGD([theirs], 0.01, 0.9, weight_decay=0.1), (zeros,)
    for _ in range(10):
        grad = normal(*param.shape)
        theirs.grad = torch.tensor(grad)
        optimizer.step()
        if name == "adam":
            param, *state = phi.adam(param, grad, 0.01, *state)
        else:
            param, *state = phi.momentum(param, grad, *state, 0.01, 0.9, False, "l2_decay", 0.1)
    np.testing.assert_allclose(param, theirs, rtol=1e-5, atol=1e-6)
    assert np.asarray(param).strides[1] == 4
