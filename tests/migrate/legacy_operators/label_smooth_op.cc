// An optional input, a Variable, a default and an in-place pair.
#include "paddle/fluid/framework/op_registry.h"

namespace paddle {
namespace operators {

constexpr char kPrior[] = "PriorDist";

class Soften : public framework::OperatorWithKernel {
 public:
  using framework::OperatorWithKernel::OperatorWithKernel;

  void InferShape(framework::InferShapeContext* ctx) const override {
    const auto dims = ctx->GetInputDim("X");
    if (ctx->HasInput(kPrior)) {
      PADDLE_ENFORCE_GT(phi::product(ctx->GetInputDim(kPrior)), 0,
                        platform::errors::InvalidArgument("The prior is empty."));
    }
    ctx->SetOutputDim("Out", dims);
  }
};

class SoftenMaker : public framework::OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("X", "Labels, with the classes last.");
    AddInput(kPrior, "What to mix in; by default equal shares.").AsDispensable();
    AddOutput("Out", "The mixture.");
    AddAttr<float>("epsilon", "The prior's weight.").SetDefault(0.0f);
    AddAttr<bool>("use_mkldnn", "No kernel reads it.").SetDefault(false).AsExtra();
  }
};

class SoftenGrad : public framework::OperatorWithKernel {
 public:
  using framework::OperatorWithKernel::OperatorWithKernel;

  void InferShape(framework::InferShapeContext* ctx) const override {
    ctx->SetOutputDim(framework::GradVarName("X"), ctx->GetInputDim(framework::GradVarName("Out")));
  }
};

template <typename T>
class SoftenGradMaker : public framework::SingleGradOpMaker<T> {
 protected:
  void Apply(GradOpPtr<T> op) const override {
    op->SetType("label_smooth_grad");
    op->SetInput(framework::GradVarName("Out"), this->OutputGrad("Out"));
    op->SetOutput(framework::GradVarName("X"), this->InputGrad("X"));
    op->SetAttr("epsilon", this->GetAttr("epsilon"));
  }
};

template <typename T>
class SoftenKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    const auto* variable = ctx.InputVar("X");
    if (variable->IsType<framework::SelectedRows>() || platform::is_gpu_place(ctx.GetPlace())) {
      PADDLE_THROW(platform::errors::Unimplemented("%s", ctx.scope().Name()));
    }
    const auto& labels = variable->Get<framework::LoDTensor>();
    const auto* prior = ctx.Input<Tensor>(kPrior);
    const T weight = ctx.Attr<float>("epsilon");
    const int64_t classes = labels.dims()[labels.dims().size() - 1];
    T* mixed = ctx.Output<Tensor>("Out")->mutable_data<T>(ctx.GetPlace());
    for (int64_t i = 0; i < labels.numel(); ++i) {
      const T share = prior ? prior->data<T>()[i % prior->numel()] : T(1) / classes;
      mixed[i] = (1 - weight) * labels.template data<T>()[i] + weight * share;
    }
  }
};

template <typename T>
class SoftenGradKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    auto* result = ctx.Output<Tensor>(framework::GradVarName("X"));
    framework::TensorCopy(*ctx.Input<Tensor>(framework::GradVarName("Out")), ctx.GetPlace(), result);
    for (int64_t i = 0; i < result->numel(); ++i) {
      result->data<T>()[i] *= 1 - static_cast<T>(ctx.Attr<float>("epsilon"));
    }
  }
};

DECLARE_INPLACE_OP_INFERER(SoftenInPlace, {"X", "Out"});

}  // namespace operators
}  // namespace paddle

namespace ops = paddle::operators;

REGISTER_OPERATOR(label_smooth, ops::Soften, ops::SoftenMaker, ops::SoftenInPlace,
                  ops::SoftenGradMaker<paddle::framework::OpDesc>);
REGISTER_OPERATOR(label_smooth_grad, ops::SoftenGrad);
REGISTER_OP_CPU_KERNEL(label_smooth, ops::SoftenKernel<float>);
REGISTER_OP_CPU_KERNEL(label_smooth_grad, ops::SoftenGradKernel<float>);
