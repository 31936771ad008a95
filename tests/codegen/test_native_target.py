import ast
import re
import shutil
import subprocess

import pytest

from phi_codegen.spec import default_yaml_dir, load_specs
from phi_codegen.targets.native import cpp, render

ENTRY = """
- op : {name}
  args : ({args})
  output : Tensor(out)
  infer_meta : {{func : Infer}}
  kernel : {{func : {name}}}
"""


def rendered(folder):
    specs = load_specs(folder)
    assert not specs.diagnostics
    return render(specs)


def assert_compiles(checkout, folder, files, source):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    includes = [
        checkout / "contexts/include",
        folder / "include",
    ]
    command = [
        "g++",
        "-std=c++20",
        "-fsyntax-only",
        *(f"-I{path}" for path in includes),
        folder / source,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_output_is_the_same_wherever_the_specs_lie(tmp_path):
    shutil.copytree(default_yaml_dir(), tmp_path / "yaml")
    ours = rendered(default_yaml_dir())
    assert ours == rendered(tmp_path / "yaml") and not ours.warnings


def test_a_changed_entry_changes_only_its_own_sources(tmp_path):
    ops = shutil.copytree(default_yaml_dir(), tmp_path / "yaml") / "ops.yaml"
    before = rendered(ops.parent).files
    ops.write_text(ops.read_text().replace("NaN stays NaN.", "It keeps NaN."))
    after = rendered(ops.parent).files
    changed = {name for name in after if after[name] != before[name]}
    assert changed == {"ops/relu.cc", "python/_ops.pyi", "docs/operators.md"}


def test_a_family_file_is_read_like_ops_yaml(tmp_path):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/family.yaml").write_text(ENTRY.format(name="odd", args="Tensor x"))
    assert "ops/odd.cc" in rendered(tmp_path).files
    shutil.copy(tmp_path / "ops/family.yaml", tmp_path / "ops.yaml")
    assert [found.code for found in load_specs(tmp_path).diagnostics] == ["duplicate-op"]


def test_the_stub_has_types_defaults_and_docstrings():
    stub = ast.parse(rendered(default_yaml_dir()).files["python/_ops.pyi"])
    softmax = next(node for node in stub.body if getattr(node, "name", "") == "softmax")
    assert ast.unparse(softmax.args).startswith("x: TensorLike, axis: int=-1, *, use_onednn")
    assert "-inf gives 0" in ast.get_docstring(softmax)


def test_free_text_stays_text(tmp_path, checkout):
    doc = '*/ """ \\ {{ 1 }} <script> é ??/'
    args = r'Tensor call, Tensor new, str options="a\"*/{{x}}", float[] a={1, 0.5}, int64_t[] b={3}'
    entry = ENTRY.format(name="odd", args=args).replace("args : (", "args : |\n    (")
    (tmp_path / "ops.yaml").write_text(f"{entry}  doc : |\n    {doc}\n")
    files = rendered(tmp_path).files
    function = ast.parse(files["python/_ops.pyi"]).body[-1]
    assert doc in ast.get_docstring(function)
    assert ast.literal_eval(function.args.defaults[0]) == 'a"*/{{x}}'
    assert "<script>" not in files["docs/operators.md"]
    for source in ("ops/odd.cc", "extras.cc"):
        assert_compiles(checkout, tmp_path / "out", files, source)


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        ("Tensor x, bool[] flags", "no bool[] arguments"),
        ("int seed", "no required input"),
        ("Tensor x, float lambda", "cannot be used in Python"),
    ],
)
def test_what_the_runtime_cannot_call_is_declared_and_reported(tmp_path, args, reason):
    (tmp_path / "ops.yaml").write_text(ENTRY.format(name="odd", args=args))
    generated = rendered(tmp_path)
    assert reason in generated.warnings[0].message
    assert "void OddKernel(" in generated.files["include/phi/ops/odd.h"]
    assert "ops/odd.cc" not in generated.files


