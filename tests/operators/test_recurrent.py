"""rnn_layer at sizes where threads share the work, which conformance's cases are too small for."""

import numpy as np
import pytest

import phi_kernels as phi

CELLS = [("lstm", 4, False), ("gru", 3, False), ("gru", 3, True), ("rnn", 1, False)]


@pytest.mark.parametrize(("cell", "gates", "linear"), CELLS)
@pytest.mark.parametrize(("directions", "batch"), [(1, 1), (2, 3), (1, 20)])
def test_threads_change_nothing(normal, set_threads, cell, gates, linear, directions, batch):
    hidden, width = 250, gates * 250
    arguments = {
        "x": normal(5, batch, 7),
        "weight": phi.constant(normal(directions, width, 7)),
        "recurrence": phi.constant(normal(directions, width, hidden) / 16),
        "bias": normal(directions, 2 * width),
        "sequence_length": (np.arange(batch) * 5 + 4) % 6,
        "initial_h": normal(directions, batch, hidden),
        "cell": cell,
        "direction": "bidirectional" if directions == 2 else "reverse",
        "linear_before_reset": linear,
    }
    with phi.backend("cpu"):
        expected = phi.rnn_layer(**arguments)
    for count in (1, 3):
        set_threads(count)
        for got, want in zip(phi.rnn_layer(**arguments), expected, strict=True):
            np.testing.assert_allclose(got.numpy(), want.numpy(), atol=1e-5)


def test_a_nan_stays_in_its_sequence_and_beyond_its_length_is_not_read(normal, backend):
    x, weight, recurrence = normal(4, 3, 2), normal(1, 20, 2), normal(1, 20, 5)
    x[1, 0, 0] = x[3, 1, 0] = np.nan
    out = phi.rnn_layer(x, weight, recurrence, sequence_length=np.array([4, 3, 4])).out.numpy()
    assert np.isnan(out[1:, 0]).all()
    assert np.isfinite(out[0]).all() and np.isfinite(out[:, 1:]).all()


def test_small_states_keep_their_digits(backend):
    x = np.geomspace(1e-30, 20, 200, dtype=np.float32).reshape(1, -1, 1)
    x = np.concatenate([x, -x], 1)
    one = np.ones((1, 1, 1), np.float32)
    out = phi.rnn_layer(x, one, one, cell="rnn").out.numpy()
    np.testing.assert_allclose(out, np.tanh(x.astype(float)), rtol=5e-7)
