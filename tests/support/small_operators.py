"""The source of a legacy operator with one input, for tests that vary a line of it."""

_TEMPLATE = """\
#include "paddle/fluid/framework/op_registry.h"
PRELUDE
namespace paddle {
namespace operators {

class Op : public framework::OperatorWithKernel {
  void InferShape(framework::InferShapeContext* ctx) const override {
    INFER
  }
};

class GradOp : public framework::OperatorWithKernel {
  void InferShape(framework::InferShapeContext* ctx) const override {
    ctx->ShareDim("X", framework::GradVarName("X"));
  }
};

class Maker : public framework::OpProtoAndCheckerMaker {
  void Make() override {
    AddInput("X", "");
    AddOutput("Out", "");
    DECLARED
  }
};

template <typename T>
struct Forward : public framework::OpKernel<T> {
  void Compute(const framework::ExecutionContext& ctx) const override {
    auto* in = ctx.Input<Tensor>("X");
    auto* result = ctx.Output<Tensor>("Out");
    BEFORE
    T* to = result->mutable_data<T>(ctx.GetPlace());
    for (int64_t i = 0; i < in->numel(); ++i) to[i] = VALUE;
  }
};

template <typename T>
struct Backward : public framework::OpKernel<T> {
  void Compute(const framework::ExecutionContext& ctx) const override {
    auto* in = ctx.Input<Tensor>("X");
    auto* upstream = ctx.Input<Tensor>(framework::GradVarName("Out"));
    T* to = ctx.Output<Tensor>(framework::GradVarName("X"))->mutable_data<T>(ctx.GetPlace());
    for (int64_t i = 0; i < in->numel(); ++i) to[i] = upstream->data<T>()[i] * SLOPE;
  }
};

}  // namespace operators
}  // namespace paddle

namespace ops = paddle::operators;
REGISTER_OPERATOR(NAME, ops::Op, ops::Maker, GRADIENT);
REGISTER_OPERATOR(NAME_grad, ops::GradOp);
REGISTER_OP_CPU_KERNEL(NAME, ops::Forward<float>);
REGISTER_OP_CPU_KERNEL(NAME_grad, ops::Backward<float>);
"""
_USUAL = {
    "prelude": "",
    "infer": 'ctx->ShareDim("X", "Out");',
    "declared": "",
    "before": "",
    "value": "in->data<T>()[i] * in->data<T>()[i]",
    "slope": "2 * in->data<T>()[i]",
    "gradient": "paddle::framework::DefaultGradOpMaker<paddle::framework::OpDesc, true>",
}


def write_operator(folder, name, **lines):
    """Unless `lines` say otherwise, it squares its input."""
    text = _TEMPLATE
    for key, value in {**_USUAL, **lines, "name": name}.items():
        text = text.replace(key.upper(), value)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}_op.cc").write_text(text)
    return folder / f"{name}_op.cc"
