"""The command's options and reports, and the pytest plug-in."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

import phi_kernels as phi
from phi_kernels.conformance import catalog, reference, reproducers, runner
from phi_kernels.conformance.references import REFERENCES
from phi_kernels_cli import main

HOSTILE = "<script>alert(1)</script> & \x1b\x00"


@pytest.fixture
def conform(capsys):
    def run(*words):
        status = main(["conform", "--backend", "cpu", "--dtypes", "float32", *map(str, words)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def without_reference(monkeypatch):
    """Takes an operator's references away until the test ends."""
    catalog.references_for("relu", "float32")
    return lambda op: monkeypatch.setitem(REFERENCES, op, {})


def test_an_operator_without_a_reference_is_a_finding(conform, without_reference):
    without_reference("relu")
    status, output = conform("--ops", "relu,relu_grad")
    assert status == 1 and "relu_grad has no reference for float32" in output
    assert output.endswith("0 passed, 0 fell back, 0 failed, 2 without a reference\n")


def test_a_long_table_has_every_operator_only_on_request(conform, without_reference, monkeypatch):
    monkeypatch.setattr(phi, "operators", lambda: ["relu", "tanh", "exp"])
    monkeypatch.setattr("phi_kernels.commands.conform._SHORT_TABLE", 2)
    without_reference("tanh")

    def rows(*words):
        table = conform("--cases", 2, "--jobs", 1, *words)[1].split("\n\n")[1]
        return [line.split()[:2] for line in table.splitlines()[1:]]

    assert rows() == [["tanh", "-"], ["total", "3"]]
    assert sorted(name for name, _ in rows("--verbose")) == ["exp", "relu", "tanh"]
    monkeypatch.setattr("phi_kernels.plugins._providers", {"exp": "mine"})
    assert sorted(name for name, _ in rows()) == ["exp", "tanh", "total"]


def test_a_broken_reference_is_told_from_a_broken_kernel(conform, without_reference):
    without_reference("relu")
    reference("relu")(lambda x: x.no_such_method())
    status, output = conform("--ops", "relu", "--cases", 2)
    assert status == 1 and "broken reference: AttributeError" in output and __file__ in output


def test_an_attribute_that_never_varies_is_named(conform, without_reference):
    softmax = REFERENCES["softmax"][""].compute
    without_reference("softmax")
    reference("softmax")(softmax)
    status, output = conform("--ops", "softmax", "--cases", 3)
    assert status == 0 and "no case of softmax varies axis" in output


def test_the_number_of_processes_changes_nothing(conform):
    words = "--ops", "add,add_grad,softmax", "--cases", 6
    assert conform(*words, "--jobs", 1) == conform(*words, "--jobs", 3)


def test_the_reports_hold_each_cell_and_keep_text_as_text(conform, without_reference, tmp_path):
    without_reference("relu")
    without_reference("add")
    reference("relu", judge=lambda call, outputs: HOSTILE)(lambda x: x)
    xml, page = tmp_path / "junit.xml", tmp_path / "report.html"
    status, _ = conform("--ops", "relu,add,softmax", "--cases", 4, "--junit", xml, "--html", page)
    assert status == 1 and sorted(tmp_path.iterdir()) == [xml, page]

    (suite,) = ElementTree.parse(xml).getroot()
    assert suite.attrib == dict(name="cpu", tests="3", failures="1", errors="1", skipped="0")
    failure = suite.find("testcase[@classname='cpu.relu'][@name='float32']/failure").text
    assert "<script>" in failure and "phi-kernels conform --backend cpu --ops relu" in failure

    html = page.read_text()
    assert "<script" not in html and "&lt;script&gt;" in html
    assert 'href="#relu-cpu-float32">4 failed' in html and 'id="relu-cpu-float32"' in html
    assert ">4/4<" in html and ">without a reference<" in html


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--dtypes", "flaot32"], "no kernel has the dtype 'flaot32'"),
        (["--ops", "softmax", "--dtypes", "bool"], "no kernel is registered"),
        (["--html", "missing/report.html"], "cannot write missing/report.html"),
        (["--load", "missing.py"], "cannot load"),
        (["--yaml", "yaml"], "--yaml describes a device's kernels"),
    ],
)
def test_a_wrong_call_runs_nothing(conform, words, message):
    status, output = conform(*words)
    assert status == 2 and message in output and "passed" not in output


def test_an_error_in_a_loaded_file_names_its_line(conform, tmp_path):
    (tmp_path / "mine.py").write_text("x = 1\nx / 0\n")
    status, output = conform("--load", tmp_path / "mine.py")
    assert status == 2 and "mine.py:2: ZeroDivisionError" in output


