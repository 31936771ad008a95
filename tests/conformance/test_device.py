"""A vendor's run, on the device of toy_device.cc."""

import importlib.util
import os
import re
import shlex
import subprocess
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.unsanitized

# Paddle's CPU neither crashes in sin nor refuses cos, and this add never runs an add kernel.
REFERENCES = """
import numpy as np
from phi_kernels.conformance import Crashes, reference

def cases(draw):
    return {"x": draw.tensor(draw.shape(empty=False))}

reference("sin", cases, differs=lambda call: Crashes("Paddle's own"))(lambda x: np.sin(x))
reference("cos", lambda draw: {"x": draw.tensor([0])})(lambda x: np.cos(x))
reference("add", lambda draw: {"x": draw.tensor([2]), "y": draw.tensor([2])},
          paddle=lambda paddle, call: call["x"] - -call["y"])(lambda x, y: x + y)
"""
SPEC = """
- op : disable_check_model_nan_inf
  args : (Tensor x, int flag = 0)
  output : Tensor(out)
  infer_meta : {func : UnchangedInferMeta, param : [x]}
  kernel : {func : check_model_nan_inf}
"""


@pytest.fixture(scope="module")
def on_toy(tmp_path_factory, phi_command):
    folder = tmp_path_factory.mktemp("toy")
    paddle = Path(importlib.util.find_spec("paddle").origin).parent
    command = [*shlex.split(os.environ.get("CXX", "g++")), "-std=c++17", "-w", "-shared", "-fPIC"]
    command += ["-DPADDLE_WITH_CUSTOM_DEVICE", "-DPADDLE_WITH_CUSTOM_KERNEL", f"-I{paddle}/include"]
    command += [Path(__file__).with_name("toy_device.cc"), "-o", folder / "libtoy.so"]
    subprocess.run([*command, f"-L{paddle}/libs", "-lphi_core", "-lcommon"], check=True)
    return partial(phi_command, CUSTOM_DEVICE_ROOT=str(folder))


@pytest.fixture(scope="module")
def conform(on_toy):
    return partial(on_toy, "conform", "--backend", "paddle:toy")


class Run:
    def __init__(self, done, junit):
        self.status, self.text = done.returncode, done.stdout
        self.flat = " ".join(done.stdout.split())
        assert junit.exists(), done.stdout + done.stderr
        self.cells = {
            (test.get("classname").removeprefix("paddle:toy."), test.get("name")): next(
                iter(test), None
            )
            for test in ElementTree.parse(junit).iter("testcase")
        }

    def failure(self, kernel, dtype="float64"):
        found = self.cells[kernel, dtype]
        assert found is not None and found.tag == "failure", self.text
        return found.text


@pytest.fixture(scope="module")
def whole(conform, tmp_path_factory):
    junit = tmp_path_factory.mktemp("report") / "junit.xml"
    words = "--dtypes", "float32,float64,float16", "--cases", 40, "--junit", junit
    return Run(conform(*words), junit)


def test_just_what_the_device_registers_is_run(whole):
    source = Path(__file__).with_name("toy_device.cc").read_text()
    names = {"float": "float32", "double": "float64", "phi::dtype::float16": "float16"}
    registered = {
        (kernel, names[dtype])
        for kernel, dtypes in re.findall(r"^TOY_KERNEL\((\w+), \w+, (.*)\)", source, re.M)
        for dtype in dtypes.split(", ")
    }
    assert set(whole.cells) == registered
    assert whole.status == 1 and "paddle:toy: 12 of 14 kernels checked" in whole.text


@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [
        *((name, "float32") for name in ("abs", "add", "add_raw", "cos", "log_softmax", "sin")),
        *((name, "float32") for name in ("mean_all", "mean_all_grad", "softsign_grad", "uniform")),
        ("add", "float64"),
        ("softsign_grad", "float16"),
    ],
)
def test_a_right_kernel_passes_with_no_other_on_the_device(whole, kernel, dtype):
    assert whole.cells[kernel, dtype] is None, whole.text


@pytest.mark.parametrize(
    ("kernel", "report"),
    [
        ("abs", "input changed: the call wrote to x"),
        ("add_raw", "called as add_raw("),
        ("cross_entropy_with_softmax", "wrong values"),
        ("mean_all", "wrong values: out is"),
        ("mean_all_grad", "wrong values: x_grad"),
        ("sin", "sin(x=float64[1, 1])\n  crash: Aborted"),
        ("softsign_grad", "wrong gradient"),
        ("transpose", "wrong values"),
        ("uniform", "the standardised mean is"),
    ],
)
def test_a_planted_bug_is_found(whole, kernel, report):
    assert report in whole.failure(kernel)


def test_a_difference_is_excused_only_if_paddles_cpu_shares_it(whole):
    assert re.search(r"Paddle clips x - max\(x\) at -64: .*log_softmax", whole.text)
    assert "wrong values" in whole.failure("log_softmax")


def test_an_unchecked_kernel_is_named_with_the_reason(whole):
    assert "check_model_nan_inf is unchecked: no eager operator is known to call it" in whole.flat
    assert re.search(r"empty is unchecked: [^:]*another one each time", whole.flat)


def test_a_drawn_failure_runs_alone(whole, on_toy):
    call, problem, *_, command = whole.failure("mean_all").split("\n  ")
    done = on_toy(*shlex.split(command)[1:])
    assert done.returncode == 1 and f"{call}\n  {problem}" in done.stdout


def test_a_missing_kernel_is_named_and_a_run_of_nothing_fails(conform):
    """Paddle would run scale on its CPU, and has a reshape of its own for every custom device."""
    done = conform("--ops", "scale,reshape")
    assert done.returncode == 1 and "no case ran on paddle:toy" in done.stdout
    assert "paddle:toy registers no scale kernel" in done.stdout
    assert "paddle:toy registers no reshape kernel" in done.stdout


def test_the_cpus_work_is_neither_an_excuse_nor_a_pass(conform, tmp_path):
    (tmp_path / "mine.py").write_text(REFERENCES)
    words = "--ops", "sin,cos,add,add_raw", "--dtypes", "float64", "--cases", 4
    done = conform(*words, "--load", tmp_path / "mine.py", CXX="no-such-compiler")
    text = " ".join(done.stdout.split())
    assert "sin fails on paddle:toy" in text and "Paddle's own" not in text
    assert "cos fails on paddle:toy" in text and "refuses some empty" not in text
    assert "add is unchecked: Paddle answers the call with another kernel" in text
    assert re.search("add_raw is unchecked: [^:]* no compiler 'no-such-compiler'", text)
    assert done.returncode == 1 and "2 of 4 kernels checked" in text


def test_specs_lead_to_a_kernel_and_a_driver_gets_a_new_interpreter(conform, tmp_path):
    (tmp_path / "ops.yaml").write_text(SPEC)
    words = "--ops", "check_model_nan_inf,sin", "--dtypes", "float32", "--cases", 3, "--jobs", 1
    done = conform(*words, "--yaml", tmp_path, TOY_DEVICE_FILE="/dev/full")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 of 2 kernels checked" in done.stdout and "\n6 passed" in done.stdout
