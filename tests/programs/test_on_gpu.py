import threading

import numpy as np
import pytest

import phi_kernels as phi

pytestmark = pytest.mark.skipif(not phi.cuda.is_available(), reason="it needs a GPU")


def test_a_program_runs_where_its_inputs_are(small_network, normal):
    network, program = small_network
    results = []

    def run(image):
        results.append((image, program.run({"x": phi.Tensor(image).to("cuda")})["logits"]))

    for _ in range(4):  # Each thread has a stream of its own, and takes over the same arena.
        thread = threading.Thread(target=run, args=[normal(4, 3, 32, 32)])
        thread.start()
        thread.join()
    assert len(results) == 4
    for image, logits in results:
        assert logits.place == "cuda:0"
        np.testing.assert_allclose(logits.numpy(), network(image)["logits"], rtol=1e-3, atol=1e-3)


def test_the_plan_and_its_cost_are_the_gpus(small_network):
    _, program = small_network
    steps = program.explain({"x": (4, 3, 32, 32)}, place="cuda").steps
    assert all(step.kernel.startswith("cuda/") for step in steps)
    assert [step.op for step in steps[-2:]] == ["matmul", "add"]
    assert program.cost({"x": (4, 3, 32, 32)}, place="cuda").peak_bytes >= 2 * 4 * 8 * 32 * 32 * 4
