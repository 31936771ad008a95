"""`list`, `diff`, and headers as a reference."""

import shutil
import sys

import pytest

KERNEL = """
    template <typename T, typename Context>
    void {name}(const Context& dev_ctx, const DenseTensor& x, const Scalar& scale,
                {bias} bias, bool bias_after_scale, DenseTensor* out){end}
"""


def registered(kernel, bias):
    end = f" {{}}\n    PD_REGISTER_KERNEL({kernel}, CPU, ALL_LAYOUT, Mine, float) {{}}"
    return KERNEL.format(name="Mine", bias=bias, end=end)


@pytest.fixture
def old_specs(small_specs, tmp_path):
    return shutil.copytree(small_specs, tmp_path / "old")


@pytest.fixture
def headers(write_tree):
    def write(folder, bias):
        names = ("ScaleKernel", "ConvKernel", "Pool3DGradKernel")
        text = "".join(KERNEL.format(name=name, bias=bias, end=";") for name in names)
        files = {
            "include/paddle/phi/kernels/all.h": f"namespace phi {{{text}}}",
            "version/__init__.py": "full_version = '9.9'",
            "__init__.py": "raise SystemExit('Paddle was imported')",
        }
        return write_tree(f"{folder}/paddle", files)

    return write


def test_list(phi_kernels_command, small_specs):
    (row,) = phi_kernels_command("list", "--yaml", small_specs, "--json", "scale_grad").json
    params = [
        ("const DenseTensor&", "out_grad"),
        ("const Scalar&", "scale"),
        ("DenseTensor*", "x_grad"),
    ]
    assert row["op"] == "scale_grad"
    assert row["kernels"] == [
        {"name": "scale_grad", "params": [{"type": type_, "name": name} for type_, name in params]}
    ]
    assert (
        "  scale_grad(const DenseTensor& out_grad, "
        in phi_kernels_command("list", "--yaml", small_specs).out
    )
    assert (
        "did you mean 'window'?" in phi_kernels_command("list", "--yaml", small_specs, "windo").err
    )


def test_diff_of_equal_specs_is_empty(phi_kernels_command, old_specs, small_specs):
    run = phi_kernels_command("diff", old_specs, small_specs, "--json")
    assert (run.status, run.json) == (0, [])


def test_diff_lists_each_kind_of_change(phi_kernels_command, old_specs, edit_specs):
    edit_specs("ops.yaml", "int64_t[] strides={1, 1}, int rows=1", "int[] strides={2, 2}, int n=1")
    edit_specs("ops.yaml", 'str mode="a, b"', "bool exact")
    edit_specs("ops.yaml", "optional : mask", "optional : mask\n  extras : mode")
    new = edit_specs("backward.yaml", "func : scale_grad", "func : scale_back")
    (new / "extras.yaml").write_text("- {extra: mode, type: str, default: a}")
    run = phi_kernels_command("diff", old_specs, new)
    assert run.status == 1
    assert run.out.splitlines()[1:-1] == [
        "breaking: scale_grad: kernel removed",
        "breaking: window: 'const std::vector<int64_t>& strides' is now 'const "
        "std::vector<int>& strides'",
        "note: window: 'rows' renamed to 'n'",
        "breaking: window: 'bool exact' added after 'columns'",
        "breaking: window: 'const std::string& mode' is now an extra, to be read from the context",
        "note: window: the default of 'strides' was {1, 1} and is now {2, 2}",
        "note: window: extras added: mode",
    ]
    assert run.out.startswith("note: scale_back: new kernel")


def test_diff_with_sources_shows_only_what_touches_them(
    phi_kernels_command, old_specs, edit_specs, write_tree
):
    edit_specs("ops.yaml", "int rows", "int64_t rows")
    edit_specs("ops.yaml", "float bias=0.0f", "double bias=0.0")
    new = edit_specs("backward.yaml", "float bias", "double bias")
    files = {"stale.cc": registered("scale", "float"), "updated.cc": registered("scale", "double")}
    sources = write_tree("src", files)
    (change,) = phi_kernels_command("diff", old_specs, new, sources, "--json").json
    assert (change["file"], change["line"]) == (str(sources / "stale.cc"), 3)
    assert change["message"] == "'float bias' is now 'double bias'"


def test_diff_of_headers_and_of_specs_against_headers(phi_kernels_command, small_specs, headers):
    old, new = headers("old", "float"), headers("new", "double")
    changed = [
        row["kernel"] for row in phi_kernels_command("diff", old, new / "include", "--json").json
    ]
    assert changed == ["conv2d", "pool3d_grad", "scale"]
    for pair in ((small_specs, new), (new, small_specs)):
        assert [row["kernel"] for row in phi_kernels_command("diff", *pair, "--json").json] == [
            "scale"
        ]


@pytest.mark.parametrize("kernel", ["scale", "conv2d", "pool3d_grad"])
def test_check_paddle_reads_the_installed_headers_without_importing(
    phi_kernels_command, headers, write_tree, monkeypatch, kernel
):
    monkeypatch.delitem(sys.modules, "paddle", raising=False)
    monkeypatch.syspath_prepend(headers("site", "double").parent)
    sources = write_tree("src", {"a.cc": registered(kernel, "float")})
    (found,) = phi_kernels_command("check", "--paddle", sources, "--json").json
    assert (found["kernel"], found["code"]) == (kernel, "parameter-retyped")
    assert found["reference"].startswith("the headers of Paddle 9.9 in ")
