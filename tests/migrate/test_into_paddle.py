"""The whole way: legacy sources, `migrate --out`, a build, and proof by the legacy operators.

The operators in legacy_operators/ are ours, under the names of some that Paddle 2.6 and 3.3 both
keep for old programs. PHI_OLD_PYTHON names the Python to compare with; by default it is this one.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from small_operators import write_operator

paddle = pytest.importorskip("paddle")
pytestmark = pytest.mark.unsanitized

OLD = os.environ.get("PHI_OLD_PYTHON", sys.executable)
REAL = ("label_smooth", "log_loss", "mv", "where_index")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def migrated(tmp_path_factory, phi_command):
    root = tmp_path_factory.mktemp("migrated")
    sources = shutil.copytree(Path(__file__).parent / "legacy_operators", root / "sources")
    write_operator(sources, "square", slope="3 * in->data<T>()[i]")
    write_operator(sources, "no_gradient", slope="in->Slope(i)")
    write_operator(sources, "no_link", prelude="float Lost(float);", value="Lost(i)")
    before = snapshot(sources)
    done = phi_command("migrate", sources, "--out", root / "revived", "--json")
    assert done.returncode == 1, done.stderr
    assert snapshot(sources) == before
    return root / "revived", {row["op"]: row for row in json.loads(done.stdout)}


@pytest.fixture(scope="module")
def folder(migrated, phi_command):
    done = phi_command("build", migrated[0], "--target", "paddle", CXXFLAGS="-O0")
    assert done.returncode == 0, done.stderr
    return migrated[0]


@pytest.fixture(scope="module")
def ops(folder):
    return runpy.run_path(str(folder / "build/paddle/revived_ops.py"))


@pytest.fixture(scope="module")
def proof(folder, phi_command):
    arguments = "--load", folder, "--backend", "paddle:cpu", "--against", OLD, "--cases", "12"
    return phi_command("conform", *arguments)


def test_migrated_means_compiled_and_linked(migrated):
    folder, rows = migrated
    partial = {op: row["todo"][0] for op, row in rows.items() if row["status"] != "migrated"}
    assert sorted(partial) == ["no_gradient_grad", "no_link", "no_link_grad"]
    assert re.search(r"undefined reference to .*Lost", partial["no_link"])
    file, line = re.match(
        r"(.*):(\d+):\d+: .*no member named .Slope", partial["no_gradient_grad"]
    ).groups()
    assert "Slope" in Path(file).read_text().splitlines()[int(line) - 1]
    assert all(row["compiled"] == (op not in partial) for op, row in rows.items())
    built = sorted(path.stem for path in folder.glob("*.cc"))
    assert built == sorted([*REAL, "square", "no_gradient"])
    for path in folder.glob("*.cc"):
        assert not re.search("paddle/fluid|ExecutionContext|NeverUsed", path.read_text())


def test_the_operators_run_with_their_gradients(ops):
    x, vec = (paddle.to_tensor(v, stop_gradient=False) for v in ([[1.0, 2], [3, 4]], [10.0, 1]))
    product = ops["mv"](x, vec)
    product.sum().backward()
    assert (product.tolist(), x.grad.tolist(), vec.grad.tolist()) == (
        [12, 34],
        [[10, 1]] * 2,
        [4, 6],
    )
    labels, prior = paddle.to_tensor([[1.0, 0]]), paddle.to_tensor([0.2, 0.8])
    assert ops["label_smooth"](labels).tolist() == [[1, 0]]
    assert_allclose(ops["label_smooth"](labels, prior, epsilon=0.5), [[0.6, 0.4]], rtol=1e-6)
    ops["label_smooth_"](labels, epsilon=0.5)
    assert labels.tolist() == [[0.75, 0.25]]
    assert ops["no_gradient"](x).tolist() == [[1, 4], [9, 16]]


@pytest.mark.parametrize("values", [[[0.0, 2], [3, 0]], [[0.0, 0]]])
def test_a_shape_may_depend_on_data(ops, values):
    where_index = ops["where_index"]

    def in_graph(x):
        return where_index(x)

    for function in (where_index, paddle.jit.to_static(in_graph, full_graph=True)):
        found = function(paddle.to_tensor(values)).numpy()
        assert_array_equal(found, np.argwhere(values), strict=True)


def test_the_legacy_checks_stay(ops):
    column = paddle.ones([3, 1])
    with pytest.raises(ValueError, match="One label for each prediction"):
        ops["log_loss"](column, paddle.ones([2, 1]), 0.1)
    with pytest.raises(Exception, match="epsilon swamps the odds"):
        ops["log_loss"](column, column, 200.0)
    with pytest.raises(ValueError, match="Vec is no vector"):
        ops["mv"](column, column)


def test_the_legacy_operators_prove_ours(proof):
    rows = re.findall(r"(?m)^(\w+) +plug-in +(\d+) +0 +(\d+) ", proof.stdout)
    passed = {op for op, count, failed in rows if int(count) >= 12 and failed == "0"}
    assert passed == {*REAL, "label_smooth_grad", "log_loss_grad", "mv_grad", "square"}, (
        proof.stdout
    )
    assert "varies" not in proof.stdout


def test_a_wrong_gradient_and_an_operator_without_a_case_are_findings(proof, phi_command):
    assert proof.returncode == 1
    assert re.search(r"no_gradient is unchecked: Paddle \S+ has no legacy operator", proof.stdout)
    found = re.search(r"square_grad fails.*\n(  wrong values: x_grad.*\n.*\n)(.*)", proof.stdout)
    again = phi_command(*shlex.split(found[2])[1:])
    assert found[1] in again.stdout
    assert "1 passed, 0 fell back, 1 failed" in again.stdout


def test_a_python_without_paddle_is_named(folder, phi_command, tmp_path):
    start = "conform", "--load", folder, "--backend", "paddle:cpu", "--against"
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -S "$@"\n')
    bare.chmod(0o755)
    for python, said in ((bare, "No module named"), (tmp_path / "absent", "No such file")):
        done = phi_command(*start, python)
        assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_the_same_files_build_for_our_runtime(migrated, phi_command, run_python, tmp_path):
    """Those that use neither Eigen nor BLAS."""
    ours, wanted = tmp_path / "ours", ("label_smooth", "where_index")
    ours.mkdir()
    for op in wanted:
        shutil.copy(migrated[0] / f"{op}.cc", ours)
    for name in ("ops.yaml", "backward.yaml"):
        entries = (migrated[0] / name).read_text().split("\n\n")
        (ours / name).write_text("\n".join(e for e in entries if any(op in e for op in wanted)))
    done = phi_command("build", ours, CXXFLAGS="-O0")
    assert done.returncode == 0, done.stderr
    code = f"""
phi.load_plugin({str(ours)!r})
x = np.array([[1, 0]], "float32")
print(phi.label_smooth(x, epsilon=0.5).tolist(), phi.where_index(x).tolist())
print(phi.label_smooth_grad(x, 0.25).tolist())
"""
    assert run_python(code) == "[[0.75, 0.25]] [[0, 0]]\n[[0.75, 0.0]]\n"
