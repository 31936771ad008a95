"""What travels to a GPU's machine, from an index of empty wheels."""

import os
import subprocess
import sys
import zipfile


def test_only_the_missing_wheels_are_kept(checkout, tmp_path):
    index, folder = tmp_path / "index", tmp_path / "wheels"
    index.mkdir()
    needs = {"absent": ["inner", "old_enough"], "inner": [], "old_enough": [], "too_old": []}
    for name, requirements in needs.items():
        fields = [f"Name: {name}", "Version: 2", *(f"Requires-Dist: {r}" for r in requirements)]
        with zipfile.ZipFile(index / f"{name}-2-py3-none-any.whl", "w") as wheel:
            metadata = "\n".join(["Metadata-Version: 2.1", *fields, ""])
            wheel.writestr(f"{name}-2.dist-info/METADATA", metadata)
            wheel.writestr(f"{name}-2.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    (tmp_path / "needs").write_text("absent\nold_enough>=1\ntoo-old>=2\nnamed>=9\n")
    (tmp_path / "has").write_text("Old.Enough==1\r\ntoo_old==1\nnamed @ file:///named\n-e .\n")
    script = checkout / "cmake/gpu_wheels.py"
    subprocess.run(
        [sys.executable, script, tmp_path / "needs", folder, "--has", tmp_path / "has"],
        env={**os.environ, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index)},
        check=True,
    )
    kept = {wheel.name.partition("-")[0] for wheel in folder.iterdir()}
    assert kept == {"absent", "inner", "too_old"}
