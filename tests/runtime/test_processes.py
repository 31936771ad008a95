import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing, sys
import numpy as np, phi_kernels as phi

W = phi.constant(np.ones((16, 16, 3, 3), "f"))


def work(program, x):
    phi.set_num_threads(2)
    gradient = phi.grad(lambda x: phi.sum(phi.conv2d(x, W)))(x)
    onednns = phi.conv2d(x, W, conv_algorithm="onednn")
    return phi.conv2d(x, W), onednns, program.run({"x": x})["out"], gradient[0, 0, 9, 9]


if __name__ == "__main__":
    x = np.ones((1, 16, 60, 60), "f")
    program = phi.capture(lambda x: phi.conv2d(x, W), x)
    work(program, x)
    with multiprocessing.get_context(sys.argv[1]).Pool(2, maxtasksperchild=2) as pool:
        pending = pool.starmap_async(work, [(program, phi.scale(x, n)) for n in range(6)], 1)
        while not pending.ready():  # The pool forks new workers meanwhile.
            assert np.allclose(work(program, x)[0], 144)
            pending.wait(0.02)
    for n, (*results, gradient) in enumerate(pending.get()):
        assert np.allclose(results, 144 * n) and np.isclose(gradient, 144)
    print("all right")
"""


@pytest.mark.unsanitized
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pool_after_the_parent_has_run_threaded_kernels(tmp_path, method):
    (tmp_path / "pool.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "pool.py", method]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "all right\n"), done.stderr
