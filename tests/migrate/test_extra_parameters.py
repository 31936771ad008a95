"""A PHI kernel's parameter that has become an extra leaves the signature."""

import pytest

HEAD = (
    "template <typename T, typename Context>\n"
    "void BlurGradKernel(const Context& ctx, const DenseTensor& x, const DenseTensor& dout,\n"
    "                    {attributes}, DenseTensor* dx)"
)
OLD = HEAD.format(attributes="bool is_test, int axis, int workspace_size_MB_t")
NEW = " ".join(HEAD.format(attributes="int axis").split())


def write_kernel(project, body, backend="GPUDNN"):
    project.write("blur.h", OLD + ";\n")
    registration = (
        f"PD_REGISTER_KERNEL(blur_grad, {backend}, ALL_LAYOUT, BlurGradKernel, float) {{}}"
    )
    project.write("old.cc", f'#include "blur.h"\n{OLD} {{\n  {body}\n}}\n{registration}\n')


def write_caller(project, arguments):
    call = f"BlurGradKernel<float>(ctx, x, x, {arguments}, dx);"
    project.write("caller.cc", f"void Caller(const GPUContext& ctx) {{ {call} }}\n")


def test_a_used_parameter_is_read_from_the_context(project):
    write_kernel(project, "Use(workspace_size_MB_t, axis);")
    assert (
        f'{NEW} {{ int workspace_size_MB_t = ctx.HasDnnAttr("workspace_size_MB") '
        '? paddle::get<int>(ctx.GetDnnAttr("workspace_size_MB")) : 64; '
        "Use(workspace_size_MB_t, axis); }"
    ) in project.migrated()
    assert project.text("blur.h") == NEW + ";"


def test_an_unused_parameter_leaves_the_callers(project):
    write_kernel(project, "Use(axis);", backend="CPU")
    write_caller(project, "true, 3, 512")
    assert "BlurGradKernel<float>(ctx, x, x, 3, dx);" in project.migrated("caller.cc")
    assert f"{NEW} {{ Use(axis); }}" in project.text()


@pytest.mark.parametrize(
    ("body", "arguments"), [("Use(is_test);", "true, 3, 512"), ("Use(axis);", "Next(), 3, 512")]
)
def test_a_callers_own_value_is_not_lost(project, body, arguments):
    write_kernel(project, body)
    write_caller(project, arguments)
    assert "caller.cc:1:" in project.refused()


def test_a_context_without_extras(project):
    write_kernel(project, "Use(is_test);", backend="CPU")
    assert "Paddle's CPU context holds no extras" in project.refused()


def test_the_rest_follow_the_specs_order(project):
    project.write(
        "old.cc",
        """
        template <typename T, typename Context>
        void BlurKernel(const Context& ctx, const DenseTensor& x,
                        const paddle::optional<DenseTensor>& mask, const IntArray& kernel_size,
                        int axis, const Scalar& gain, const std::vector<int>& strides_t,
                        const std::string& mode, bool is_test, DenseTensor* out) {}
        void Caller() { BlurKernel<float>(c, x, m, k, 7, g, {1, 2}, "same", false, out); }
        PD_REGISTER_KERNEL(blur, CPU, ALL_LAYOUT, BlurKernel, float) {}
        """,
    )
    text = project.migrated()
    assert (
        "strides_t, const Scalar& gain, int axis, const std::string& mode, DenseTensor* out" in text
    )
    assert 'BlurKernel<float>(c, x, m, k, {1, 2}, g, 7, "same", out);' in text


def test_a_context_without_a_name(project):
    write_kernel(project, "Use(is_test);")
    path = project.sources / "old.cc"
    path.write_text(path.read_text().replace("Context& ctx", "Context&"))
    assert "give that parameter a name" in project.refused()


def test_an_if_among_the_parameters(project):
    write_kernel(project, "Use(axis);")
    head = HEAD.format(attributes="\n#if 1\nbool is_test,\n#endif\nint axis, int workspace_size_MB")
    project.write("blur.h", head + ";\n")
    assert project.refused()


def test_a_comment_beside_a_removed_parameter_stays(project):
    write_kernel(project, "Use(axis);")
    project.write("blur.h", OLD.replace("is_test,", "is_test, /* from the end: */") + ";\n")
    assert "/* from the end: */ int axis, DenseTensor* dx" in project.migrated("blur.h")


@pytest.mark.parametrize(
    ("before", "is_same"),
    [
        ("", True),
        ("++workspace_size_MB;", False),
        ("Halve(&workspace_size_MB);", False),
        ("for (int workspace_size_MB : sizes)", False),
    ],
)
def test_a_kernel_passes_on_its_extra_only_unchanged(project, before, is_same):
    write_kernel(project, "Use(workspace_size_MB_t);")
    project.write(
        "caller.cc",
        f"""
        template <typename T, typename Context>
        void BlurKernel(const Context& ctx, const DenseTensor& x,
                        const paddle::optional<DenseTensor>& mask, const IntArray& kernel_size,
                        const std::vector<int>& strides, const Scalar& gain, int axis,
                        const std::string& mode, int workspace_size_MB, DenseTensor* out) {{
          {before} BlurGradKernel<T>(ctx, x, x, true, axis, workspace_size_MB, out);
        }}
        PD_REGISTER_KERNEL(blur, GPUDNN, ALL_LAYOUT, BlurKernel, float) {{}}
        """,
    )
    rows = {row["kernel"]: row["status"] for row in project.migrate("--json").rows}
    assert rows["blur_grad"] == ("migrated" if is_same else "partial")


def test_renamed_parameters_of_one_type_are_not_guessed(project):
    head = OLD.replace("& x, const DenseTensor& dout", "& dout_grad, const DenseTensor& input")
    registration = "PD_REGISTER_KERNEL(blur_grad, GPU, ALL_LAYOUT, BlurGradKernel, float) {}"
    project.write("old.cc", f"{head} {{}}\n{registration}\n")
    assert "dout_grad' could be 'x' or 'out_grad'" in project.refused()
