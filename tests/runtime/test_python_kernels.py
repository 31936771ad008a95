"""Each test registers in a process of its own, since nothing unregisters."""

import pytest

PRELUDE = "import numpy as np, phi_kernels as phi, pytest\nx = np.float32([-1, 2])\n"


@pytest.fixture
def run(run_python):
    return lambda script: run_python(script, prelude=PRELUDE)


def test_it_serves_calls_and_may_decline(run):
    run("""
        @phi.register_kernel("relu")
        def doubling(x):
            if x.ndim > 1:
                raise NotImplementedError("only vectors")
            return 2 * x

        assert phi.relu(x).tolist() == [-2, 4] and phi.relu(x[None]).tolist() == [[0, 2]]
        assert phi.relu(np.tile(x, 1 << 16))[-1] == 4  # Large enough to release the GIL.
        assert "onednn/doubling" in str(phi.explain(phi.relu, x))
        assert "only vectors" in str(phi.explain(phi.relu, x[None]))
        with pytest.raises(phi.PluginError, match="already has an implementation 'doubling'"):
            phi.register_kernel("relu")(doubling)
        """)


def test_it_gets_attributes_lists_and_the_extras_that_it_honours(run):
    run("""
        @phi.register_kernel("split_with_num")
        def backwards(x, num, axis):
            return np.split(x, num, axis)[::-1]

        assert [part.item() for part in phi.split_with_num(x, 2, 0)] == [2, -1]

        @phi.register_kernel("conv2d", honours=["Bias"])
        def pointwise(input, filter, *attributes, Bias):
            with phi.backend("cpu"):
                inner = phi.conv1d(input[0], filter[0])  # Must not get the scope's Bias.
            return inner.numpy()[None] + 10 * Bias

        one = np.ones((1, 1, 1, 1), "f")
        with phi.extra_attrs(Bias=np.float32([3])):
            assert phi.conv2d(one, one).item() == 31
            assert phi.conv2d(one, one, fuse_activation="relu").item() == 4
        """)


def test_its_mistakes_are_errors(run):
    run("""
        def write(x):
            x[0] = 5

        for name, (function, message) in enumerate([
            (write, "read-only"),
            (lambda x: x[:1], r"shape \\(1,\\) for out; expected shape \\(2,\\)"),
            (lambda x: None, "returned None"),
            (lambda x: 1 / 0, "ZeroDivisionError"),
        ]):
            phi.register_kernel("relu", name=str(name))(function)
            with pytest.raises(phi.KernelError, match=message):
                phi.relu(x)
        assert x.tolist() == [-1, 2]
        with pytest.raises(phi.ArgumentValueError, match="no extra 'Bias'"):
            phi.register_kernel("relu", honours=["Bias"])
        """)


def test_a_fork_beside_a_running_kernel_does_not_hang(run):
    run("""
        import faulthandler, os, threading
        faulthandler.dump_traceback_later(60, exit=True)
        entered, forked = threading.Event(), threading.Event()

        @phi.register_kernel("relu")
        def waiting(x):
            entered.set()
            forked.wait()
            return x

        thread = threading.Thread(target=phi.relu, args=(x,))
        thread.start()
        entered.wait()
        if (child := os.fork()) == 0:
            os._exit(int(phi.add(x, x)[1]))
        forked.set()
        thread.join()
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 4
        """)
