"""Downloads the model."""

import runpy
import subprocess
import sys

import numpy as np
import torch

import phi_kernels as phi
from phi_kernels.benchmarks.resnet import TorchLayers, resnet18


def test_it_names_the_cat(checkout):
    done = subprocess.run(
        [sys.executable, checkout / "examples/resnet.py"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "cat" in done.stdout.splitlines()[0].split()


def test_its_logits_are_pytorchs_and_nothing_falls_back(checkout):
    example = runpy.run_path(str(checkout / "examples/resnet.py"))
    weights, photo = example["download_weights"](), example["load_photo"](None)
    network = example["ResNet18"](weights)
    with phi.backend("onednn", fallback=False):
        logits = network(photo).numpy()
    want = resnet18(TorchLayers(weights, torch.contiguous_format), torch.tensor(photo)).numpy()
    print("largest difference:", np.abs(logits - want).max())
    assert np.ptp(want) > 10 and np.abs(logits - want).max() < 1e-3
    # The photo is channels-last as decoded, and the first run has packed the weights.
    assert not any(call.transforms for call in phi.explain_all(network, photo))
