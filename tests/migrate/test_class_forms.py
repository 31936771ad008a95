"""The ways in which real kernel classes differ from the plain one."""

import pytest

CLASS = """
    template <typename T>
    class Ramp<%s, T> : public framework::OpKernel<T> {
      void Compute(const framework::ExecutionContext& ctx) const override { %s }
    };
"""


def test_a_cuda_launch(project):
    launch = "Fill<T><<<blocks, 256, 0, %s.stream()>>>(%s);"
    project.kernel(launch % ("ctx.cuda_device_context()", 'ctx.Attr<int>("axis")'), library="CUDA")
    assert launch % ("dev_ctx", "axis") in project.migrated()


@pytest.mark.parametrize(
    "body",
    [
        "runner.Add(1)\n#if VERSION > 5\n.Add(%s)\n#endif\n.Run();",
        "#ifdef WIDE\nif (wide) { A(); } else {\n#endif\nUse(%s);\n#ifdef WIDE\n}\n#endif",
    ],
)
def test_a_conditional_around_a_piece_of_a_statement(project, body):
    project.kernel(body % 'ctx.Attr<int>("axis")')
    assert " ".join((body % "axis").split()) in project.migrated()


def test_a_specialisation_for_each_device(project):
    project.write(
        "ramp.h",
        "template <typename Device, typename T> class Ramp : public framework::OpKernel<T> {\n"
        "  void Compute(const framework::ExecutionContext& ctx) const override;\n};\n",
    )
    for name, macro, context in (
        ("ramp.cc", "CPU", "CPUContext"),
        ("ramp.cu", "CUDA", "GPUContext"),
    ):
        project.write(
            name,
            '#include "ramp.h"\n'
            + CLASS % (f"phi::{context}", f"On{macro}();")
            + f"REGISTER_OP_{macro}_KERNEL(ramp, Ramp<phi::{context}, float>);\n",
        )
    assert "{ OnCPU(); } PD_REGISTER_KERNEL(ramp, CPU," in project.migrated("ramp.cc")
    assert "{ OnCUDA(); } PD_REGISTER_KERNEL(ramp, GPU," in project.text("ramp.cu")


def test_a_specialisation_that_an_alias_may_name(project):
    primary = CLASS.replace("<typename T>", "<typename D, typename T>").replace("<%s, T>", "")
    project.write(
        "ramp.cc",
        primary % "A();"
        + CLASS % ("phi::CPUContext", "B();")
        + "REGISTER_OP_CPU_KERNEL(ramp, Ramp<Host, float>);",
    )
    assert "is specialised or defined twice" in project.refused()


def test_a_type_that_differs_between_the_dtypes(project):
    path = project.kernel("Use(Index());", ops=[])
    text = path.read_text().replace("<typename T>", "<typename T, typename Index>")
    listed = "ops::OldKernel<float, int>, ops::OldKernel<double, long>"
    path.write_text(text + f"REGISTER_OP_CPU_KERNEL(ramp, {listed});\n")
    assert (
        "<T, std::conditional_t<std::is_same<T, float>::value, int, long>>(" in project.migrated()
    )


def test_a_nested_struct(project):
    project.kernel("Use(Pair{1, 2});", members="struct Pair { T a; T b; };")
    assert "{ struct Pair { T a; T b; }; Use(Pair{1, 2}); }" in project.migrated()


def test_a_variable_that_only_gives_its_tensor(project):
    project.kernel(
        """
        auto* in = ctx.InputVar("X");
        auto* result = ctx.OutputVar("Out");
        Use(in->Get<LoDTensor>(), in->Get<LoDTensor>().dims(), result->GetMutable<LoDTensor>());
        """
    )
    assert (
        "auto* in = &x; auto* result = out; Use(*in, (*in).dims(), result);" in project.migrated()
    )


def test_a_variable_that_may_hold_rows_stays(project):
    project.kernel('auto* in = ctx.InputVar("X"); Use(in->Get<Tensor>(), in->Get<SelectedRows>());')
    assert "InputVar() has no PHI counterpart" in project.refused()


def test_a_functor_for_another_device_is_left_alone(project):
    functor = """
        template <> struct Step<phi::%s> {
          void operator()(const ExecutionContext& ctx) { Use(ctx.device_context<phi::%s>()); }
        };"""
    before = "".join(functor % (name, name) for name in ("CPUContext", "GPUContext"))
    project.kernel("Step<Device>()(ctx);", before=before, library="CPU")
    text = project.migrated()
    assert (
        "const phi::CPUContext& dev_ctx" in text and "ctx.device_context<phi::GPUContext>" in text
    )


def test_a_list_that_is_copied_before_a_tensor_replaces_it(project):
    attributes = '{%s, "strides", "gain", "axis", "mode"}'
    route = 'return KernelSignature("blur", {"X", "Mask"}, ' + attributes + ', {"Out"});'
    project.mapping("blur", 'if (ctx.HasInput("Size")) ' + route % '"Size"' + route % '"ksize"')
    project.kernel(
        """
        auto given = ctx.Attr<std::vector<int>>("ksize");
        std::vector<int> size(given.begin(), given.end());
        if (ctx.HasInput("Size")) { size = GetDataFromTensor<int>(ctx.Input<Tensor>("Size")); }
        Use(size);
        """
    )
    assert "size(given.begin(), given.end()); Use(size);" in project.migrated()


def test_two_registrations_with_the_same_further_argument(project):
    path = project.kernel("Use(Index());", ops=[])
    text = path.read_text().replace("<typename T>", "<typename T, typename Index>")
    calls = (
        f"REGISTER_OP_{on}_KERNEL(ramp, ops::OldKernel<float, int>);\n" for on in ("CUDA", "CPU")
    )
    path.write_text(text + "".join(calls))
    written = project.migrated()
    assert written.count("void RampKernel(") == 1
    assert written.index("void RampKernel(") < written.index("#if defined(PADDLE_WITH_CUDA)")
