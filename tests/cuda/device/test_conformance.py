import importlib.util
import json
import math
import os

import numpy as np
import pytest

import phi_kernels as phi

ON_GPU = os.environ["PHI_TEST_CUDA"] == "gpu"
# The emulator gets the recorded calls that have at most this many elements and products.
MOST_WORK = math.inf if ON_GPU else 40_000


@pytest.mark.parametrize("kernel_sets", [1] if ON_GPU else [1, 2], ids=lambda n: f"{n} loaded")
def test_conformance(plugins, phi_command, kernel_sets):
    loads = [f"--load={plugin}" for plugin in plugins[:kernel_sets]]
    done = phi_command(
        "conform", "--backend=cuda", "--jobs=2", "--verbose", *loads, PHI_CUDA_CACHING="0"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "native" in done.stdout and ("cudnn" in done.stdout) == (ON_GPU or kernel_sets == 2)


def work_of(case):
    shapes = [*case["inputs"].values(), case["out"]["shape"]]
    sizes = [math.prod(shape) for shape in shapes]
    if case["op"] == "matmul":
        return max(*sizes, math.isqrt(math.prod(sizes)) // 8)
    if "conv" in case["op"]:
        return max(*sizes, max(sizes[0], sizes[2]) * math.prod(shapes[1][1:]) // 8)
    return max(sizes)


@pytest.mark.parametrize("use_cudnn", [False, True])
def test_recorded_calls_agree(checkout, cuda, use_cudnn):
    folder = checkout.parent / "shared/cases"
    if not folder.is_dir():
        pytest.skip("../shared/cases is not there")
    spec = importlib.util.spec_from_file_location("replay", folder / "replay.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)

    class OnDevice:
        def __getattr__(self, name):
            op = getattr(phi, name)
            return lambda *tensors, **attrs: op(*map(cuda, tensors), use_cudnn=use_cudnn, **attrs)

    cases = map(json.loads, (folder / "calls.jsonl").read_text().splitlines())
    small = [case for case in cases if work_of(case) <= MOST_WORK]
    assert {case["op"] for case in small} == set(script.GRAD_READS)
    print(len(small), "calls")
    for case in small:
        try:
            script.replay(OnDevice(), case, with_grad=True)
        except AssertionError as error:
            pytest.fail(f"{case['op']} {case['inputs']} {case['attrs']}: {error}")


def test_a_residual_block_stays_on_the_device(cuda, normal):
    def network(x, w, mean, variance, dense):
        y = phi.relu(phi.batch_norm(phi.conv2d(x, w, paddings=1), mean, variance, is_test=True).out)
        y = phi.pool2d(phi.conv2d(y, w, paddings=1) + x, 3, 2, 1)
        y = phi.pool2d(y, pooling_type="avg", global_pooling=True)
        return phi.log_softmax(phi.reshape(y, [0, -1]) @ dense * 0.5)

    inputs = normal(2, 8, 9, 9), normal(8, 8, 3, 3) / 8, normal(8), normal(8) ** 2 + 1, normal(8, 5)
    result = network(*map(cuda, inputs))
    assert result.place == "cuda:0"
    np.testing.assert_allclose(result, network(*inputs), rtol=1e-4, atol=1e-5)
