// Eigen, a gradient maker, and an attribute with a check.
#include "paddle/fluid/framework/eigen.h"
#include "paddle/fluid/framework/op_registry.h"

namespace paddle {
namespace operators {

class BinaryLogLoss : public framework::OperatorWithKernel {
 public:
  using framework::OperatorWithKernel::OperatorWithKernel;

  void InferShape(framework::InferShapeContext* ctx) const override {
    OP_INOUT_CHECK(ctx->HasInput("Predicted"), "Input", "Predicted", "log_loss");
    const auto predicted = ctx->GetInputDim("Predicted");
    if (ctx->IsRuntime()) {
      PADDLE_ENFORCE_EQ(predicted, ctx->GetInputDim("Labels"),
                        platform::errors::InvalidArgument("One label for each prediction."));
    }
    ctx->SetOutputDim("Loss", {predicted[0], 1});
    PADDLE_ENFORCE_EQ(predicted.size() == 2 && predicted[1] == 1, true,
                      platform::errors::InvalidArgument("Predicted is %s, not a column.", predicted));
    ctx->ShareLoD("Predicted", "Loss");
  }
};

class BinaryLogLossMaker : public framework::OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddAttr<float>("epsilon", "Keeps the logarithms finite.")
        .AddCustomChecker([](const float& value) {
          PADDLE_ENFORCE_LT(value, 100, platform::errors::OutOfRange("epsilon swamps the odds."));
        });
    AddInput("Predicted", "Probabilities.");
    AddInput("Labels", "Their targets.");
    AddOutput("Loss", "One for each row.");
    AddComment(R"DOC(
Log loss.

The cross entropy of each prediction with its label.
)DOC");
  }
};

class BinaryLogLossGrad : public framework::OperatorWithKernel {
 public:
  using framework::OperatorWithKernel::OperatorWithKernel;

  void InferShape(framework::InferShapeContext* ctx) const override {
    auto wanted = framework::GradVarName("Predicted");
    if (ctx->HasOutput(wanted)) {
      ctx->SetOutputDim(wanted, ctx->GetInputDim("Predicted"));
    }
  }
};

template <typename T>
class BinaryLogLossGradMaker : public framework::SingleGradOpMaker<T> {
 public:
  using framework::SingleGradOpMaker<T>::SingleGradOpMaker;

 protected:
  void Apply(GradOpPtr<T> grad) const override {
    grad->SetType(this->ForwardOpType() + "_grad");
    grad->SetInput(framework::GradVarName("Loss"), this->OutputGrad("Loss"));
    grad->SetInput("P", this->Input("Predicted"));
    grad->SetInput("Predicted", this->Input("Predicted"));
    grad->SetInput("Labels", this->Input("Labels"));
    grad->SetAttrMap(this->Attrs());
    grad->SetOutput(framework::GradVarName("Predicted"), this->InputGrad("Predicted"));
  }
};

template <typename DeviceContext, typename T>
class BinaryLogLossKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    auto* loss = ctx.Output<framework::Tensor>("Loss");
    loss->mutable_data<T>(ctx.GetPlace());
    const T margin = ctx.Attr<float>("epsilon"), one = 1;
    auto p = framework::EigenVector<T>::Flatten(*ctx.Input<framework::Tensor>("Predicted"));
    auto y = framework::EigenVector<T>::Flatten(*ctx.Input<framework::Tensor>("Labels"));
    auto& device = *ctx.template device_context<DeviceContext>().eigen_device();
    framework::EigenVector<T>::Flatten(*loss).device(device) =
        (y - one) * (one - p + margin).log() - y * (p + margin).log();
  }
};

template <typename DeviceContext, typename T>
class BinaryLogLossGradKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    auto* slope = ctx.Output<Tensor>(framework::GradVarName("Predicted"));
    slope->mutable_data<T>(ctx.GetPlace());
    const T margin = ctx.Attr<float>("epsilon"), one = 1;
    auto p = framework::EigenVector<T>::Flatten(*ctx.Input<Tensor>("P"));
    auto y = framework::EigenVector<T>::Flatten(*ctx.Input<Tensor>("Labels"));
    auto g = framework::EigenVector<T>::Flatten(*ctx.Input<Tensor>(framework::GradVarName("Loss")));
    framework::EigenVector<T>::Flatten(*slope) =
        g * ((one - y) / (one - p + margin) - y / (p + margin));
  }
};

}  // namespace operators
}  // namespace paddle

namespace ops = paddle::operators;
using Host = paddle::platform::CPUDeviceContext;

REGISTER_OPERATOR(log_loss, ops::BinaryLogLoss, ops::BinaryLogLossMaker,
                  ops::BinaryLogLossGradMaker<paddle::framework::OpDesc>,
                  ops::BinaryLogLossGradMaker<paddle::imperative::OpBase>);
REGISTER_OPERATOR(log_loss_grad, ops::BinaryLogLossGrad);
REGISTER_OP_CPU_KERNEL(log_loss, ops::BinaryLogLossKernel<Host, float>);
REGISTER_OP_CPU_KERNEL(log_loss_grad, ops::BinaryLogLossGradKernel<Host, float>);
#ifdef PADDLE_WITH_CUDA
REGISTER_OP_CUDA_KERNEL(log_loss, ops::BinaryLogLossKernel<paddle::platform::CUDADeviceContext, float>);
#endif