def test_a_python_kernel_against_the_manuals_reference(phi_command, checkout, tmp_path):
    example = re.search(
        r"```python\n(.*?)```", (checkout / "docs/conformance.md").read_text(), re.S
    )
    kernel = """
import phi_kernels as phi

@phi.register_kernel("softmax", backend="cpu", dtypes=["float64"])
def ignores_the_axis(x, axis):
    return softmax(np.asarray(x), -1)
"""
    (tmp_path / "mine.py").write_text(example[1] + kernel)
    words = "--backend", "cpu", "--ops", "softmax", "--dtypes", "float32,float64", "--cases", 20
    done = phi_command("conform", *words, "--load", tmp_path / "mine.py")
    assert "softmax fails on cpu in float64\n" in done.stdout, done.stdout + done.stderr
    assert "wrong values" in done.stdout


def test_a_new_interpreter_loads_the_plugins_again(conform, monkeypatch, tmp_path):
    """As for a device backend. Only the child loads this file, so only it has that reference."""
    (tmp_path / "mine.py").write_text(
        "from phi_kernels.conformance import reference\nreference('relu')(lambda x: x + 100)"
    )
    for module in (runner, reproducers):
        monkeypatch.setattr(module, "afresh_for", lambda *_: ("cpu", str(tmp_path / "mine.py")))
    status, output = conform("--ops", "relu,add", "--case", "0:0", "--jobs", 1)
    assert status == 1 and output.endswith("1 passed, 0 fell back, 1 failed\n"), output


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_hanging_child_ends_with_the_command(tmp_path, ending):
    fifo = tmp_path / "alive"
    os.mkfifo(fifo)
    (tmp_path / "mine.py").write_text(f"""
import time
from phi_kernels.conformance import reference

@reference("relu")
def relu(x):
    with open({str(fifo)!r}, "w"):
        time.sleep(100)
""")
    words = "conform", "--ops", "relu", "--jobs", "1", "--load", tmp_path / "mine.py"
    with subprocess.Popen([sys.executable, "-m", "phi_kernels", *words]) as command:
        with fifo.open() as alive:
            command.send_signal(ending)
            started = time.monotonic()
            alive.read()  # Until the child's end closes.
        assert time.monotonic() - started < 90, "the child slept on"
    assert command.returncode == (130 if ending == signal.SIGINT else -ending)


def test_a_row_is_written_as_soon_as_it_is_known(tmp_path):
    """relu's reference waits until the test has read the row before it, through a pipe."""
    fifo = tmp_path / "go"
    os.mkfifo(fifo)
    (tmp_path / "mine.py").write_text(f"""
from phi_kernels.conformance import reference

@reference("relu")
def relu(x):
    open({str(fifo)!r}).close()
    return x.clip(0)
""")
    words = ["conform", "--ops", "add,relu", "--backend", "cpu", "--dtypes", "float32"]
    words += ["--case", "0", "--load", tmp_path / "mine.py"]
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"}
    command = [sys.executable, "-m", "phi_kernels", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as running:
        next(line for line in running.stdout if line.startswith("add "))
        both_ends = os.open(fifo, os.O_RDWR)
        rest = running.stdout.read()
        os.close(both_ends)
    assert rest.endswith("2 passed, 0 fell back, 0 failed\n")


def run_pytest(folder, tests, *words):
    (folder / "test_mine.py").write_text(tests)
    command = [sys.executable, "-m", "pytest", "-p", "phi_kernels_cli.pytest_hooks", "-v", *words]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_pytest_gets_a_test_for_each_kernel(tmp_path):
    (tmp_path / "wrong.py").write_text(
        "from phi_kernels.conformance import reference\nreference('relu')(lambda x: abs(x))"
    )
    tests = """import pytest
@pytest.mark.conformance(ops=["relu", "add"], backend="cpu", dtypes=["float64"], load="wrong.py")
def test_conforms(conformance):
    conformance.check()
"""
    done = run_pytest(tmp_path, tests, "--conform-cases", "9", "--conform-seed", "4")
    assert "test_conforms[relu-cpu-float64] FAILED" in done.stdout, done.stdout
    assert "test_conforms[add-cpu-float64] PASSED" in done.stdout
    assert "--ops relu --dtypes float64 --seed 4 --case " in done.stdout
    assert f"--load {Path(tmp_path, 'wrong.py')}" in done.stdout


def test_the_unused_pytest_plugin_loads_nothing(tmp_path):
    tests = "import sys\ndef test_it(): assert not {'phi_kernels', 'numpy'} & set(sys.modules)"
    done = run_pytest(tmp_path, tests)
    assert done.returncode == 0, done.stdout
