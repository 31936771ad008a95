"""Paddle's dialect in a plug-in. Nothing unloads, so each test loads it in a child."""

import shutil

import pytest

pytestmark = pytest.mark.unsanitized

PRELUDE = """
import sys, numpy as np, pytest, phi_kernels as phi
from phi_kernels.registry import Meta, infer_meta
phi.load_plugin(sys.argv[1])
x = np.array([3, -1, 2, 0], np.float32)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory, checkout, phi_command, run_python):
    folder = tmp_path_factory.mktemp("plugins") / "dialect"
    shutil.copytree(checkout / "tests/runtime/plugins/dialect", folder)
    done = phi_command("build", folder, CXXFLAGS="-O0")
    assert done.returncode == 0, done.stdout + done.stderr
    return lambda script: run_python(script, folder, prelude=PRELUDE)


def test_sizes_from_data_optional_tensors_and_constants(run):
    run("""
        assert infer_meta("positives", x) == [Meta((-1,), "float32"), None]
        out, count = phi.positives(x)
        assert out.tolist() == [3, 2] and count is None
        out, count = phi.positives(x, -1, with_count=True)
        assert out.tolist() == [3, 2, 0] and count.tolist() == 3
        assert phi.positives(x, 9).out.shape == phi.positives(x[:0]).out.shape == (0,)
        assert phi.positives(x.astype(np.float16)).out.tolist() == [3, 2]
        with pytest.raises(phi.ArgumentValueError, match="positives: floor has 2 elements"):
            phi.positives(x, [1, 2])

        assert phi.misshapen(x, 5, 2).shape == (5, 2)
        with pytest.raises(phi.KernelError, match=r"as float32.5, 3.; expected float32.-1, 2."):
            phi.misshapen(x, 5, 3)
        with pytest.raises(phi.KernelError, match="must Resize"):
            phi.misshapen(x, 5, 2, resizes=False)

        assert [row.tolist() for row in phi.rows_of(np.ones((2, 3), "f"), 1)] == [0, 1, 2]
        with pytest.raises(phi.ArgumentValueError, match="has no axis 40"):
            phi.rows_of(x, 40)
    """)


def test_entries_and_forms_in_place(run):
    run("""
        strided, half, spare = np.zeros(6, "f"), np.ones(2, np.float16), np.zeros(2, "f")
        tensors = [x, strided[::-2]]
        out, spare_out = phi.bump_all_(tensors)
        assert out is tensors and spare_out == []
        assert x.tolist() == [3.125, -1, 2, 0] and strided.tolist() == [0] * 5 + [0.125]
        phi.bump_all_([half], [spare], 2)
        assert half.tolist() == [3, 1] and spare.tolist() == [-2, 0]
        with pytest.raises(phi.ArgumentValueError, match="x and spare may share memory"):
            phi.bump_all_([x], [x[1:]])

        assert phi.reversed_copy_(x) is x and x.tolist() == [0, 2, -1, 3.125]
        assert phi.reverse_into_(x, x) is x and x.tolist() == [3.125, -1, 2, 0]
        with pytest.raises(phi.ArgumentValueError, match=r"output is float32.2. and cannot hold"):
            phi.reverse_into_(spare, x)

        from phi_kernels import _native
        seen = _native.observe("bump_all_", {"x": [x]}, 255, 0)["outputs"]["out"][0]
        assert seen.tolist() == [3.25, -1, 2, 0] and x[0] == 3.125
    """)


def test_invoke_and_place(run):
    run("""
        assert phi.sevens([2], "int64").tolist() == [7, 7]
        assert phi.sevens_square().tolist() == [[7, 7], [7, 7]]
        assert phi.kernels("sevens_square") == phi.kernels("full")
        assert infer_meta("sevens", [2, 5]) == [Meta((2, 5), "float32")]
        with pytest.raises(phi.ArgumentValueError, match="sevens: place is 'moon'"):
            phi.sevens([2], place="moon")
        with pytest.raises(phi.ArgumentValueError, match="register one for that operator"):
            phi.register_kernel("sevens")(lambda *_: None)

        loss = lambda x: phi.sum(phi.reversed_copy(x) * [1, 2, 3, 4])
        assert phi.grad(loss)(x).tolist() == [4, 3, 2, 1]
        program = phi.capture(lambda x: phi.reversed_copy_grad(x) + phi.sevens([4]), x)
        for _ in range(3):
            assert [out.tolist() for out in program.run({"x": x}).values()] == [[7, 9, 6, 10]]

        assert phi.count_up(x, [0.5, 2], place="cpu").tolist() == [1.5, 3]
        assert phi.count_up(x, [2**60], "int64").tolist() == [2**60 + 1]
    """)
