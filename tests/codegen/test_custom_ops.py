"""`check` on PD_BUILD_OP: each rule, and the ways in which registrations are written."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from phi_codegen.commands import check as check_command

SOURCE = """\
#include "paddle/extension.h"
using Shape = std::vector<int64_t>;
std::vector<paddle::Tensor> Blend(const paddle::Tensor& x, const std::vector<paddle::Tensor>& rest,
                                  const paddle::optional<paddle::Tensor>& mask,
                                  paddle::Tensor& cache, int axis, float rate) {
  auto out = paddle::empty_like(x);
  auto pair = [&](int n) -> std::vector<int> { return {n, n + 1, n + 2, n + 3}; };
  return {out, Sum<float, 2>(x, pair(axis))};
}
std::vector<Shape> BlendShape(const Shape& x_shape, const std::vector<Shape>& rest_shapes,
                              const paddle::optional<Shape>& mask_shape, Shape cache_shape,
                              int axis) {
  return {x_shape, {x_shape[0], 1}};
}
static auto BlendDtype(paddle::DataType x_dtype) -> std::vector<paddle::DataType> {
  return {x_dtype, paddle::DataType::FLOAT32};
}
std::vector<paddle::Tensor> BlendGrad(const paddle::Tensor& x, const paddle::Tensor& grad_out,
                                      const float& rate) {
  paddle::Tensor dx = grad_out * rate;
  return {dx};
}
void BlendGradGrad(const paddle::Tensor& ddx, paddle::Tensor* ddout) { *ddout = ddx; }

