import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import phi_kernels as phi


@pytest.mark.parametrize("capacity", [4, 1024])
def test_threads_share_primitives_and_constants(normal, capacity):
    w = phi.constant(normal(32, 32, 3, 3))
    inputs = [normal(1, 32, side, side) for side in range(16, 28)]
    expected = [phi.conv2d(x, w, paddings=1).numpy() for x in inputs]

    def wrong_results(seed):
        picks = np.random.default_rng(seed).integers(len(inputs), size=60)
        return sum(
            not np.array_equal(phi.conv2d(inputs[i], w, paddings=1), expected[i]) for i in picks
        )

    usual = phi.cache_info().capacity
    phi.set_cache_capacity(capacity)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert sum(pool.map(wrong_results, range(8))) == 0
    finally:
        phi.set_cache_capacity(usual)


def test_only_a_large_call_releases_the_gil(normal):
    """With no forced switches, the other thread runs only if a call lets it."""
    small, large = normal(4, 4), normal(600, 600)
    may_run, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: may_run.wait() and has_run.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.set()
        for _ in range(2000):
            phi.matmul(small, small)
        assert not has_run.is_set()
        assert any(phi.matmul(large, large) is None or has_run.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.unsanitized
def test_fork_after_and_during_threaded_kernels(run_python):
    run_python("""
        import os, signal, threading
        phi.set_num_threads(2)
        x, w = np.ones((1, 16, 40, 200), "f"), np.ones((16, 16, 3, 3), "f")
        stop = threading.Event()

        def create_primitives():
            while not stop.is_set():
                phi.clear_cache()
                phi.conv2d(x[..., :100], w, conv_algorithm="onednn")

        busy = threading.Thread(target=create_primitives)
        busy.start()
        try:
            for _ in range(40):
                assert np.allclose(phi.conv2d(x, w), 144)
                if not os.fork():
                    signal.alarm(60)
                    os._exit(0 if np.allclose(phi.conv2d(x, w), 144) else 1)
                assert os.wait()[1] == 0
        finally:
            stop.set()
        """)


@pytest.mark.unsanitized
def test_our_thread_count_and_pytorchs_stay_apart(run_python):
    run_python(
        """
        import torch
        assert phi.get_num_threads() == 1
        torch.set_num_threads(2)
        phi.set_num_threads(3)
        phi.softmax(np.ones((300, 300), "f"))
        assert (phi.get_num_threads(), torch.get_num_threads()) == (3, 2)
        """,
        OMP_NUM_THREADS="1",
    )
