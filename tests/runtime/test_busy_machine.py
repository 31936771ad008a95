"""On a machine with fewer CPUs than threads, workers sleep, and a quota bounds their number."""

import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.unsanitized

CROWD = """
import os, pathlib, threading, time
import numpy as np, phi_kernels as phi

rng = np.random.default_rng(0)
def normal(*shape):
    return rng.standard_normal(shape, "f")

a, x, w, groups = normal(700, 700), normal(4, 32, 40, 40), normal(32, 32, 3, 3), normal(32, 8, 3, 3)
volume, cube, tall = normal(2, 5, 9, 20, 20), normal(7, 5, 3, 3, 3), normal(8, 30000)
def work():
    results = [
        phi.matmul(a, a),
        phi.matmul(tall, tall, transpose_y=True),
        phi.matmul(a[:1], a),
        phi.softmax(a),
        phi.conv2d(x, w),
        phi.conv3d(volume, cube),
        *phi.conv2d_grad(x, w, x, paddings=1),
        *phi.conv2d_grad(x, groups, x, paddings=1, groups=4),
        *phi.conv2d_grad(x, w, x, paddings=1, conv_algorithm="onednn"),
    ]
    return [result.numpy().tobytes() for result in results]

def sleeping_workers():
    tasks = pathlib.Path("/proc/self/task").iterdir()
    return sum((task / "comm").read_text() == "phi-worker\\n" for task in tasks)

def crowd():
    cpu = min(os.sched_getaffinity(0))
    for task in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(task), {cpu})
    for _ in range(500):
        if sleeping_workers() == 2:
            return
        work()
    raise AssertionError("three threads on one CPU went unnoticed")

phi.set_num_threads(3)
"""


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OMP_", "GOMP_"))]:
        monkeypatch.delenv(name)


def test_sleeping_workers_give_the_same_bits(run_python):
    script = """
        before = work()
        crowd()
        assert all(work() == before for _ in range(5))
        assert phi.get_num_threads() == 3
        import ctypes
        getenv = ctypes.CDLL(None).getenv
        assert not getenv(b"OMP_WAIT_POLICY") and not getenv(b"GOMP_SPINCOUNT")
        """
    run_python(script, prelude=CROWD)


def test_sleeping_workers_end_before_a_fork_and_with_their_thread(run_python):
    script = """
        before = work()
        crowd()
        if (child := os.fork()) == 0:
            os._exit(work() != before)
        assert os.waitpid(child, 0)[1] == 0 and sleeping_workers() == 0
        thread = threading.Thread(target=crowd)
        thread.start()
        thread.join()
        while len(os.listdir("/proc/self/task")) > 1:
            time.sleep(0.01)
        """
    run_python(script, prelude=CROWD, OPENBLAS_NUM_THREADS="1")


V1, V2 = "cpu/cpu.cfs_quota_us", "cpu.max"
PERIOD = {"cpu/cpu.cfs_period_us": "50000"}


@pytest.mark.parametrize(
    ("files", "variables", "cpus"),
    [
        ({V2: "100000 100000"}, {}, 1),
        ({V2: "20000 100000"}, {}, 1),
        ({V2: "150000 100000"}, {}, 2),
        ({V2: "max 100000"}, {}, None),
        ({V2: "100000 100000"}, {"OMP_NUM_THREADS": "2"}, 2),
        ({V1: "50000", **PERIOD}, {}, 1),
        ({V1: "-1", **PERIOD}, {}, None),
        ({V2: "nonsense"}, {}, None),
    ],
)
def test_a_quota_bounds_the_thread_count(tmp_path, files, variables, cpus):
    """A folder of ours stands in for the control groups, in a mount namespace."""
    with open("/proc/self/cgroup") as lines:
        controllers = [line.split(":")[1].split(",") for line in lines]
    if not any(("cpu" if V1 in files else "") in each for each in controllers):
        pytest.skip("this system lacks that version of control groups")
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    mount = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    available = len(os.sched_getaffinity(0))
    if available < 2 or not shutil.which("unshare") or subprocess.call([*inside, "true"]):
        pytest.skip("it needs two CPUs and mount namespaces")
    script = "import phi_kernels; print(phi_kernels.get_num_threads())"
    environment = os.environ | variables
    count = subprocess.check_output([*inside, sys.executable, "-c", script], env=environment)
    assert int(count) == (cpus or available)