@pytest.mark.parametrize(
    ("invoke", "reason"),
    [
        ("other_impl(x)", "it invokes other_impl, which is no operator"),
        ("odd(x)", "it invokes odd, which is no operator"),
        ("plain(x, 1, 2)", "too many arguments"),
        ("plain(x)", "it gives plain no n"),
        ("plain(x, 1.5)", "cannot pass '1.5' as int n"),
        ("plain(x, abort())", "cannot pass 'abort()'"),
        ("plain(x, 1); abort()", "cannot pass"),
    ],
)
def test_an_invoke_is_a_call_of_an_entry_and_no_other_code(tmp_path, invoke, reason):
    entry = f"- op : odd\n  args : (Tensor x)\n  output : Tensor(out)\n  invoke : {invoke}\n"
    (tmp_path / "ops.yaml").write_text(ENTRY.format(name="plain", args="Tensor x, int n") + entry)
    generated = rendered(tmp_path)
    assert reason in generated.warnings[0].message and "ops/odd.cc" not in generated.files


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("float a=1.0f/8", 0.125),
        ("float a=-7/2", -3.0),
        ("int a=(2 << 12) - 1", 8191),
        ("int64_t a=INT64_MAX", 2**63 - 1),
        *((f"int a={text}", None) for text in ("INT64_MAX", "1/0", "1 << 999999999", "MY_SIZE")),
    ],
)
def test_a_default_may_be_arithmetic(tmp_path, argument, value):
    (tmp_path / "ops.yaml").write_text(ENTRY.format(name="odd", args=f"Tensor x, {argument}"))
    assert cpp.default_value(load_specs(tmp_path).operators[0].args[1]) == value


@pytest.mark.parametrize("year", ["2022-11", "2025-01"])
def test_nearly_all_of_paddles_entries_get_dispatch(checkout, year):
    folder = checkout.parent / "shared/paddle-yaml" / year
    if not folder.is_dir():
        pytest.skip("../shared/paddle-yaml is not there")
    specs = load_specs(folder)
    generated = render(specs)
    names = [op.name for op in specs.operators if op.file in ("ops.yaml", "legacy_ops.yaml")]
    left = [name for name in names if f"ops/{name}.cc" not in generated.files]
    assert len(left) <= 0.03 * len(names)
    assert set(left) <= set(re.findall(r"\w+", generated.warnings[0].message))


@pytest.fixture
def paddle_specs(checkout):
    folder = checkout.parent / "shared/paddle-yaml/2025-01"
    if not folder.is_dir():
        pytest.skip("../shared/paddle-yaml is not there")
    return load_specs(folder)


# Places, sizes in tensors, and what is an extra here; docs/coverage.md has the reasons.
LEFT_OUT = {
    *("place", "out_size", "size_tensor", "scale_tensor", "mkldnn_data_type", "force_fp32_output"),
    *("fuse_activation", "fuse_alpha", "fuse_beta"),
    *("scale_x", "scale_y", "scale_in_eltwise", "scale_out"),
}
# Not Paddle's, or not in place as Paddle's are.
OUR_OWN = {
    "conv1d",
    *(
        "attention",
        "grouped_attention",
        "rotary_embedding",
        "column_view",
    ),
    *("add_norm", "silu_gate", "gelu_gate"),
    "pointwise_depthwise_conv2d",
    "weight_only_matmul",
    "resize",
    "rms_norm",  # Paddle 3.3's.
    *("quantize_affine", "dequantize_affine", "dynamic_quantize"),
    *("quantized_matmul", "quantized_conv", "quantized_add", "quantized_pool2d"),
    *("rnn_layer", "bitcast", "dft", "indexed_roi_align", "non_max_suppression"),
    "unique",  # Paddle's static form, with is_sorted.
    "sgd",
    "momentum",
    "adam",
    "sparse_sgd",
    "sparse_adagrad",
}


def test_our_names_and_order_are_paddles(paddle_specs):
    for op in load_specs(default_yaml_dir()).operators:
        if op.name.removesuffix("_grad") in OUR_OWN:
            continue
        theirs = paddle_specs.operator(op.name)
        ours = [arg.name for arg in op.args]
        names = ["threshold" if arg.name == "lambda" else arg.name for arg in theirs.args]
        assert ours == [name for name in names if name in ours or name not in LEFT_OUT], op.name
        assert [out.name for out in op.outputs] == [out.name for out in theirs.outputs], op.name


def test_we_have_the_forms_in_place_that_paddle_has(paddle_specs):
    for op in load_specs(default_yaml_dir()).operators:
        if not op.is_backward and (theirs := paddle_specs.operator(op.name)):
            assert op.inplace == theirs.inplace, op.name


def test_the_code_from_paddles_specs_compiles(tmp_path, checkout, paddle_specs):
    files = render(paddle_specs).files
    ast.parse(files["python/_ops.pyi"])
    code = {name: text for name, text in files.items() if name.endswith((".h", ".cc"))}
    everything = "".join(f'#include "{name}"\n' for name in code)
    assert_compiles(checkout, tmp_path, {**code, "all.cc": everything}, "all.cc")
