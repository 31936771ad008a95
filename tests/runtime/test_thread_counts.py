"""How many threads kernels get, as the operating system counts them."""

import os

import pytest

pytestmark = pytest.mark.unsanitized

PRELUDE = """
import os, time
import numpy as np, phi_kernels as phi

others = len(os.listdir("/proc/self/task")) - 1

def threads_used():
    "The most that have been alive after our loops, oneDNN's, the reference's or a program."
    x, w = np.ones((2, 32, 40, 40), "f"), np.ones((32, 32, 3, 3), "f")
    most = 0
    for call in [
        lambda: phi.conv2d(x, w),
        lambda: phi.conv2d(x, w, conv_algorithm="onednn"),
        lambda: phi.conv2d_grad(x, w, x, paddings=1),
        lambda: phi.matmul(x, x),
        lambda: phi.softmax(x.astype(float)),
        lambda: phi.capture(lambda x: phi.softmax(phi.conv2d(x, w)), x).run({"x": x}),
    ]:
        call()
        most = max(most, len(os.listdir("/proc/self/task")) - others)
    return most
"""


@pytest.fixture
def run(run_python, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OMP_", "GOMP_"))]:
        monkeypatch.delenv(name)
    return lambda script, before="", **environment: run_python(
        script, prelude=before + PRELUDE, OMP_WAIT_POLICY="passive", **environment
    ).split()


@pytest.mark.parametrize(
    ("environment", "count"),
    [
        ({"OMP_NUM_THREADS": "1"}, "1"),
        ({"OMP_NUM_THREADS": "5"}, "5"),
        ({"OMP_NUM_THREADS": "5", "OMP_THREAD_LIMIT": "2"}, "2"),
    ],
)
def test_openmps_variables(run, environment, count):
    assert run("print(phi.get_num_threads(), threads_used())", **environment) == [count, count]


def test_threadpoolctl_sees_and_limits_them(run):
    script = """
        from threadpoolctl import threadpool_info, threadpool_limits

        print(*[pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"])
        for limit in (1, 2):
            with threadpool_limits(limit, user_api="openmp"):
                print(threads_used())
        print(threads_used())
        """
    assert run(script, OMP_NUM_THREADS="3") == ["3", "1", "2", "3"]


def test_the_affinity_at_import(run):
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    assert run("print(phi.get_num_threads(), threads_used())", before=pin) == ["1", "1"]


def test_an_affinity_that_changes_later_unless_a_count_is_chosen(run):
    script = """
        cpus = os.sched_getaffinity(0)
        print(phi.get_num_threads())
        os.sched_setaffinity(0, [min(cpus)])
        time.sleep(0.05)
        print(threads_used())
        phi.set_num_threads(3)
        print(threads_used())
        phi.set_num_threads(None)
        os.sched_setaffinity(0, cpus)
        time.sleep(0.05)
        print(phi.get_num_threads())
        """
    cpus = str(len(os.sched_getaffinity(0)))
    assert run(script) == [cpus, "1", "3", cpus]


def test_openmps_own_pinning_of_the_caller_is_no_limit(run):
    assert run("print(threads_used())", OMP_PROC_BIND="true") == [str(len(os.sched_getaffinity(0)))]


def test_a_running_kernel_keeps_its_count(run):
    script = """
        @phi.register_kernel("relu")
        def while_the_count_is_changed(x):
            phi.set_num_threads(3)
            return np.full_like(x, phi.get_num_threads())

        phi.set_num_threads(2)
        print(int(phi.relu(np.zeros(1, "f")).item()), phi.get_num_threads())
        """
    assert run(script) == ["2", "3"]
