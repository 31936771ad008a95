"""conform can fail: it catches each bug of planted.cc with its default cases, and shrinks it."""

import json
import math
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import phi_kernels as phi
from phi_kernels.conformance import Fault

pytestmark = pytest.mark.unsanitized

# The operator, the fault, the most elements of any input after shrinking, and a telling word.
BUGS = {
    "segfault": ("relu", Fault.CRASH, 8, "Segmentation fault"),
    "exit": ("relu", Fault.CRASH, 1, "exited with status 0"),
    "hang": ("relu", Fault.HANG, 1, "no answer"),
    "exception": ("relu", Fault.ERROR, 2, "an even count"),
    "flattened_output": ("relu", Fault.ERROR, 1, "left out as float32[1]"),
    "wrong_dtype": ("relu", Fault.ERROR, 1, "left out as float64"),
    "strides_ignored": ("relu", Fault.VALUES, 8, ""),
    "alignment_assumed": ("relu", Fault.VALUES, 1, "x unaligned"),
    "tail_unwritten": ("relu", Fault.UNWRITTEN, 20, ""),
    "thread_remainder_dropped": ("relu", Fault.THREADS, 1, ""),
    "0d_skipped": ("relu", Fault.UNWRITTEN, 1, "x=float32[]"),
    "overrun": ("relu", Fault.OVERRUN, 1, "4 bytes was written at offset 4"),
    "underrun": ("relu", Fault.OVERRUN, 1, "at offset -4"),
    "read_past_the_input": ("relu", Fault.VALUES, 1, "is nan"),
    "input_changed": ("relu", Fault.INPUT_CHANGED, 8, ""),
    "negative_axis_is_last": ("softmax", Fault.VALUES, 4, "axis=-"),
    "exp_overflows": ("softmax", Fault.VALUES, 140, "is nan"),
    "scratch_shared_by_threads": ("softmax", Fault.THREADS, 8, ""),
    "half_precision_sum": ("softmax", Fault.VALUES, 4, ""),
    "gradient_of_the_diagonal_only": ("softmax_grad", Fault.GRADIENT, 2, ""),
    "gradient_off_by_a_thousandth": ("softmax_grad", Fault.GRADIENT, 8, ""),
    "one_gradient_element_wrong": ("softmax_grad", Fault.GRADIENT, 40, ""),
    "gradients_swapped": ("multiply_grad", Fault.GRADIENT, 1, ""),
    "broadcast_gradient_averaged": ("multiply_grad", Fault.GRADIENT, 2, "y_grad"),
    "empty_sum_skipped": ("matmul", Fault.UNWRITTEN, 0, ""),
    "old_output_times_zero": ("matmul", Fault.VALUES, 1, "is nan"),
    "ceil_mode_off_by_one": ("pool2d", Fault.VALUES, 8, "ceil_mode=True"),
    "nhwc_read_as_nchw": ("pool2d", Fault.VALUES, 16, "NHWC"),
    "last_attribute_ignored": ("pool2d", Fault.VALUES, 8, "padding_algorithm="),
    "cache_keyed_by_shapes": ("pool2d", Fault.VALUES, 16, "after calls with other attributes"),
    "nan_dropped": ("pool2d", Fault.VALUES, 1, "expected nan"),
    "max_starts_at_zero": ("pool2d", Fault.VALUES, 8, "is 0"),
    "extra_ignored": ("conv2d", Fault.VALUES, 8, "fuse_activation="),
    "activation_swallows_nan": ("conv2d", Fault.VALUES, 8, "expected nan"),
    "hint_changes_the_result": ("conv2d", Fault.VALUES, 8, "is_test=True"),
    "extra_outlives_its_call": ("conv2d", Fault.VALUES, 8, "after calls with other extras"),
    "neighbours_leak": ("conv2d", Fault.VALUES, 64, "its own products"),
    "weights_cached_by_address": ("conv2d", Fault.VALUES, 4, "after calls with other values"),
}

# A plug-in never unloads, so the commands run in one other process, which reads them line by line.
SERVER = """
import contextlib, io, json, os, sys
from phi_kernels_cli import main
for line in sys.stdin:
    os.environ["PLANTED_BUG"], words = json.loads(line)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = main(words)
    print(json.dumps([status, output.getvalue()]), flush=True)
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    library = tmp_path_factory.mktemp("planted") / "planted.so"
    command = [os.environ.get("CXX", "g++"), Path(__file__).with_name("planted.cc"), "-o", library]
    subprocess.run([*command, "-Wall", "-Werror", *phi.compile_flags(), "-O0"], check=True)
    return str(library)


@pytest.fixture(scope="module")
def with_bug():
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with subprocess.Popen([sys.executable, "-c", SERVER], **pipes) as server:

        def run(bug, *words):
            print(json.dumps([bug, words]), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield run


def conform(library, ops):
    return "conform", "--load", library, "--backend", "planted", "--dtypes", "float32", "--ops", ops


def test_every_planted_bug_is_listed():
    source = Path(__file__).with_name("planted.cc").read_text()
    assert set(re.findall(r'Bug\("(\w+)"\)', source)) == set(BUGS)


def test_the_kernels_pass_without_a_bug(with_bug, library):
    status, output = with_bug("", *conform(library, ",".join(op for op, *_ in BUGS.values())))
    assert status == 0 and output.endswith(" 0 failed\n"), output


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_caught_and_shrunk(with_bug, library, bug):
    op, fault, most_elements, word = BUGS[bug]
    patience = ["--timeout", "1"] if fault is Fault.HANG else []
    status, output = with_bug(bug, *conform(library, op), *patience)
    assert status == 1, output
    report = output.partition(f"{op} fails on planted in float32\n")[2]
    call, finding, *_, command = report.partition("\n\n")[0].splitlines()
    assert finding.startswith(f"  {fault}: ") and word in report, report
    shapes = [json.loads(shape) for shape in re.findall(r"float32(\[.*?\])", call)]
    assert max(map(math.prod, shapes)) <= most_elements, report

    words = shlex.split(command)
    status, again = with_bug(bug, *words[words.index("conform") :])
    assert status == 1 and again.endswith("0 passed, 0 fell back, 1 failed\n"), again
    assert f"{call}\n  {fault}: " in again


def test_the_run_goes_on_after_a_crash(with_bug, library):
    _, output = with_bug("exit", *conform(library, "relu,softmax"), "--cases", "12", "--jobs", "1")
    relu, softmax = (row.split() for row in output.splitlines()[3:5])
    assert int(relu[2]) > 0 and int(relu[4]) > 0 and int(relu[2]) + int(relu[4]) == 12
    assert softmax[2:5] == ["12", "0", "0"]
