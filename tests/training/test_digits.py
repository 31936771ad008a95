import gc
import runpy
import sys
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import phi_kernels as phi

example = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples/train_digits.py"))


def start():
    rng = np.random.default_rng(0)
    parameters = example.initial_parameters(rng)
    return rng, parameters, {name: np.zeros_like(p) for name, p in parameters.items()}


@pytest.mark.unsanitized
@pytest.mark.parametrize("autocast", [False, True])
def test_it_learns_the_digits(autocast):
    pytest.importorskip("sklearn")
    assert example.train(12, autocast) > 0.97


@pytest.mark.unsanitized
def test_the_first_losses_are_those_of_pytorch():
    pytest.importorskip("sklearn")
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    rng, ours, velocities = start()
    p = {name: torch.tensor(values, requires_grad=True) for name, values in ours.items()}
    optimizer = torch.optim.SGD(p.values(), example.LEARNING_RATE, example.MOMENTUM)
    losses = []
    for images, labels in islice(example.batches(rng, *example.load_digits()[:2]), 20):
        x = torch.tensor(images)
        for layer in ("conv1", "conv2"):
            x = functional.conv2d(x, p[layer], p[f"{layer}.bias"], padding=1).relu()
        x = functional.linear(functional.max_pool2d(x, 2).flatten(1), p["fc"], p["fc.bias"])
        loss = functional.cross_entropy(x, torch.tensor(labels))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append((example.step(ours, velocities, images, labels), loss.item()))
    found, expected = np.transpose(losses)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3)
    assert found[-1] < found[0] / 2


@pytest.mark.unsanitized
def test_memory_is_flat_over_a_thousand_steps_without_the_collector():
    rng, parameters, velocities = start()
    batch = rng.random((2, 1, 8, 8), np.float32), np.arange(2)

    def after(steps):
        for _ in range(steps):
            example.step(parameters, velocities, *batch)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return np.array([phi.cache_info().live_bytes, sys.getallocatedblocks(), pages])

    gc.disable()
    try:
        warm = after(1000)  # Python's free lists take that long to fill.
        tensor_bytes, objects, pages = after(1000) - warm
    finally:
        gc.enable()
    assert tensor_bytes == 0
    assert objects < 100
    assert pages < 256
