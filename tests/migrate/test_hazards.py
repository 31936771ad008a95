"""Legacy code that a plain substitution would break, or lose a part of."""

import pytest

AXIS = 'ctx.Attr<int>("axis")'
TAG = 'ctx.Attr<std::string>("tag")'
CONTEXT = "const ExecutionContext& ctx"


def test_a_lower_case_macro_that_uses_the_context(project):
    project.kernel("Use(get_axis());", before=f"#define get_axis() {AXIS}")
    assert "a macro in Compute uses ctx" in project.refused()


def test_a_lower_case_macro_keeps_its_pointer(project):
    body = 'auto* x = ctx.Input<Tensor>("X"); Use(Rank);'
    project.kernel(body, before="#define Rank x->dims().size()")
    assert "auto* x = &x_arg; Use(Rank);" in project.migrated()


def test_a_macro_that_calls_a_member(project):
    project.kernel("Step(); STEP;", before="#define STEP Step()", members="void Step() const {}")
    assert "a macro in Compute uses Step" in project.refused()


def test_an_alias_that_only_a_macro_uses(project):
    project.kernel("Use(ZERO);", before="#define ZERO Wide(0)", members="using Wide = double;")
    assert "using Wide = double; Use(ZERO);" in project.migrated()


def test_a_lambda_that_copies_the_context(project):
    project.kernel("Run([=] { Use(ctx.GetPlace()); });")
    assert "a lambda copies ctx" in project.refused()


@pytest.mark.parametrize(
    "body",
    [
        "Run([&, out] { out->mutable_data<T>(ctx.GetPlace()); });",
        "out->mutable_data<T>(ctx.device_context().GetPlace());",
    ],
)
def test_allocation_on_the_contexts_place(project, body):
    project.kernel('auto* out = ctx.Output<Tensor>("Out");\n' + body)
    assert "dev_ctx.template Alloc<T>(out);" in project.migrated()


@pytest.mark.parametrize(
    "helper",
    [
        f"const int& Help({CONTEXT}) {{ return {AXIS}; }}",
        f"auto Help({CONTEXT}) -> const int* {{ return &{AXIS}; }}",
        f"const char* Help({CONTEXT}) {{ return {TAG}.c_str(); }}",
        f"const std::string& Help({CONTEXT}) {{ auto& tag = {TAG}; return tag; }}",
        f"std::string_view Help({CONTEXT}) {{ return {TAG}; }}",
        f"struct Help {{ Help({CONTEXT}) : axis_({AXIS}) {{}} const int& axis_; }};",
        f"struct Help {{ Help({CONTEXT}) {{ this->at_ = &{AXIS}; }} const int* at_; }};",
    ],
)
def test_a_reference_to_an_attribute_would_dangle(project, helper):
    project.kernel("Use(Help(ctx));", before=helper)
    assert "would outlive Help" in project.refused()


@pytest.mark.parametrize(
    "helper",
    [
        f"std::string Help({CONTEXT}) {{ auto& tag = {TAG}; return tag; }}",
        f"const char* Help({CONTEXT}) {{ return NameOf({AXIS}); }}",
        f"struct Help {{ Help({CONTEXT}) : axis_({AXIS}) {{}} const int axis_; }};",
    ],
)
def test_a_copy_of_an_attribute_may_leave_a_helper(project, helper):
    project.kernel("Use(Help(ctx));", before=helper)
    assert "Use(Help(dev_ctx" in project.migrated()


def test_a_view_of_an_extra_has_a_variable_to_look_at(project):
    project.kernel(f"std::string_view view = {TAG};")
    assert "std::string_view view = tag_value;" in project.migrated()


def test_a_guarded_extra_is_not_read_before_its_guard(project):
    project.kernel(f'if (ctx.HasAttr("tag")) {{ auto& tag = {TAG}; }}')
    assert '{ if (dev_ctx.HasDnnAttr("tag")) { auto& tag = paddle::get<' in project.migrated()