PD_BUILD_OP(blend)
    .Inputs({"X", paddle::Vec("Rest"), paddle::Optional("Mask"), "Cache"})
    .Outputs({"Out", "Total", "CacheOut"})
    .Attrs({"axis: int", "rate: float"})
    .SetInplaceMap({{"Cache", "CacheOut"}})
    .SetKernelFn(PD_KERNEL(Blend))
    .SetInferShapeFn(PD_INFER_SHAPE(BlendShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(BlendDtype));
PD_BUILD_GRAD_OP(blend)
    .Inputs({"X", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .Attrs({"rate: float"})
    .SetKernelFn(PD_KERNEL(BlendGrad));
PD_BUILD_DOUBLE_GRAD_OP(blend)
    .Inputs({paddle::Grad(paddle::Grad("X"))})
    .Outputs({paddle::New(paddle::Grad(paddle::Grad("Out")))})
    .SetKernelFn(PD_KERNEL(BlendGradGrad));
"""
FORWARD = SOURCE[: SOURCE.index("PD_BUILD_GRAD_OP")]
KERNEL = "std::vector<paddle::Tensor> Copy(const paddle::Tensor& x, int n) { return {x}; }\n"
CHAIN = '.Inputs({"X"}).Outputs({"Y"}).Attrs({"n: TYPE"}).SetKernelFn(PD_KERNEL(Copy))'
RETURN = "return {out, Sum<float, 2>(x, pair(axis))};"
INPLACE = '.SetInplaceMap({{"Cache", "CacheOut"}})'


@pytest.fixture(autouse=True)
def no_paddle(monkeypatch):
    monkeypatch.setattr(check_command, "installed_include_root", lambda: None)


@pytest.fixture
def check(phi_kernels_command, write_tree, small_specs):
    def run(files, *words):
        folder = write_tree("ops", files if isinstance(files, dict) else {"op.cu": files})
        return phi_kernels_command("check", "--yaml", small_specs, folder, *words)

    return run


def findings(run):
    return [f"{row['severity']} {row['code']}" for row in run.json if row["severity"] != "note"]


def edited(old, new, source=SOURCE):
    assert old in source
    return source.replace(old, new, 1)


def test_a_right_operator_passes_without_specs(phi_kernels_command, write_tree):
    run = phi_kernels_command("check", "--strict", write_tree("ops", {"op.cpp": SOURCE}))
    assert run.status == 0
    assert "checked 3 registrations in 1 file against Paddle's rules" in run.out
    assert re.search(r"PD_BUILD_DOUBLE_GRAD_OP +1 +1 +0 +0", run.out)
    assert "Paddle is not installed here, so dropped APIs were not looked for" in run.out


# fmt: off
MISTAKES = [
    ("int axis, float rate", "int64_t axis, float rate", "error parameter-retyped", '"axis: int"'),
    ("int axis, float rate", "float rate", "error parameter-retyped", "skip none"),
    ("float rate)", "float rate, bool fast)", "error parameter-added", "'bool fast'"),
    ("& x, const std", "& x, const paddle::Tensor& y, const std", "error parameter-added", "& y'"),
    ("const paddle::Tensor& x,", "paddle::Tensor x,", "error parameter-retyped", "const Tensor&"),
    ("paddle::optional<paddle::T", "std::optional<paddle::T", "error parameter-retyped", "cannot"),
    ("std::vector<paddle::Tensor>& rest", "paddle::Tensor& rest", "error parameter-retyped",
     "only the first"),
    ("paddle::optional<paddle::Tensor>&", "paddle::Tensor&", "warning op-loose-type", "None"),
    ("const paddle::Tensor& x,", "paddle::Tensor& x,", "warning op-loose-type", "SetInplaceMap"),
    ("int axis, float rate", "int axis", "warning op-unused-argument", '"rate: float"'),
    ("& x, const paddle::Tensor& grad_out", "& out_grad, const paddle::Tensor& x",
     "warning op-argument-order", 'passes "X", not Grad("Out")'),
    ("const std::vector<Shape>& rest_shapes", "const Shape& rest_shape", "error parameter-added",
     "4 inputs where the operator declares 3"),
    ("int axis) {", "bool axis) {", "error parameter-retyped", "BlendShape"),
    ("DataType x_dtype)", "DataType x_dtype, float rate)", "error parameter-retyped", "BlendDtype"),
    (RETURN, "return {out};", "error op-outputs", "returns 1 tensor here"),
    (RETURN, "return {};", "error op-outputs", "returns 0 tensors"),
    (RETURN, "return {out, x, x, x};", "error op-outputs", "2 outputs besides those in place"),
    (RETURN, f"if (axis) {RETURN} return {{}};", "warning op-outputs", "throw"),
    ("{x_shape, {x_shape[0], 1}}", "{{x_shape[0], 1}}", "error op-outputs", "1 shape"),
    ("{x_dtype, paddle::DataType::FLOAT32}", "{x_dtype}", "error op-outputs", "1 dtype"),
    ("{x_dtype, ", "{x_dtype, x_dtype, x_dtype, ", "warning op-outputs", "4 dtypes"),
    ("std::vector<paddle::Tensor> BlendGrad", "paddle::Tensor BlendGrad", "error op-outputs",
     "returns 'Tensor'"),
    (", paddle::Tensor* ddout", "", "error op-outputs", "never set"),
    ("return {dx}", "return {dx, dx}", "error op-outputs", "blend_grad: BlendGrad returns 2"),
    ('"axis: int"', '"axis"', "error op-declaration", "has no type"),
    ('"axis: int"', '"axis: int32_t"', "error op-declaration", "Paddle refuses"),
    ('"Total"', '"X"', "error op-declaration", "declared twice"),
    ('"axis: int"', '"lambda: int"', "warning op-python-name", '"lambda"'),
    ('"axis: int"', '"mask: int"', "warning op-python-name", "two parameters"),
    (".SetKernelFn(PD_KERNEL(Blend))", "", "error op-declaration", "no kernel"),
    ('{"Cache", "CacheOut"}', '{"Cache", "CacheOut"}, {"Mask", "CacheOut"}', "error op-inplace",
     'did you mean Optional("Mask")?'),
    ('{"Cache", "CacheOut"}', '{"Cache", "CacheOut"}, {"X", "Y"}', "error op-inplace", "no output"),
    ('{"Cache", "CacheOut"}', '{"Cache", "CacheOut"}, {"Rest@VECTOR", "CacheOut"}',
     "error op-inplace", "is a list"),
    ('{"Cache", "CacheOut"}', '{"Cache", "CacheOut"}, {"Mask@OPTIONAL", "CacheOut"}',
     "error op-inplace", 'Optional("CacheOut")'),
    ("PD_BUILD_OP(blend)", f"PD_BUILD_OP(blend){INPLACE}", "error op-inplace", "after Inputs"),
    ('"Total"', 'paddle::Vec("Total")', "error op-inplace", "no list outputs"),
    (".SetInferDtypeFn(PD_INFER_DTYPE(BlendDtype))", "", "warning op-eager-only", "to_static"),
    ('{"X", paddle::Grad("Out")}', '{"X", paddle::Grad("out")}', "error op-gradient",
     'did you mean Grad("Out")?'),
    ('{"X", paddle::Grad("Out")}', '{"Total", paddle::Grad("Out")}', "warning op-eager-only",
     'the shape of Grad("X")'),
    ('.Attrs({"rate: float"})', '.Attrs({"rate:float"})', "error op-gradient", "to the letter"),
    ('paddle::Grad(paddle::Grad("X"))', 'paddle::Grad("Total")', "error op-gradient", "blend_grad"),
    ('paddle::New(paddle::Grad(paddle::Grad("Out")))', '"DDOut"', "error op-gradient",
     "the gradient of no input"),
    ("DOUBLE_GRAD_OP(blend)", "DOUBLE_GRAD_OP(blnd)", "error op-gradient", "no PD_BUILD_GRAD_OP"),
    ("PD_BUILD_OP(blend)", "MY_OP(blend)", "warning op-gradient", "what MY_OP stands for"),
    ("PD_KERNEL(Blend)", "PD_KERNEL(Elsewhere)", "warning function-not-found", "Elsewhere"),
    ("int axis, float rate", "Axis axis, float rate", "warning unknown-type", "'Axis'"),
    ('.Attrs({"rate: float"})', ".Attrs(Shared())", "warning unread-source", ".Attrs(...)"),
]
# fmt: on


@pytest.mark.parametrize(("old", "new", "finding", "words"), MISTAKES)
def test_a_mistake_is_found(check, old, new, finding, words):
    run = check(edited(old, new), "--json")
    assert set(findings(run)) - {"warning unread-source"} <= {finding} and finding in findings(run)
    assert words in " ".join(row["message"] for row in run.json)
    assert run.status == finding.startswith("error")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (RETURN, "return {out, x, cache};"),
        (RETURN, "std::vector<paddle::Tensor> all(2); return {all};"),
        (RETURN, "return {rest.begin(), rest.end()};"),
        (RETURN, f'if (axis) {RETURN} PD_THROW("no"); return {{}};'),
        (RETURN, f"struct Local {{ Shape f() {{ return {{}}; }} }}; {RETURN}"),
        (RETURN, f"/* return {{}}; */\n#if 0\nreturn {{}};\n#endif\n{RETURN}"),
        ("return {dx}", "return {1, dx}"),
        ("{x_shape, {x_shape[0], 1}}", "{{x_shape, cache_shape}}"),
        ("{x_shape, {x_shape[0], 1}}", "{x_shape, x_shape, cache_shape}"),
        ("paddle::Tensor& cache, int axis", "int axis, paddle::Tensor& cache"),
        ("paddle::Tensor& cache", "const paddle::Tensor& cache"),
        ('"axis: int"', '" axis:" "int "'),
        ('{"Out", "Total", "CacheOut"}', 'std::vector<std::string>{"Out", "Total", "CacheOut",}'),
        ("using Shape", "using Tensor = phi::DenseTensor;\nusing Shape"),
        (INPLACE, f"\n#ifdef NEW\n{INPLACE}\n#else\n.SetInferSpmdFn(Rule(a, b))\n#endif\n"),
    ],
)
def test_what_paddle_accepts_is_no_finding(check, old, new):
    assert findings(check(edited(old, new), "--json")) == []


@pytest.mark.parametrize(
    "files",
    [
        {"op.cc": f"{KERNEL}PD_BUILD_STATIC_OP(copy){CHAIN};"},
        {
            "op.cc": f'#include "helper.h"\n{KERNEL}PD_BUILD_STATIC_OP(copy)\n{CHAIN};',
            "helper.h": "#define PD_BUILD_STATIC_OP(name) PD_BUILD_OP(static_op_##name)\n",
        },
        {"op.cc": f"#define MAKE(name) PD_BUILD_OP(name){CHAIN}\n{KERNEL}MAKE(copy);"},
        {
            "op.cc": f'#include "make.h"\n{KERNEL}MAKE(copy, TYPE)',
            "make.h": "#define MAKE(name, type) PD_BUILD_OP(name)"
            + CHAIN.replace('"n: TYPE"', '"n: " #type')
            + ";",
        },
        {
            "op.cc": f'#include "op.h"\nPD_BUILD_OP(copy){CHAIN.replace("Copy", "a::Copy<int>")};',
            "op.h": f"namespace a {{ template <class T = int> EXPORT_API inline {KERNEL} }}",
        },
        {"op.cc": f"{KERNEL}#if A\nPD_BUILD_OP(a)\n#else\nPD_BUILD_OP(b)\n#endif\n{CHAIN};"},
        {"op.cc": f"namespace {{ {KERNEL} }} /* PD_BUILD_OP(old); */ PD_BUILD_OP (copy) {CHAIN};"},
    ],
)
@pytest.mark.parametrize("declared", ["int", "float"])
def test_the_ways_to_write_a_registration(check, files, declared):
    run = check({name: text.replace("TYPE", declared) for name, text in files.items()}, "--json")
    assert findings(run) == ["error parameter-retyped"] * (declared == "float")
    assert "checked 1 registration " in run.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk"])
def test_a_finding_has_its_place_in_any_encoding(check, encoding):
    text = "// 算子\n" + edited('.Attrs({"rate: float"})', '.Attrs({"rate:float"})')
    rows = check(text.replace("\n", "\r\n").encode(encoding), "--json").json
    assert [(row["line"], row["column"], row["kernel"]) for row in rows[1:]] == [
        (37, 13, "blend_grad")
    ]


def test_returns_are_followed_into_the_file_beside(check):
    launch = "std::vector<paddle::Tensor> Launch(const paddle::Tensor& x)"
    kernel = KERNEL.replace("{x}", "Launch(x)")
    files = {
        "op.cc": f"{launch};\n{kernel}PD_BUILD_OP(copy){CHAIN.replace('TYPE', 'int')};",
        "op.cu": f"{launch} {{\n  Fill<<<1, 2>>>(x);\n  return {{x, x}};\n}}",
    }
    (row,) = check(files, "--json").json[1:]
    assert (Path(row["file"]).name, row["line"], row["code"]) == ("op.cu", 3, "op-outputs")


def test_a_gradient_finds_its_forward_beside_a_single_file(phi_kernels_command, write_tree):
    gradient = SOURCE[SOURCE.index("PD_BUILD_GRAD_OP") :].replace("rate: float", "rat: float")
    folder = write_tree("ops", {"forward.cc": FORWARD, "gradient.cc": gradient})
    run = phi_kernels_command("check", folder / "gradient.cc")
    assert 'did you mean "rate: float"?' in run.out and run.status == 1


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (SOURCE[len(FORWARD) :] + FORWARD, "stands before PD_BUILD_OP(blend)"),
        (f"namespace mine {{ {FORWARD} }}", "namespace mine"),
        (FORWARD.replace("(blend)", "(blend_gradient)"), "looks this name up as 'blend'"),
        (f"{KERNEL}PD_BUILD_OP(copy_){CHAIN.replace('TYPE', 'int')};", "up as 'copy'"),
    ],
)
def test_what_stops_a_library_from_loading(check, source, words):
    run = check(source)
    assert words in run.out and "1 error" in run.out


def test_sarif_describes_the_rule(check):
    (run,) = json.loads(check(edited("{dx}", "{dx, dx}"), "--sarif").out)["runs"]
    rules = {
        rule["id"]: rule["shortDescription"]["text"] for rule in run["tool"]["driver"]["rules"]
    }
    assert "outputs" in rules["op-outputs"] and run["results"][-1]["level"] == "error"


def test_fix_leaves_a_custom_operator_alone(check, tmp_path):
    source = edited("int axis, float rate", "int64_t axis, float rate")
    run = check(source, "--fix")
    assert run.status == 1 and "[not-fixed]" in run.out
    assert (tmp_path / "ops/op.cu").read_text() == source


@pytest.mark.parametrize(
    "source",
    [
        "",
        "int helper() { return 1; }",
        f"#if 0\n{SOURCE}#endif",
        "PD_BUILD_OP(copy).Inputs(names);",
        "PD_BUILD_OP(copy",
        f"void open() {{ {SOURCE}",
        "PD_REGISTER_KERNEL(no_such, CPU, ALL_LAYOUT, NoSuch, float) {}",
        "PD_REGISTER_KERNEL(scale, CPU, ALL_LAYOUT, Unseen, float) {}",
    ],
)
def test_nothing_checked_is_no_pass(check, source):
    run = check(source, "--json")
    assert run.status == 1 and findings(run)[-1] == "error nothing-checked"
    allowed = check(source, "--allow-empty")
    assert allowed.status == 0 and "note: nothing was checked" in allowed.out


def test_an_operator_that_is_checked_in_part_passes_with_its_warning(check):
    run = check(edited("int axis) {", "Axis axis) {", FORWARD), "--json")
    assert findings(run) == ["warning unknown-type"] and run.status == 0


def test_the_hook_passes_a_helper_and_fails_a_mistake(
    phi_kernels_command, write_tree, checkout, monkeypatch
):
    entry = re.search(r"entry: phi-codegen (.*)", (checkout / ".pre-commit-hooks.yaml").read_text())
    folder = write_tree("ops", {"helper.h": "int f();", "op.cc": edited("{dx}", "{dx, dx}")})
    monkeypatch.chdir(folder)
    subprocess.run(["git", "init", "-q"], check=True)
    assert phi_kernels_command(*entry[1].split(), folder / "helper.h").status == 0
    assert phi_kernels_command(*entry[1].split(), folder / "op.cc").status == 1
