"""`check --fix`."""

import pytest

START = "// é\nnamespace mine {\ntemplate <typename T, typename Context>\nvoid Scale"
END = (
    " {\n  Use(x,  bias);  // as it was\n}\n}\n"
    "PD_REGISTER_KERNEL(scale, CPU, ALL_LAYOUT, mine::Scale, float) {}\n"
)
MARK = "/* added by check --fix */"
STALE = (
    "(const Context& c, const phi::DenseTensor& x, float scale, float bias, phi::DenseTensor* y)"
)
MENDED = (
    "(const Context& c, const phi::DenseTensor& x, const phi::Scalar& scale, float bias, "
    f"bool bias_after_scale {MARK}, phi::DenseTensor* y)"
)
REWRITES = {
    "one line": (STALE, MENDED),
    "a type alone": (
        "(const Context& c,const Tensor &x, Scalar const &s,\n  const double &b /* b */ , "
        "bool, Tensor*)",
        "(const Context& c,const Tensor &x, Scalar const &s,\n  float b /* b */ , bool, Tensor*)",
    ),
    "comments follow their parameters": (
        """(const Context& c,
           const Tensor& x,  // the input, (NCHW)
           // When to add.
           bool bias_after_scale,
           int axis,  // was for broadcasting
           const phi::Scalar& scale,
           double bias /* offset */,
           Tensor* out)""",
        """(const Context& c,
           const Tensor& x,  // the input, (NCHW)
           const phi::Scalar& scale,
           float bias /* offset */,
           // When to add.
           bool bias_after_scale,
           Tensor* out  // was for broadcasting
           )""",
    ),
    "hanging indent": (
        "(\n    const Context& c,\n    const Tensor& x,\n    float bias,\n    bool scale)",
        "(\n    const Context& c,\n    const Tensor& x,\n    const phi::Scalar& scale,\n"
        f"    float bias,\n    bool bias_after_scale {MARK},\n    phi::DenseTensor* out {MARK})",
    ),
}
ENCODINGS = {
    "utf-8": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "latin-1": lambda text: text.encode("latin-1"),
}


def codes(run):
    return [found["code"] for found in run.json]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("case", REWRITES)
def test_only_the_parameter_list_changes(
    phi_kernels_command, small_specs, tmp_path, case, encoding
):
    before, after = (
        ENCODINGS[encoding](f"using Tensor = phi::DenseTensor;\n{START}{params}{END}")
        for params in REWRITES[case]
    )
    path = tmp_path / "scale.cc"
    path.write_bytes(before)
    path.chmod(0o640)
    run = phi_kernels_command("check", "--yaml", small_specs, path, "--fix", "--json")
    unread = ["parameter-unread"] * REWRITES[case][1].count(MARK)
    assert (run.status, codes(run)) == (int(bool(unread)), ["fixed", *unread])
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (after, 0o640)
    again = phi_kernels_command("check", "--yaml", small_specs, path, "--fix", "--json")
    assert (codes(again), path.read_bytes()) == (unread, after)


def test_a_type_that_is_not_known_to_be_wrong_stays(phi_kernels_command, small_specs, write_tree):
    def text(params):
        params = params.replace("DenseTensor& x", "TensorArray& x").replace(
            "float bias", "Real bias"
        )
        return f"{START}{params}{END}"

    folder = write_tree("src", {"scale.cc": text(STALE)})
    phi_kernels_command("check", "--yaml", small_specs, folder, "--fix")
    assert (folder / "scale.cc").read_text() == text(MENDED)


def test_a_declaration_changes_with_its_definition(phi_kernels_command, small_specs, write_tree):
    files = {
        "scale.h": f"{START}{STALE};\n}}",
        "scale.cc": f'#include "scale.h"\n{START}{STALE}{END}',
    }
    folder = write_tree("src", files)
    run = phi_kernels_command("check", "--yaml", small_specs, folder / "scale.cc", "--fix")
    assert run.status == 1
    assert "scale.h declares it and is not among the sources" in run.out
    phi_kernels_command("check", "--yaml", small_specs, folder, "--fix")
    for name, mended in {"scale.cc": MENDED, "scale.h": MENDED.replace(f" {MARK}", "")}.items():
        assert (folder / name).read_text() == files[name].replace(STALE, mended)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"#define PARAMS {STALE[1:-1]}\n{START}(PARAMS){END}", "a macro writes it"),
        (
            f"{START}{MENDED}{END}PD_REGISTER_KERNEL(scale_grad, CPU, ANY, mine::Scale, int) {{}}",
            "serves scale and scale_grad",
        ),
    ],
    ids=["macro", "shared function"],
)
def test_what_is_not_safe_to_rewrite_is_left(
    phi_kernels_command, small_specs, write_tree, text, reason
):
    folder = write_tree("src", {"scale.cc": text})
    run = phi_kernels_command("check", "--yaml", small_specs, folder, "--fix")
    assert (run.status, (folder / "scale.cc").read_text()) == (1, text)
    assert reason in run.out