def test_a_converted_extra_is_not_read_before_its_guard(project):
    read = 'ctx.Attr<int64_t>("workspace_size_MB")'
    project.kernel(f'if (ctx.HasAttr("workspace_size_MB")) Use(&{read});')
    assert "an extra that may be absent" in project.refused()


def test_every_comment_stays(project):
    project.kernel(
        f"const int axis =  // may be negative\n    {AXIS};\nUse(axis, Wide());",
        members="// for the sum\nusing Wide = double;  // not float\n/* no state here */",
    )
    text = project.migrated()
    for comment in ("// may be negative", "// for the sum", "// not float", "/* no state here */"):
        assert text.count(comment) == 1


def test_a_lone_comment_in_the_class_stays(project):
    project.kernel("A();", members="// Only for float.")
    assert "// Only for float. template <" in project.migrated()


def test_a_member_that_nothing_calls_is_not_dropped(project):
    project.kernel("A();", members="void Dump() const { Print(); }")
    assert "no kernel calls Dump" in project.refused()


def test_a_member_that_others_call_keeps_its_class(project):
    path = project.kernel("A();", members="static int Limit() { return 4; }")
    path.write_text(path.read_text() + "int limit = ops::OldKernel<float>::Limit();\n")
    assert project.migrate("--write", "--json").row["status"] == "migrated"
    assert "static int Limit() { return 4; }" in project.text()


def test_a_struct_needs_no_public(project):
    path = project.kernel(f"Use({AXIS});")
    path.write_text(path.read_text().replace("class OldKernel : public", "struct OldKernel :"))
    assert "{ Use(axis); }" in project.migrated()


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("framework::TensorCopy(a, place, &b);", "framework::TensorCopy"),
        ("b.ShareDataWith(a);", "ShareDataWith"),
        ("b.mutable_data(ctx.GetPlace(), a.dtype());", "mutable_data"),
        ("Outer();", "platform::GetStream"),
    ],
)
def test_a_plug_in_cannot_use_what_only_paddle_has(project, body, name):
    plain = "void Inner() { platform::GetStream(); }\nvoid Outer() { Inner(); }"
    project.kernel(body, before=plain)
    row = project.migrate("--json", "--target", "phi").row
    assert row["status"] == "partial" and f"uses {name}, which only Paddle has" in row["todo"][0]
    assert project.migrate("--json", "--target", "paddle").row["status"] == "migrated"


@pytest.mark.parametrize(
    ("before", "body", "name"),
    [
        ("", "EigenMatrix<T>::From(x);", "EigenMatrix"),
        ("", "jit::KernelFuncs<T>::Cache();", "jit::KernelFuncs"),
        ("template <class T> using Flat = framework::Flat<T>;", "Flat<T> f;", "framework::Flat"),
        ("using platform::Transform;", "Transform<T> t;", "platform::Transform"),
        ("struct Step { void Run() { platform::Wait(); } };", "Step().Run();", "platform::Wait"),
    ],
)
def test_nor_can_it_reach_that_under_another_name(project, before, body, name):
    project.kernel(body, before=before)
    assert f"uses {name}, which" in project.migrate("--json", "--target", "phi").row["todo"][0]


@pytest.mark.parametrize("library", ["CPU", "NPU", "CUDA"])
def test_a_context_that_does_not_carry_the_extra(project, library):
    project.kernel(f"Use({TAG});", library=library)
    assert "context carries no such extra" in project.refused()


def test_a_checkout_from_before_the_context_carried_extras(project):
    header = project.write("paddle/phi/backends/onednn/onednn_context.h", "class OneDNNContext;")
    project.kernel(f"Use({TAG});")
    assert "onednn_context.h is not as expected" in project.refused()
    header.write_text("struct OneDNNContext { bool HasDnnAttr(Name); Any GetDnnAttr(Name); };")
    assert "GetDnnAttr" in project.migrated()


