"""Paddle's own complete spec sets."""

import json

import pytest

from phi_codegen.spec import load_specs

SETS = {"2022-11": (704, 154, 2, 0), "2025-01": (1367, 544, 67, 116)}


@pytest.mark.parametrize("year", SETS)
def test_every_entry_is_modelled_without_an_error(paddle_yaml, year):
    specs = load_specs(paddle_yaml / year)
    counts = tuple(map(len, (specs.definitions, specs.compat, specs.versions, specs.onednn)))
    assert counts == SETS[year]
    assert {found.severity for found in specs.diagnostics} == {"warning"}


def test_paddles_real_mistakes_are_found(phi_kernels_command, paddle_yaml):
    run = phi_kernels_command("check", "--yaml", paddle_yaml / "2025-01")
    assert run.status == 0
    assert "pool3d_grad: kernel.param: 'kernel_size' is not an argument" in run.out
    assert "static_ops.yaml:935:3: warning: key 'interfaces' is already set" in run.out


def test_signatures_equal_paddles_headers(phi_kernels_command, paddle_yaml):
    listed = phi_kernels_command("list", "--yaml", paddle_yaml / "2025-01", "--json").json
    ours = {
        (row["op"], kernel["name"]): [param["type"] for param in kernel["params"]]
        for row in listed
        for kernel in row["kernels"]
    }
    rows = list(map(json.loads, (paddle_yaml / "signatures-2025.jsonl").read_text().splitlines()))
    assert len(rows) == 735
    assert [row for row in rows if ours.get((row["op"], row["kernel"])) != row["params"]] == []


@pytest.mark.parametrize("year", SETS)
def test_generated_stubs_pass_check(phi_kernels_command, paddle_yaml, tmp_path, year):
    folder = paddle_yaml / year
    assert (
        phi_kernels_command("gen", "--yaml", folder, "--target", "paddle", "--out", tmp_path).status
        == 0
    )
    run = phi_kernels_command("check", "--yaml", folder, tmp_path, "--json")
    assert (run.status, run.json) == (0, [])
    assert f"checked {len(load_specs(folder).kernels)} registrations" in run.err


def test_diff_between_the_years(phi_kernels_command, paddle_yaml):
    run = phi_kernels_command("diff", paddle_yaml / "2022-11", paddle_yaml / "2025-01")
    assert "breaking: argsort: 'bool stable' added after 'descending'" in run.out
    assert "breaking: conv2d: 'bool use_addto' is now an extra" in run.out
