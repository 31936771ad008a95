"""Ctrl-C may come at any moment, and leaves nothing open."""

import pytest

PRELUDE = """
import gc, random, signal
import numpy as np, phi_kernels as phi

signal.signal(signal.SIGALRM, signal.default_int_handler)

def interrupt(work, after):
    try:
        # It is repeated, since Python ignores one that comes inside a finaliser.
        signal.setitimer(signal.ITIMER_REAL, after, 2)
        while True:
            work()
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_REAL, 0)
"""


def test_a_scope_is_closed(run_python):
    script = """
        x = phi.Tensor(np.ones((8, 8), "f"))

        def work():
            with phi.backend("cpu"), phi.autocast():
                x @ x

        work()
        for _ in range(300):
            interrupt(work, after=random.uniform(1e-5, 1e-3))
            assert phi.explain(phi.relu, x).kernel.backend == "onednn"
            assert (x @ x).dtype == np.float32
        """
    run_python(script, prelude=PRELUDE)


def test_a_profile_that_ends_with_a_long_kernel_is_closed(run_python):
    script = """
        x = phi.Tensor(np.ones((400, 400)))
        profile = phi.profile()

        def work():
            with profile:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
                x @ x

        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        interrupt(work, after=0)
        assert len(profile.rows) <= 1
        """
    run_python(script, prelude=PRELUDE)


@pytest.mark.parametrize(
    "work",
    [
        'program.run({"x": x})["out"]',
        '(program.clear_cache(), program.run({"x": x})["out"])[1]',
        "phi.grad(lambda x: phi.sum(network(x)))(x)",
    ],
    ids=["a warm program", "a program that is being planned", "a gradient"],
)
def test_the_same_work_is_right_afterwards(run_python, work):
    script = f"""
        w = np.full((16, 16, 3, 3), 0.01, "f")
        x = np.random.default_rng(0).standard_normal((1, 16, 40, 40), "f")

        def network(x):
            for _ in range(4):
                x = phi.tanh(phi.conv2d(x, w, paddings=1)) + x
            return x

        def held():
            gc.collect()
            phi.clear_cache()
            return phi.cache_info().live_bytes

        program, work = phi.capture(network, x), lambda: {work}
        expected, before = np.array(work()), held()
        for _ in range(30):
            interrupt(work, after=random.uniform(1e-5, 5e-3))
            assert np.array_equal(work(), expected)
        assert held() == before
        """
    run_python(script, prelude=PRELUDE)
