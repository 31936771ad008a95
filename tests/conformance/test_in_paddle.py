"""The same cases through Paddle, which checks the references as well."""

from xml.etree import ElementTree

import pytest

import phi_kernels as phi
from phi_kernels.conformance.catalog import references_for
from phi_kernels.conformance.in_paddle import root_reference

pytestmark = pytest.mark.unsanitized


def test_every_operator_agrees_with_paddle_or_differs_as_known(phi_command, tmp_path):
    report = tmp_path / "junit.xml"
    words = "--backend", "paddle:cpu", "--dtypes", "float32,int64,int8,bool", "--cases", 10
    done = phi_command("conform", *words, "--junit", report)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("paddle:cpu (Paddle 3.3.1)")

    tests = ElementTree.parse(report).iter("testcase")
    agreeing = {
        test.get("classname").removeprefix("paddle:cpu.") for test in tests if not len(test)
    }
    for op in sorted(set(phi.operators()) - agreeing):
        dtype = phi.kernels(op)[0].dtype
        reference = root_reference(op, references_for(op, dtype)[0])
        assert isinstance(reference.paddle, str), f"no case of {op} agreed:\n{done.stdout}"


def test_a_disagreement_with_paddle_is_shrunk_unless_it_is_known(phi_command, tmp_path):
    (tmp_path / "mine.py").write_text("""
from phi_kernels.conformance import reference
def cases(draw):
    return {"x": draw.tensor([draw.integer(1, 50)], 1, 2)}
reference("relu", cases)(lambda x: -x)
reference("abs", cases, differs=lambda call: "on purpose")(lambda x: -x)
""")
    words = "--backend", "paddle:cpu", "--dtypes", "float32", "--cases", 3, "--ops", "relu,abs"
    done = phi_command("conform", *words, "--load", tmp_path / "mine.py")
    assert done.returncode == 1 and "relu(x=float32[1])\n  wrong values" in done.stdout
    assert "differed as known, on purpose: abs" in done.stdout
    assert done.stdout.endswith("0 passed, 0 fell back, 3 failed, 3 differed as known\n")
