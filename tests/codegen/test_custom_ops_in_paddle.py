"""The verdicts of `check`, against what the installed Paddle does with the same operators."""

import json
import shutil
import subprocess
import sys

import pytest

from phi_codegen.drift.headers import installed_include_root

INCLUDE = installed_include_root()
pytestmark = pytest.mark.skipif(
    not (INCLUDE and shutil.which("g++")), reason="needs paddlepaddle and g++"
)

FUNCTIONS = """\
#include "paddle/phi/api/all.h"
using paddle::Grad;
using paddle::Tensor;
using Tensors = std::vector<Tensor>;
Tensor Ones() { return paddle::full({2}, 1); }
Tensors One(const Tensor& x, int n) { Tensor y = Ones(); return {y}; }
Tensors Two(const Tensor& x, int n) { return {Ones(), Ones()}; }
Tensors Wide(const Tensor& x, int64_t n) { return {Ones()}; }
Tensors NumberFirst(int n, const Tensor& x) { return {Ones()}; }
Tensors Back(const Tensor& x, const Tensor& dy, int n) { return {Ones()}; }
void Nothing(const Tensor& x, int n) {}
"""


def chain(kernel, inputs='"X"', outputs='"Y"', attrs='"n: int"'):
    lists = f".Inputs({{{inputs}}}).Outputs({{{outputs}}}).Attrs({{{attrs}}})"
    return f"{lists}.SetKernelFn(PD_KERNEL({kernel}));\n"


def gradient(**changes):
    return chain("Back", **{"inputs": '"X", Grad("Y")', "outputs": 'Grad("X")', **changes})


# The operator, its gradient, and whether it is wrong.
CASES = {
    "right": (chain("One"), gradient(), False),
    "interleaved": (chain("NumberFirst"), gradient(), False),
    "two_outputs": (chain("Two", outputs='"Y", "Z"'), gradient(), False),
    "too_many": (chain("Two"), gradient(), True),
    "too_few": (chain("One", outputs='"Y", "Z"'), gradient(), True),
    "unset": (chain("Nothing"), gradient(), True),
    "widened": (chain("Wide"), gradient(), True),
    "respaced": (chain("One"), gradient(attrs='"n:int"'), True),
    "undeclared": (chain("One"), gradient(attrs=""), True),
    "plain_result": (chain("One"), gradient(outputs='"DX"'), True),
    "stranger": (chain("One"), gradient(outputs='Grad("W")'), True),
}
CALLS = """
import json, sys, paddle
paddle.utils.cpp_extension.load_op_meta_info_and_register_op(sys.argv[1])
failed = []
for name in sys.argv[2:]:
    x = paddle.ones([2])
    x.stop_gradient = False
    try:
        paddle._C_ops._run_custom_op(name, x, 1)[0].sum().backward()
    except Exception:
        failed.append(name)
print(json.dumps(failed))
"""


def test_the_errors_are_the_operators_that_fail(phi_kernels_command, tmp_path):
    source, library, libs = tmp_path / "ops.cc", tmp_path / "ops.so", INCLUDE.parent / "libs"
    source.write_text(
        FUNCTIONS
        + "".join(
            f"PD_BUILD_OP({name}){forward}PD_BUILD_GRAD_OP({name}){backward}"
            for name, (forward, backward, _) in CASES.items()
        )
    )
    link = [f"-L{libs}", "-lphi_core", "-lcommon", f"-Wl,-rpath,{libs}"]
    compiler = ["g++", "-std=c++17", "-fPIC", "-shared", f"-I{INCLUDE}"]
    subprocess.run([*compiler, source, "-o", library, *link], check=True)
    done = subprocess.run(
        [sys.executable, "-c", CALLS, library, *CASES], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    rows = phi_kernels_command("check", source, "--json").json
    reported = {row["kernel"].removesuffix("_grad") for row in rows if row["severity"] == "error"}
    wrong = {name for name, (*_, is_wrong) in CASES.items() if is_wrong}
    assert reported == wrong == set(json.loads(done.stdout.splitlines()[-1]))
