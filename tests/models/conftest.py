import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def rapidocr(tmp_path_factory):
    """A folder with that package, whose wheel holds its models, and with what it needs."""
    folder = tmp_path_factory.mktemp("rapidocr")
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--target",
        folder,
    ]
    subprocess.run([*install, "rapidocr==3.10.0"], check=True)
    return folder
