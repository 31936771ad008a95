"""One plug-in in ONNX models, in PyTorch, in a wheel and under `bench`. Each loads in a child."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import phi_kernels as phi

pytestmark = pytest.mark.unsanitized

WITH_MODELS = """
import sys, numpy as np, pytest, phi_kernels as phi
from onnx import TensorProto, helper, numpy_helper

def node(op, inputs, outputs, domain="phi", **attributes):
    return helper.make_node(op, inputs, outputs, domain=domain, **attributes)

def graph(nodes, inputs, outputs, **constants):
    fed, fetched = (list(map(helper.make_empty_tensor_value_info, n)) for n in (inputs, outputs))
    stored = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    return helper.make_graph(nodes, "g", fed, fetched, stored)

def load(*args, **constants):
    opsets = [helper.make_opsetid("", 17)]
    model = helper.make_model(graph(*args, **constants), opset_imports=opsets)
    with open("guest.onnx", "wb") as file:
        file.write(model.SerializeToString())
    return phi.load("guest.onnx")

phi.load_plugin(sys.argv[1])
x = np.arange(6, dtype="f").reshape(1, 6)
"""


def succeeded(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def guest(tmp_path_factory, phi_command):
    source = Path(__file__).parent / "plugins/guest"
    folder = shutil.copytree(source, tmp_path_factory.mktemp("plugins") / "guest")
    done = phi_command("build", folder, "--wheel", "--wheel-version", "1.2")
    assert (done.returncode, done.stderr) == (0, "")
    return folder


@pytest.fixture(scope="module")
def site(guest, tmp_path_factory):
    """Where pip has installed the wheel."""
    target = tmp_path_factory.mktemp("site")
    (wheel,) = guest.glob("build/dist/*")
    assert wheel.name == f"guest-1.2-py3-none-{sysconfig.get_platform().replace('-', '_')}.whl"
    command = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target"]
    succeeded(subprocess.run([*command, target, wheel], capture_output=True, text=True))
    return target


def test_every_attribute_type_reaches_the_kernel(guest, run_python):
    script = """
        seen = []
        phi.register_kernel("takes_all")(lambda x, *rest: (seen.append(rest), x)[1])
        given = dict(
            flag=1, small=-2**31, large=2**62 + 1, single=0.25,
            wide=numpy_helper.from_array(np.array(0.1)), text="é'", ints=[1, -2], floats=[0.5, 1.0],
            texts=["a", ""], sizes=[2**40], number=2**62 + 1, dtype=TensorProto.INT8,
        )
        names = ["x", "more", "more", "maybe"]
        call = node("takes_all", ["x", "w", "x", ""], ["y"], input_names=names, **given)
        load([call], ["x"], ["y"], w=-x).run({"x": x})
        ((more, maybe, *attributes),) = seen
        assert np.array_equal(more, [-x, x]) and maybe is None
        assert attributes == list((given | dict(flag=True, wide=0.1, dtype="int8")).values())
        with pytest.raises(phi.ModelError, match="name each in input_names"):
            load([node("takes_all", ["x", "x"], ["y"])], ["x"], ["y"])
        """
    run_python(script, guest, prelude=WITH_MODELS)


def test_mapped_nodes_extras_and_passes(guest, run_python):
    script = """
        theirs = dict(domain="com.example")
        nodes = [
            node("Neg", ["x"], ["a"], ""),
            node("Windows", ["two", "a"], ["view", "", "sums"], mode="sum", slope=0.1, **theirs),
            node("Windows", ["", "x"], ["", "", "wide"], size=4, **theirs),
            node("gated", ["sums", "sums"], ["gated"], gain=0.5),
            node("Relu", ["gated"], ["b"], ""),
            node("Exp", ["x"], ["c"], ""),  # It must not take the buffer that `view` still reads.
            node("Add", ["view", "c"], ["d"], ""),
            node("Softplus", ["x"], ["soft"], **theirs),
        ]
        program = load(nodes, ["x"], ["wide", "b", "d", "soft"], two=np.float32([2]))
        for _ in range(2):
            wide, b, d, soft = program.run({"x": x}).values()
            assert wide.tolist() == [[6, 14]] and b.tolist() == [[2, 50, 162]]
            assert np.allclose(d, np.exp(x) - x) and np.allclose(soft, np.logaddexp(0, 2 * x) / 2)
        for outputs, more, message in [
            (["y"], dict(mode="max"), "with mode='max'"), (["", "y"], {}, "output number 1")
        ]:
            with pytest.raises(phi.UnsupportedError, match=message):
                load([node("Windows", ["", "x"], outputs, **more, **theirs)], ["x"], ["y"])

        # A plug-in's operator may be random, so constant inputs do not make it a constant.
        draws = iter(range(9))
        phi.register_kernel("gated", name="draw")(lambda x: x * 0 + next(draws))
        program = load([node("gated", ["w"], ["y"])], [], ["y"], w=np.float32([1]))
        assert program.run({})["y"].item() != program.run({})["y"].item()
        """
    run_python(script, guest, prelude=WITH_MODELS)


def test_a_saved_program_names_the_plugin_that_it_needs(guest, run_python, tmp_path):
    script = """
        call = node("Windows", ["", "x"], ["", "", "y"], "com.example")
        branch = graph([call], [], ["y"])
        choice = node("If", ["c"], ["z"], "", then_branch=branch, else_branch=branch)
        for name, last in (("plain", call), ("branched", choice)):
            load([last], ["x"], last.output[-1:], c=np.array(True)).save(f"{sys.argv[2]}/{name}")
            (y,) = phi.load(f"{sys.argv[2]}/{name}").run({"x": x}).values()
            assert y.tolist() == [[1, 5, 9]]
        """
    run_python(script, guest, tmp_path, prelude=WITH_MODELS)
    for name in ("plain", "branched"):
        with pytest.raises(phi.ModelError, match="windows; load the plug-in guest first"):
            phi.load(tmp_path / name)


def test_in_pytorch(guest, run_python):
    pytest.importorskip("torch")
    script = """
        import sys, pytest, torch, phi_kernels.torch as ops
        from torch._dynamo.testing import CompileCounterWithBackend
        phi.load_plugin(sys.argv[1])
        ops.register_operators()

        def layer(x):
            sums, _ = ops.windows(x.detach(), None, 4)
            return ops.gated(x[:, : sums.shape[1]], gate=sums, gain=3.0), sums.shape[1]

        counter = CompileCounterWithBackend("aot_eager")
        compiled = torch.compile(layer, backend=counter, dynamic=True, fullgraph=True)
        for columns in range(11, 40):
            x = torch.randn(2 + columns % 5, columns, requires_grad=True)
            (y, count), sums = compiled(x), x.detach().unfold(1, 4, 2).sum(2)
            assert count == sums.shape[1]
            torch.testing.assert_close(y, 3 * sums * x[:, :count])
            torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0][:, :count], 3 * sums)
        assert counter.frame_count == 1

        torch.library.opcheck(torch.ops.phi.gated.default, (x,), dict(gate=x.detach(), gain=2.0))
        with pytest.raises(phi.UnsupportedError, match="no gradient by gate"):
            ops.gated(x, gate=x).sum().backward()
        gate = np.float32([2, 5])
        assert phi.grad(lambda x: phi.sum(phi.gated(x, gate=gate)))(gate * 0).tolist() == [2, 5]
        """
    run_python(script, guest)


def test_an_installed_wheel_is_found_by_name(site, run_python, phi_command):
    script = """
        from guest_ops import windows
        from phi_kernels.onnx_mappings import MAPPINGS
        phi.load_plugin("guest")
        assert windows is phi.windows and phi.gated(np.float32([2]), gain=3).item() == 6
        assert MAPPINGS["com.example", "Windows"].op == "windows"
        """
    run_python(script, PYTHONPATH=str(site))
    words = [
        "conform",
        "--load",
        "guest",
        "--ops",
        "windows",
        "--cases",
        "5",
        "--dtypes",
        "float32",
        "--jobs",
        "1",
    ]
    assert "5 passed" in succeeded(phi_command(*words, PYTHONPATH=str(site)))
    assert not list(site.rglob("*.cc"))
    with pytest.raises(phi.PluginError, match="no file, folder or installed plug-in"):
        phi.load_plugin("guest")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"release": "0.0.1"}, "phi-kernels 0.0.1 and this is"), ({"abi": 1}, "ABI 1 and this")],
)
def test_a_wheel_of_another_release_is_refused(site, tmp_path, monkeypatch, change, message):
    record = shutil.copytree(site, tmp_path / "site") / "guest_phi_plugin/build/plugin.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    monkeypatch.syspath_prepend(tmp_path / "site")
    with pytest.raises(phi.PluginError, match=f"installed plug-in guest: .*{message}.*a wheel"):
        phi.load_plugin("guest")


def test_a_record_of_version_1_still_opens(guest, tmp_path, run_python):
    record = shutil.copytree(guest, tmp_path / "guest") / "build/plugin.json"
    fields = json.loads(record.read_text())
    old = {"version": 1, **{key: fields[key] for key in ("abi", "library", "inputs")}}
    record.write_text(json.dumps(old))
    (tmp_path / "guest/skipped_then.cu").touch()
    script = "import sys; phi.load_plugin(sys.argv[1]); print(phi.windows([[1., 2, 3]])[0].item())"
    assert run_python(script, tmp_path / "guest") == "6.0\n"


def test_two_plugins_cannot_map_one_node(guest, tmp_path, phi_command, run_python):
    (tmp_path / "onnx.yaml").write_text("- {domain: com.example, op_type: Windows, op: relu}")
    assert "-py3-none-any.whl" in succeeded(phi_command("build", tmp_path, "--wheel"))
    script = """
        import sys, pytest
        phi.load_plugin(sys.argv[1])
        with pytest.raises(phi.PluginError, match="com.example.Windows to relu"):
            phi.load_plugin(sys.argv[2])
        assert not hasattr(phi, "windows")
        """
    run_python(script, tmp_path, guest)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{domain: d, op_type: T}", "needs the keys"),
        ("{domain: d, op_type: T, op: rleu}", "no operator is named 'rleu'"),
        ("{domain: '', op_type: Relu, op: relu}", "have their meaning already"),
        ("{domain: d, op_type: T, op: relu, input: [x]}", "did you mean 'inputs'"),
        ("{domain: d, op_type: T, op: relu, inputs: x}", "expected a list"),
        ("{domain: d, op_type: T, op: relu, attributes: {a: b}}", "of relu is named 'b'"),
        ("{domain: d, op_type: T, op: split, outputs: [out]}", "keep their order"),
        ("{domain: d, op_type: First, op: relu}", "mapped twice"),
    ],
)
def test_a_wrong_mapping_is_reported_with_its_line(tmp_path, capsys, entry, message):
    from phi_kernels_cli import main

    (tmp_path / "onnx.yaml").write_text(f"- {{domain: d, op_type: First, op: relu}}\n- {entry}")
    assert main(["build", str(tmp_path)]) == 1
    error = capsys.readouterr().err
    assert "onnx.yaml:2: error: " in error and message in error


def test_bench_times_an_operator_beside_its_reference_and_pytorch(guest, phi_command):
    pytest.importorskip("torch")
    words = ["bench", "--load", guest, "--op", "windows", "width=2", "--rounds", 1, "--json"]
    sizes = ["--shape", "3x8", "--shape", "2x9:float64"]
    done = phi_command(*words, *sizes, "--torch", "x.unfold(1, width, 2).sum(2)")
    rows = json.loads(succeeded(done))["rows"]
    assert [row["call"] for row in rows] == [
        "windows(x=float32[3, 8], width=2)",
        "windows(x=float64[2, 9], width=2)",
    ]
    names = [time["name"] for time in rows[0]["times"]]
    assert names == ["cpu/guest", "PyTorch", "NumPy reference, in float64"]


def test_bench_times_a_kernel_beside_the_built_in_one_if_they_agree(tmp_path, phi_command):
    (tmp_path / "kernels.py").write_text(
        "import phi_kernels as phi\n"
        "@phi.register_kernel('relu', backend='cpu')\n"
        "def mine(x): return x * (x > 0) if x.ndim == 1 else abs(x)\n"
    )
    words = ["bench", "--load", tmp_path, "--op", "relu", "--rounds", 1]
    done = phi_command(*words, "--shape", "40", "--shape", "5x8")
    right, wrong, _ = done.stdout.split("\n\n")
    assert done.returncode == 1 and "cpu/mine" in right and "built-in onednn/" in right
    assert wrong.count("disagree: ") == 2 and " ms " not in wrong
    done = phi_command(*words, "40:float64")
    assert done.returncode == 2 and "no kernel of the plug-in takes this call" in done.stderr
