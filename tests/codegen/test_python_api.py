"""python_api_info.yaml and the `python_api` key."""

import pytest

INFO = """\
- op : scale_
  name : [paddle.scale_,paddle.Tensor.scale_]
  args_alias :
    x : [input]
    use_default_mapping : True
  pre_process :
    static_func : ScalePreProcess(x, scale)
- op : window
  name : [paddle.window]
  args_mapper : {func : WindowMapper}
"""
KEY = """\
  python_api :
    name : [paddle.scale]
    args_alias : {bias : [offset]}
  backward : scale_grad
"""


@pytest.fixture
def specs(edit_specs):
    folder = edit_specs("ops.yaml", "  backward : scale_grad\n", KEY)
    (folder / "python_api_info.yaml").write_text(INFO)
    return folder


def test_every_command_reads_them_in_silence(phi_kernels_command, specs, tmp_path):
    for words in (
        ("check", "--strict", "--yaml", specs),
        ("list", "--yaml", specs),
        ("diff", specs, specs),
        ("gen", "--yaml", specs, "--target", "paddle", "--out", tmp_path / "out"),
    ):
        run = phi_kernels_command(*words)
        assert run.status == 0 and "python_api" not in run.out + run.err


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("python_api_info.yaml", "op : window", "op : windw", "did you mean 'window'?"),
        ("python_api_info.yaml", "x : [input]", "y : [input]", "'y' is not an argument"),
        ("python_api_info.yaml", "static_func", "statik_func", "did you mean 'static_func'?"),
        ("python_api_info.yaml", ": True", ": 3", "write true or false"),
        ("ops.yaml", "{bias :", "{bais :", "python_api.args_alias: 'bais' is not an argument"),
    ],
)
def test_a_mistake_in_them_is_found(phi_kernels_command, specs, edit_specs, file, old, new, words):
    run = phi_kernels_command("check", "--yaml", edit_specs(file, old, new))
    assert run.status == 1 and words in run.out and "1 error, 0 warnings" in run.out
