"""`new`, `build`, plug-in folders and Python kernels. Nothing unloads, so each loads in a child."""

import json
import shutil
import subprocess
import sys

import pytest

import phi_kernels as phi

pytestmark = pytest.mark.unsanitized


def succeeded(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory, phi_command):
    folder = tmp_path_factory.mktemp("odd $path #1") / "my_op"
    succeeded(phi_command("new", folder))
    assert "2 files compiled" in succeeded(phi_command("build", folder))
    return folder


@pytest.fixture
def copied(built, tmp_path):
    return shutil.copytree(built, tmp_path / "my_op")


def run_its_tests(folder):
    command = [sys.executable, "-m", "pytest", "-q", "--conform-cases=5"]
    return succeeded(subprocess.run(command, cwd=folder, capture_output=True, text=True))


def test_a_new_operator_passes_its_own_tests(built):
    assert "9 passed" in run_its_tests(built)  # Known values, and 2 operators in 4 dtypes.


@pytest.mark.parametrize("kind", [["--backend"], ["--op", "conv2d"]])
def test_a_new_backend_or_kernel_passes_its_own_tests(tmp_path, phi_command, kind):
    succeeded(phi_command("new", tmp_path / "mine", *kind))
    succeeded(phi_command("build", tmp_path / "mine"))
    assert "passed" in run_its_tests(tmp_path / "mine")


def test_the_operator_is_like_a_built_in_one(built, run_python):
    script = """
        import inspect, pickle, sys
        sys.path.append(sys.argv[1] + "/build/python")
        from my_op_ops import my_op
        assert my_op is phi.my_op is pickle.loads(pickle.dumps(my_op))
        assert list(inspect.signature(my_op).parameters)[:2] == ["x", "scale"]
        with phi.extra_attrs(my_op_offset=1):
            assert my_op([2.0], 3).item() == 13 and phi.my_op_grad([2.0], [1.0]).item() == 4
        phi.load_plugin(sys.argv[1])
        """
    run_python(script, built)
    assert "def my_op(\n    x: TensorLike" in (built / "build/python/my_op_ops.pyi").read_text()


def test_an_edit_is_noticed_and_only_it_is_compiled(built, phi_command, run_python):
    assert "0 files compiled" in succeeded(phi_command("build", built))
    source = built / "kernel.cc"
    original = source.read_text()
    script = """
        import subprocess, sys, pytest
        from pathlib import Path
        folder = Path(sys.argv[1])
        phi.load_plugin(folder)
        source = folder / "kernel.cc"
        source.write_text(source.read_text().replace("scale * in[i]", "in[i] * scale"))
        with pytest.raises(phi.PluginError, match="kernel.cc has changed since it was built"):
            phi.load_plugin(folder)
        subprocess.run([sys.executable, "-m", "phi_kernels", "build", folder], check=True)
        with pytest.raises(phi.PluginError, match="restart Python"):
            phi.load_plugin(folder)
        assert phi.my_op([3.0]).item() == 9
        """
    assert "1 file compiled" in run_python(script, built)
    assert source.read_text() != original


def test_a_failed_build_keeps_the_last_library(copied, phi_command):
    library = (copied / "build/my_op.so").read_bytes()
    (copied / "kernel.cc").write_text("int broken(")
    done = phi_command("build", copied)
    assert done.returncode == 1 and "kernel.cc:1" in done.stderr
    assert (copied / "build/my_op.so").read_bytes() == library


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("float scale=1.0)", "flaot scale=1.0)", 1, "ops.yaml:2"),
        ("my_op_offset", "nothing", 1, "nothing"),
        ("- op : my_op", "- op : relu", 1, "my_op"),
    ],
)
def test_a_wrong_spec_is_reported(copied, phi_command, old, new, status, message):
    spec = copied / "ops.yaml"
    spec.write_text(spec.read_text().replace(old, new))
    done = phi_command("build", copied)
    assert done.returncode == status and message in done.stderr


