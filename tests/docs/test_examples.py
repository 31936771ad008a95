import subprocess
import sys

import pytest


def test_the_examples_run(follow, page):
    problem = follow(page)
    assert not problem, problem


def test_the_tour_fits_a_screen(checkout):
    shown = subprocess.check_output([sys.executable, checkout / "examples/tour.py"], text=True)
    for part in ("- op : conv2d", "const DenseTensor& filter", "conv2d -> ", "fuse_activation='"):
        assert part in shown
    assert len(shown.splitlines()) <= 32


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("```python\nx = 1\n```\n\n```python\nassert x == 2\n```", "line 6"),
        ("```python\nprint(12)\n```\n\n```output\n1\n```", "output differs"),
        ("1. Then:\n\n   ```sh\n   false\n   true\n   ```", "exit status 1"),
        ("```console\n$ echo one two\none ... three\n```", "output differs"),
        ("```console\n$ false\n...\n```", "exit status 1"),
        ("```sh\nmake nothing\n```", "no target nothing"),
        ("<!-- not run: slow -->\n```sh\nphi-kernels list --jsno\n```", "--jsno"),
        ("<!-- not run: slow -->\n```python\nx = (\n```", "SyntaxError"),
        ("<!-- file: a/b -->\n```text\nc\n```\n```sh\ngrep d a/b\n```", "exit status 1"),
        ("```bash\ntrue\n```", "name the language"),
    ],
)
def test_a_stale_example_is_caught(follow, tmp_path, text, problem):
    (tmp_path / "page.md").write_text(text + "\n")
    assert problem in follow(tmp_path / "page.md")