def test_a_kernel_that_the_checkout_has_elsewhere(project):
    project.write("paddle/phi/kernels/cpu/ramp.cc", "PD_REGISTER_KERNEL(ramp, CPU, A, B, float) {}")
    path = project.kernel("A();", ops=["ramp"], library="CPU", name="paddle/old.cc")
    assert "exists already" in project.migrate("--json", sources=[path]).row["todo"][0]


def test_a_base_class_keeps_one_spelling(project):
    base = "platform::MKLDNNHandlerNoCachingT<T>"
    broken = base.replace("::", "::\n")
    project.kernel("A();", before=f"struct Handler : {broken} {{ Handler() : {base}() {{}} }};")
    assert project.migrated().count("MKLDNNHandlerNoCachingT") == 2


def test_a_header_that_has_the_overload_already(project):
    project.write(
        "vendor.h",
        """
        template <typename Device> Blas GetBlas(const ExecutionContext& ctx) {
          return Blas(ctx.template device_context<Device>());
        }
        template <typename Device> Blas GetBlas(const Device& dev_ctx) { return Blas(dev_ctx); }
        """,
    )
    path = project.kernel("Use(GetBlas<phi::CPUContext>(ctx));", library="CPU")
    assert project.migrate("--write", sources=[path]).status == 0
    assert project.text().count("GetBlas") == 1


def test_an_include_after_a_directive_of_two_lines(project):
    path = project.kernel("A();")
    guard = "#if defined(A) || \\\n    defined(B)\n#include <a.h>\n#endif\n"
    path.write_text(
        path.read_text().replace('#include "vendor.h"\n', '#include "vendor.h"\n' + guard)
    )
    project.migrated()
    assert guard in path.read_text()


@pytest.mark.parametrize(
    "use",
    [
        "if (mask == out) A();",
        "PADDLE_ENFORCE_EQ(out, mask, E);",
        "const_cast<Tensor*>(mask)->F();",
    ],
)
def test_an_optional_input_is_a_copy(project, use):
    reads = 'auto* mask = ctx.Input<Tensor>("Mask"); auto* out = ctx.Output<Tensor>("Out");'
    project.kernel(reads + use)
    assert "a copy of the optional input 'mask'" in project.refused()
    project.kernel(reads + "if (mask != nullptr && 1 == mask->numel()) Use(mask, out);")
    project.migrated()


def test_two_functions_for_one_context_get_two_names(project):
    project.kernel("A();", ops=["ramp"], library="CUDA", name="plain.cu")
    project.kernel("B();", ops=["ramp"], library="CUDNN")
    assert "void RampGPUDNNKernel(" in project.migrated()
    assert "void RampKernel(" in project.text("plain.cu")


def test_registrations_in_a_file_that_every_build_compiles(project):
    path = project.kernel("A();", ops=[])
    path.write_text(
        path.read_text()
        + "REGISTER_OP_CPU_KERNEL(ramp, ops::OldKernel<int>, ops::OldKernel<int32_t>);\n"
        + "REGISTER_OP_XPU_KERNEL(ramp, ops::OldKernel<float>);\n"
    )
    text = project.migrated()
    assert "RampKernel, int32_t) {} #if defined(PADDLE_WITH_XPU) PD_REGISTER_KERNEL(" in text


def test_a_member_without_a_context_allocates_as_before(project):
    allocation = "scratch.mutable_data<T>(phi::CPUPlace());"
    project.kernel("Step();", members=f"void Step() const {{ {allocation} }}", library="CPU")
    assert allocation in project.migrated()


def test_a_header_and_the_file_that_includes_it_get_two_names(project):
    project.kernel("OnHost();", ops=[], name="old.h")
    project.write("old.cc", '#include "old.h"\nREGISTER_OP_CPU_KERNEL(ramp, ops::OldKernel<int>);')
    path = project.kernel("OnDevice();", ops=["ramp"], library="CUDA", name="old.cu")
    path.write_text(path.read_text().replace("OldKernel", "OldCuda").replace("vendor.h", "old.h"))
    assert "void RampKernel(" in project.migrated("old.cu")
    assert "void RampPhiKernel(" in project.text("old.h")