def test_a_second_operator_of_one_name_is_refused(built, copied, run_python):
    script = """
        import sys, pytest
        phi.load_plugin(sys.argv[1])
        with pytest.raises(phi.PluginError, match="is already registered"):
            phi.load_plugin(sys.argv[2])
        assert phi.my_op([3.0]).item() == 9
        """
    run_python(script, built, copied)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: json.dumps({**record, "abi": 1}), "built for ABI 1 and this"),
        (lambda record: json.dumps({**record, "version": 99}), "format version 99"),
        (lambda record: json.dumps(record)[:30], "plugin.json is damaged"),
        (lambda record: "[]", "plugin.json is damaged"),
        (lambda record: json.dumps({**record, "inputs": [[1, ""]]}), "plugin.json is damaged"),
        (lambda record: json.dumps({**record, "library": "\0"}), "plugin.json is damaged"),
    ],
)
def test_a_build_that_does_not_fit_is_refused(copied, change, message):
    record = copied / "build/plugin.json"
    record.write_text(change(json.loads(record.read_text())))
    with pytest.raises(phi.PluginError, match=message):
        phi.load_plugin(copied)
    assert not hasattr(phi, "my_op")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["relu"], "--op relu"),
        (["load_plugin"], "exists already"),
        (["My Op"], "cannot be a name"),
        (["class"], "reserved"),
        (["mine", "--op", "sofmax"], "softmax"),
        (["cpu", "--backend"], "taken"),
    ],
)
def test_new_refuses_a_bad_name(tmp_path, phi_command, words, message):
    done = phi_command("new", tmp_path / words[0], *words[1:])
    assert done.returncode == 2 and message in done.stderr
    assert not list(tmp_path.iterdir())


def test_new_writes_over_nothing(copied, phi_command):
    (copied / "kernel.cc").write_text("mine")
    assert phi_command("new", copied).returncode == 2
    assert (copied / "kernel.cc").read_text() == "mine"


def test_an_operator_with_no_cpp_at_all(tmp_path, phi_command, run_python):
    (tmp_path / "ops.yaml").write_text(
        "- op : halve\n  args : (Tensor x)\n  output : Tensor(out)\n"
        "  infer_meta : {func : UnchangedInferMeta}\n  kernel : {func : halve}\n"
    )
    (tmp_path / "kernels.py").write_text(
        "import phi_kernels as phi\nphi.register_kernel('halve')(lambda x: x / 2)\n"
    )
    succeeded(phi_command("build", tmp_path))
    script = "import sys; phi.load_plugin(sys.argv[1]); print(phi.halve(np.float32([3])).item())"
    assert run_python(script, tmp_path) == "1.5\n"


def test_every_attribute_type_and_empty_lists_reach_a_kernel_from_a_saved_model(
    tmp_path, phi_command, run_python
):
    values = {
        "bool": True,
        "int": -(2**31),
        "int64_t": 2**62 + 1,
        "float": 0.25,
        "double": 0.1,
        "str": "é, '",
        "int[]": [1, -2],
        "int64_t[]": [2**62 + 1],
        "float[]": [0.5, -1.0],
        "double[]": [0.1, 1e300],
        "str[]": ["a", ""],
        "IntArray": [2**40, 3],
        "Scalar": 2**62 + 1,
        "DataType": "int8",
    }
    args = ", ".join(f"{kind} a{number}" for number, kind in enumerate(values))
    (tmp_path / "ops.yaml").write_text(
        f"- op : takes_all\n  args : (Tensor x, {args})\n  output : Tensor(out)\n"
        "  infer_meta : {func : UnchangedInferMeta, param : [x]}\n  kernel : {func : takes_all}\n"
    )
    succeeded(phi_command("build", tmp_path))
    script = """
        import json, sys
        phi.load_plugin(sys.argv[1])
        seen, x = [], np.ones(1, "f")
        phi.register_kernel("takes_all")(lambda x, *attributes: (seen.append(attributes), x)[1])
        full = json.loads(sys.argv[2])
        for values in (full, [[] if isinstance(value, list) else value for value in full]):
            phi.capture(lambda x: phi.takes_all(x, *values), x).save(sys.argv[1] + "/model.phi")
            seen.clear()
            phi.load(sys.argv[1] + "/model.phi").run({"x": x})
            assert [list(attributes) for attributes in seen] == [values], seen
        """
    run_python(script, tmp_path, json.dumps(list(values.values())))
