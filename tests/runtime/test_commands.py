import json

import numpy as np
import pytest

from phi_kernels_cli import main


def test_explain_names_the_fallback(capsys):
    assert main(["explain", "pool3d", "1x8x4x10x10", "3", "adaptive=true", "pooling_type=avg"]) == 0
    assert "fallback from onednn to cpu" in capsys.readouterr().out


def test_explain_takes_files_dtypes_and_extra_inputs(capsys, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 3, 8, 8)))
    words = [str(tmp_path / "x.npy"), "filter=4,3,3,3:float64", "strides=[2,1]", "Bias=4:float64"]
    assert main(["explain", "conv2d", *words, "--backend", "cpu", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["kernel"]["dtype"], report["fallback"]) == ("float64", False)
    assert report["outputs"] == ["out: float64[1, 4, 3, 6], row-major"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("explain conv2 1x1", "did you mean"),
        ("explain softmax two", "neither a shape"),
        ("explain softmax 2x3:flaot", "flaot"),
        ("explain softmax missing.npy", "missing.npy"),
        ("explain softmax 99999999x99999999", "99999999"),
        ("explain softmax 2x3 axis=5", "axis is 5"),
        ("explain softmax 2x3:float64 --no-fallback", "fallback=False"),
        ("conform --ops sofmax", "did you mean 'softmax'"),
        ("conform --backend metal", "there are cpu, onednn"),
        ("conform --ops relu --load missing.so", "cannot load"),
    ],
)
def test_a_wrong_call_exits_with_2(capsys, words, message):
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err


def test_conform_is_seeded(capsys):
    def table(seed):
        assert main(["conform", "--ops", "pool2d,cast,matmul", "--seed", seed]) == 0
        return capsys.readouterr().out.partition("\n")[2]

    assert table("5") == table("5") != table("6")


def test_spec_commands_load_nothing_compiled(run_python, tmp_path):
    run_python(
        """
        from phi_kernels_cli import main
        assert main(["gen", "--out", sys.argv[1]]) == main(["check"]) == 0
        assert "phi_kernels" not in sys.modules
        """,
        tmp_path,
        prelude="import sys\n",
    )
