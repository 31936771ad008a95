"""Python's imports keep the contracts of .importlinter, and each contract can be broken."""

import configparser
import os
import shutil
import subprocess
import sys

import pytest

ROOTS = ("codegen", "phi_kernels/python")
GENERATOR, PACKAGE = "codegen/phi_codegen", "phi_kernels/python/phi_kernels"

# The contract, the file that breaks it, and what that file imports.
BREACHES = [
    ("pure", f"{GENERATOR}/commands/migrate.py", "phi_kernels.errors"),
    ("entry", f"{PACKAGE}_cli/__init__.py", "phi_kernels"),
    ("entry", f"{PACKAGE}_cli/__init__.py", "phi_kernels_cli.pytest_hooks"),
    ("package", f"{PACKAGE}/autograd/tape.py", "phi_kernels"),
    ("codegen", f"{GENERATOR}/spec/model.py", "phi_codegen.drift"),
    ("codegen", f"{GENERATOR}/in_no_layer.py", "os"),
    ("package", f"{PACKAGE}/plugins.py", "phi_kernels.authoring.scaffold"),
    ("package", f"{PACKAGE}/conformance/draw.py", "phi_kernels.benchmarks"),
    ("package", f"{PACKAGE}/in_no_layer.py", "os"),
    ("package", f"{PACKAGE}/readers/einsum.py", "phi_kernels.programs.plans"),
    ("package", f"{PACKAGE}/ir/builder.py", "phi_kernels.readers"),
    ("capture", f"{PACKAGE}/programs/recording.py", "phi_kernels.programs.dynamic_sizes"),
    ("cycles", f"{PACKAGE}/conformance/findings.py", "phi_kernels.conformance.checks"),
]


@pytest.fixture
def tree(checkout, tmp_path):
    shutil.copy(checkout / ".importlinter", tmp_path)
    for root in ROOTS:
        shutil.copytree(checkout / root, tmp_path / root, ignore=shutil.ignore_patterns("*.pyc"))
    # The linter sees only .py files, and would take an import of this for one of the package.
    (tmp_path / PACKAGE / "_native.py").touch()
    return tmp_path


def lint_imports(tree, *words):
    # -S, or an editable install would stand in for the tree.
    script = "from importlinter.cli import lint_imports_command; lint_imports_command()"
    path = os.pathsep.join([*(str(tree / root) for root in ROOTS), *sys.path])
    return subprocess.run(
        [sys.executable, "-S", "-c", script, "--no-cache", *words],
        cwd=tree,
        env={**os.environ, "PYTHONPATH": path, "COLUMNS": "200"},
        capture_output=True,
        text=True,
    )


def test_the_imports_keep_their_contracts(tree):
    done = lint_imports(tree)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_contract_is_put_to_the_test(checkout):
    config = configparser.ConfigParser()
    config.read(checkout / ".importlinter")
    contracts = {name.rpartition(":")[2] for name in config.sections() if ":contract:" in name}
    assert contracts == {contract for contract, *_ in BREACHES}


@pytest.mark.parametrize(("contract", "file", "module"), BREACHES)
def test_a_breach_is_found(tree, contract, file, module):
    with open(tree / file, "a") as source:
        source.write(f"\ndef later():\n    import {module}\n")
    done = lint_imports(tree, "--contract", contract)
    assert done.returncode == 1 and "0 kept, 1 broken" in done.stdout, done.stdout + done.stderr
