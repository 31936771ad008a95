import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A background job inherits an ignored SIGINT, and the tests of Ctrl-C would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def checkout():
    return CHECKOUT


@pytest.fixture(params=["onednn", "cpu"])
def backend(request):
    """Runs the test under each backend's scope."""
    import phi_kernels as phi

    with phi.backend(request.param):
        yield request.param


@pytest.fixture
def set_threads():
    """Sets the number of threads until the test ends."""
    import phi_kernels as phi

    yield phi.set_num_threads
    phi.set_num_threads(None)


@pytest.fixture
def normal():
    import numpy as np

    rng = np.random.default_rng(0)
    return lambda *shape, dtype=np.float32: rng.standard_normal(shape).astype(dtype)


@pytest.fixture(scope="session")
def run_python(tmp_path_factory):
    """Runs a script in a process of its own, with np and phi imported, and returns its output."""

    def run(script, *args, prelude="import numpy as np, phi_kernels as phi\n", **environment):
        done = subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(script), *map(str, args)],
            env={**os.environ, **environment},
            cwd=tmp_path_factory.getbasetemp(),
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def phi_command():
    """Runs `phi-kernels` in a process of its own."""

    def run(*args, **environment):
        return subprocess.run(
            [sys.executable, "-m", "phi_kernels", *map(str, args)],
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run
