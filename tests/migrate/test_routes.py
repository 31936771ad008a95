"""What an operator's own files say about the calls that can reach a kernel."""

import pytest

OPERATOR = """
    class Maker : public framework::OpProtoAndCheckerMaker {{
      void Make() override {{
        AddInput("Image", "");
        AddInput("EdgeTensor", "").AsDispensable();
        AddOutput("Out", "");
        AddAttr<int>("edge", "");
      }}
    }};
    class Op : public framework::OperatorWithKernel {{ {members} }};
    REGISTER_OPERATOR(ramp, ops::Op, ops::Maker);
"""
LOAD = """
    int edge = ctx.Attr<int>("edge");
    if (ctx.HasInput("EdgeTensor")) {
      edge = GetDataFromTensor<int>(ctx.Input<Tensor>("EdgeTensor"))[0];
    }
    Use(ctx.Input<Tensor>("Image"), edge);
"""
BY_VARIABLES = """
    const char* key = ctx.HasInput("EdgeTensor") ? (early ? "edge" : "EdgeTensor") : "edge";
    paddle::small_vector<const char*> attributes = {{key}};
    const char* name;
    if ({test}) {{
      name = "ramp_array";
    }} else {{
      name = "ramp_raw";
    }}
    KernelSignature chosen(name, {{"Image"}}, attributes, {{"Out"}});
    return chosen;
"""


def operator(project, members=""):
    project.write("ramp_op.cc", OPERATOR.format(members=members))


def test_an_operator_that_only_calls_its_raw_kernel(project):
    operator(project)
    project.mapping("ramp", BY_VARIABLES.format(test='ctx.IsDenseTensorVectorInput("Image")'))
    project.kernel(LOAD, ops=["ramp"], library="NPU")
    run = project.migrate("--write")
    assert run.status == 0 and "the operator only calls ramp_raw; ramp, which" in run.err
    text = project.text()
    assert "const phi::DenseTensor& image, const phi::Scalar& edge," in text
    assert "PD_REGISTER_KERNEL(ramp_raw, NPU," in text and "KERNEL(ramp," not in text


def test_a_kernel_name_that_depends_on_something_unknown(project):
    operator(project)
    project.mapping("ramp", BY_VARIABLES.format(test="late"))
    project.kernel(LOAD, ops=["ramp"], library="NPU")
    assert "cannot tell which kernels Choose" in project.refused()


def test_a_kernel_that_the_operator_calls_is_never_left_out(project):
    operator(project)
    project.mapping(
        "ramp",
        'if (late) return KernelSignature("ramp", {"Image"}, {}, {"Out"});\n'
        'return KernelSignature("ramp_raw", {"Image"}, {"edge"}, {"Out"});',
    )
    project.kernel('Use(ctx.Attr<int>("edge"));', ops=["ramp"], library="NPU")
    assert "'edge' is neither a parameter nor an extra of ramp;" in project.refused()


def test_an_attribute_that_the_operator_never_has(project):
    operator(project)
    project.kernel(
        'Use(ctx.HasAttr("slope") ? ctx.Attr<float>("slope") : 1.5f);', ops=["ramp"], library="MLU"
    )
    setter = project.write("pass.cc", 'void Fuse(OpDesc* op) { op->SetAttr("slope", 2.f); }')
    assert "'slope' is neither" in project.refused()
    setter.unlink()
    assert "Use(1.5f);" in project.migrated()


@pytest.mark.parametrize("library", ["MLU", "MKLDNN"])
def test_a_transform_that_is_only_for_onednn(project, library):
    operator(
        project,
        """OpKernelType GetKernelTypeForVar(const std::string& name, const Tensor& tensor,
                                            const OpKernelType& wanted) const override {
          if (wanted.data_layout_ == phi::DataLayout::kMKLDNN && IsPlain(tensor)) {
            return OpKernelType(wanted.data_type_, tensor.place(), Layout());
          }
          return wanted;
        }""",
    )
    project.mapping("ramp", 'return KernelSignature("ramp", {"Image"}, {}, {"Out"});')
    project.kernel('Use(ctx.Input<Tensor>("Image"));', ops=["ramp"], library=library)
    if library == "MLU":
        assert "InputAt(0).SetBackend(phi::Backend::ALL_BACKEND)" in project.migrated()
    else:
        assert "treats 'Image' in a way" in project.refused()


def test_an_op_maker_that_a_macro_defines(project):
    project.write(
        "ramp_op.cc",
        r"""
        #define MAKER(Name) struct Name##Maker : framework::OpProtoAndCheckerMaker { \
          void Make() override { AddInput("Image", ""); AddOutput("Out", ""); } }
        #define REGISTER(op, Name) REGISTER_OPERATOR(op, ops::Op, ops::Name##Maker)
        MAKER(Ramp);
        REGISTER_OPERATOR(ramp, ops::Op, ops::RampMaker);
        """,
    )
    project.kernel('Use(ctx.Input<Tensor>("Image"));', ops=["ramp"], library="MLU")
    assert "Use(&x);" in project.migrated()


@pytest.mark.parametrize("more", ["", 'op->SetInput("Out", Pick());', "AddMore(op);"])
def test_an_input_that_the_gradient_is_never_handed(project, more):
    project.write(
        "blur_op.cc",
        f"""
        struct Maker : framework::OpProtoAndCheckerMaker {{
          void Make() override {{ AddInput("X", ""); AddOutput("Out", ""); }}
        }};
        template <typename T>
        struct GradMaker : framework::SingleGradOpMaker<T> {{
          void Apply(GradOpPtr<T> op) const override {{
            op->SetType("blur_grad");
            op->SetInput("X", this->Input("X"));
            {more}
          }}
        }};
        REGISTER_OPERATOR(blur, ops::Op, ops::Maker, ops::GradMaker<OpDesc>);
        """,
    )
    body = 'if (ctx.HasInput("Out")) { InPlace(); } else { Plain(); }'
    project.kernel(body, ops=["blur_grad"], library="NPU")
    if more:
        assert "the input 'Out' is neither" in project.refused()
    else:
        text = project.migrated()
        assert "Plain();" in text and "InPlace" not in text
