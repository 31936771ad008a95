"""The interpreter exits cleanly, whatever other threads are doing and whatever is still alive."""

import textwrap

import pytest

# Exit is made slow at both of its stages, so that the other threads are sure to meet them: while
# Python frees its objects, and after the libraries' static destructors.
SLOW_EXIT = """
import ctypes, sys, threading, time

libc = ctypes.CDLL(None)
libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(150_000), None)

class Lingers:
    def __del__(self, sleep=time.sleep):
        sleep(0.02)

sys.lingers = Lingers()
import numpy as np, phi_kernels as phi

def in_daemon_threads(work):
    started = threading.Semaphore(0)

    def loop():
        work()
        started.release()
        while True:
            work()

    for _ in range(3):
        threading.Thread(target=loop, daemon=True).start()
    for _ in range(3):
        assert started.acquire(timeout=300)
"""

DAEMON_WORK = {
    "kernels in a scope": """
        def work():
            with phi.extra_attrs(is_test=True):
                phi.softmax(np.ones((300, 300), "f"))
        """,
    "making primitives": """
        phi.set_cache_capacity(0)
        x, w = np.ones((1, 16, 8, 16, 16), "f"), np.ones((16, 16, 3, 3, 3), "f")
        work = lambda: phi.conv3d_grad(x, w, x, paddings=1)
        """,
    "a long program": """
        def network(x):
            for _ in range(100):
                x = phi.tanh(x @ x)
            return x

        x = np.eye(128, dtype="f")
        program = phi.capture(network, phi.Tensor(x))
        work = lambda: program.run({"x": x})
        """,
    "planning programs": """
        x = np.ones((4, 4), "f")
        work = lambda: phi.capture(lambda x: phi.relu(x @ phi.exp(x)), x).run({"x": x})
        """,
    "a Python kernel": """
        @phi.register_kernel("relu")
        def slow(x):
            time.sleep(0.001)
            return np.maximum(x, 0)

        work = lambda: (phi.relu(np.ones(9, "f")), phi.relu(np.ones(99999, "f")))
        """,
    "explain": """
        work = lambda: phi.explain_all(lambda: (phi.relu([1.0]), time.sleep(0.001)))
        """,
    "gradients": """
        work = lambda: phi.grad(lambda x: phi.sum(phi.tanh(x) * x))(np.ones((200, 200), "f"))
        """,
    "converting inputs": """
        class Foreign:
            def __dlpack__(self, **options):
                time.sleep(0.001)
                return np.ones(9, "f").__dlpack__()

        work = lambda: phi.add(np.ones((99999, 9), ">f4"), Foreign())
        """,
    "conformance": """
        work = lambda: phi._native.observe("relu", {"x": np.ones(9, "f")}, 0, 0.002)
        """,
}


@pytest.mark.unsanitized
@pytest.mark.parametrize("work", DAEMON_WORK)
def test_exit_while_daemon_threads_are_at(run_python, work):
    script = textwrap.dedent(DAEMON_WORK[work]) + "in_daemon_threads(work)\nprint('done')"
    assert run_python(script, prelude=SLOW_EXIT, OMP_NUM_THREADS="1") == "done\n"


@pytest.mark.unsanitized
def test_exit_waits_for_a_kernel_that_will_read_onednns_statics(run_python):
    """The kernel first copies its input, and malloc spoils what the destructors free meanwhile."""
    script = """
        libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(1_000_000), None)
        import numpy as np, phi_kernels as phi

        x, w = np.broadcast_to(np.float32(1), (16, 63, 200, 200)), np.ones((16, 63, 1, 1), "f")
        phi.conv2d(x[:1, :, :30, :30], w, conv_algorithm="onednn")
        started = threading.Event()
        work = lambda: (started.set(), phi.conv2d(x, w, conv_algorithm="onednn"))
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        """
    prelude = "import ctypes, threading\nlibc = ctypes.CDLL(None)\n"
    run_python(script, prelude=prelude, OMP_NUM_THREADS="1", MALLOC_PERTURB_="165")


def test_tensors_outlive_their_thread_and_the_package(run_python):
    report = run_python("""
        import atexit, sys, threading

        def make():
            x, w = np.ones((1, 16, 40, 40), "f"), phi.constant(np.ones((16, 16, 3, 3), "f"))
            program = phi.capture(lambda x: phi.relu(phi.conv2d(x, w)), x)
            y = phi.conv2d(x, w)
            made.extend([y, program.run({"x": x})["out"], y.numpy(), np.from_dlpack(y)])
            sys.kept = w, program, phi.Tensor(x), y.__dlpack__(), made

        made = []
        thread = threading.Thread(target=make)
        thread.start()
        thread.join()
        phi.clear_cache()
        print(all(np.allclose(y, 144) for y in made))
        atexit.register(lambda: print(np.allclose(made[0] + made[1], 288)))
        """)
    assert report.split() == ["True", "True"]
