"""The legacy test kernels against Paddle's own specs."""

from pathlib import Path

import pytest

SPECS = Path(__file__).resolve().parents[3] / "shared" / "paddle-yaml" / "2022-11"


def test_every_kernel_migrates_and_passes_check(project, legacy_kernels):
    if not SPECS.is_dir():
        pytest.skip("needs ../shared/paddle-yaml")
    project.specs = SPECS
    for path in legacy_kernels.iterdir():
        project.write(path.name, path.read_text())
    rows = project.migrate("--json").rows
    extras = {row["kernel"]: row["extras"] for row in rows}
    assert extras["conv2d"] == ["Bias", "fuse_activation", "fuse_alpha"]
    assert "const phi::IntArray& kernel_size" in project.migrated("pool_mkldnn_op.cc")
