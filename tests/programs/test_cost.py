"""program.cost, phi.profile, and the benchmarks of programs."""

import gc
import json
import threading

import numpy as np
import pytest

import phi_kernels as phi


def test_cost_has_a_row_for_each_step_and_disturbs_nothing(small_network, normal):
    _, program = small_network
    program.run({"x": normal(1, 3, 8, 8)})
    gc.collect()
    before = program.cache_info(), phi.cache_info()[:5]
    cost = program.cost({"x": (4, 3, 16, 16)})
    assert (program.cache_info(), phi.cache_info()[:5]) == before
    assert [row.op for row in cost.rows][:3] == ["conv2d", "conv2d", "pool2d"]
    assert cost.rows[0].outputs == "float32[4, 8, 16, 16]"
    assert cost.rows[0].allocated_bytes >= 4 * 8 * 16 * 16 * 4
    assert 0 < sum(row.time_ms for row in cost.rows) <= cost.time_ms
    assert max(row.live_bytes for row in cost.rows) <= cost.peak_bytes
    with pytest.raises(phi.OutOfMemoryError):
        program.cost({"x": (1 << 20, 3, 1 << 20, 1 << 20)})


@pytest.mark.unsanitized
def test_peak_bytes_is_what_the_operating_system_sees(run_python):
    report = run_python(
        """
        def kilobytes(field):
            lines = open("/proc/self/status").read().splitlines()
            return next(int(line.split()[1]) for line in lines if line.startswith(field))

        w1, w2 = np.ones((32, 8, 1, 1), np.float32), np.ones((32, 32, 1, 1), np.float32)

        def network(x):
            y = phi.relu(phi.conv2d(x, w1))
            return phi.pool2d(phi.tanh(phi.conv2d(y, w2)) * y, 2)

        program = phi.capture(network, np.ones((1, 8, 4, 4), np.float32), dynamic={"x": [2, 3]})
        feeds = {"x": np.ones((1, 8, 512, 512), np.float32)}
        predicted = program.cost({"x": feeds["x"].shape}).peak_bytes
        program.run(feeds)  # The cold run, which builds primitives and has no arena yet.
        phi._native.clear_cache()  # The pool, but not the plan.
        resident = kilobytes("VmRSS")
        outputs = program.run(feeds)
        print(predicted, (kilobytes("VmRSS") - resident) * 1024)
        """,
        MALLOC_MMAP_THRESHOLD_="65536",
    )
    predicted, measured = map(int, report.split())
    assert predicted > 64 << 20 and predicted == pytest.approx(measured, rel=0.05)


def test_profile_measures_this_threads_calls(normal, tmp_path):
    x = normal(64, 64)
    with phi.profile(tmp_path / "trace.json") as profile:
        a = phi.relu(x)
        b = a + a
        del a
        b * b
        other = threading.Thread(target=phi.softmax, args=[x])
        other.start()
        other.join()
    phi.softmax(x)
    assert [row.op for row in profile.rows] == ["relu", "add", "multiply"]
    assert profile.peak_bytes == 2 * x.nbytes and profile.time_ms > 0
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert [span["name"] for span in spans] == ["relu", "add", "multiply"]
    assert spans[0]["ts"] + spans[0]["dur"] <= spans[1]["ts"]
    np.testing.assert_array_equal(b, 2 * np.maximum(x, 0))


def test_profiles_nest_and_see_programs_and_end_on_errors(small_network, normal):
    _, program = small_network
    with pytest.raises(phi.Error), phi.profile() as outer:
        with phi.profile() as inner:
            program.run({"x": normal(1, 3, 8, 8)})
        phi.relu([1.0])
        phi.softmax([1.0], axis=5)
    assert [row.op for row in inner.rows] == [step.op for step in program.explain().steps]
    assert [row.op for row in outer.rows] == [row.op for row in inner.rows] + ["relu"]
    assert "conv2d" in str(inner) and set(outer.cost.by_operator()) >= {"conv2d", "relu"}


@pytest.mark.unsanitized
def test_the_benchmarks_of_programs_run(phi_command):
    options = "--only", "chain", "--only", "gemm", "--rounds", 1, "--threads", 1, "--json"
    done = phi_command("bench", *options)
    assert done.returncode == 0, done.stderr
    (run,) = json.loads(done.stdout)["runs"]
    assert {row["group"] for row in run["rows"] if row["ratio"]} == {"chain", "gemm"}
