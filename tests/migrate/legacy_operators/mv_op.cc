// The default gradient maker, and an InferShape with a helper.
#include "mv_op.h"

namespace paddle {
namespace operators {

static void RequireRank(framework::InferShapeContext* ctx) {
  PADDLE_ENFORCE_EQ(ctx->GetInputDim("X").size(), 2,
                    platform::errors::InvalidArgument("X is no matrix."));
  PADDLE_ENFORCE_EQ(ctx->GetInputDim("Vec").size(), 1,
                    platform::errors::InvalidArgument("Vec is no vector."));
}

class MatVec : public framework::OperatorWithKernel {
 public:
  using framework::OperatorWithKernel::OperatorWithKernel;
  void InferShape(framework::InferShapeContext* ctx) const override;
};

void MatVec::InferShape(framework::InferShapeContext* ctx) const {
  RequireRank(ctx);
  const auto x = ctx->GetInputDim("X");
  PADDLE_ENFORCE_EQ(x[1], ctx->GetInputDim("Vec")[0],
                    platform::errors::InvalidArgument("Vec needs %d elements.", x[1]));
  ctx->SetOutputDim("Out", framework::make_ddim({x[0]}));
}

class MatVecMaker : public framework::OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("X", "A matrix.");
    AddInput("Vec", "A vector.");
    AddOutput("Out", "Their product.");
  }
};

class MatVecGrad : public framework::OperatorWithKernel {
 public:
  using framework::OperatorWithKernel::OperatorWithKernel;

  void InferShape(framework::InferShapeContext* ctx) const override {
    if (ctx->HasOutput(framework::GradVarName("X"))) ctx->ShareDim("X", framework::GradVarName("X"));
    ctx->ShareDim("Vec", framework::GradVarName("Vec"));
  }
};

}  // namespace operators
}  // namespace paddle

namespace ops = paddle::operators;

REGISTER_OPERATOR(mv, ops::MatVec, ops::MatVecMaker,
                  paddle::framework::DefaultGradOpMaker<paddle::framework::OpDesc, true>);
REGISTER_OPERATOR(mv_grad, ops::MatVecGrad);
REGISTER_OP_CPU_KERNEL(mv, ops::MatVecKernel<phi::CPUContext, float>,
                       ops::MatVecKernel<phi::CPUContext, double>);
REGISTER_OP_CPU_KERNEL(mv_grad, ops::MatVecGradKernel<phi::CPUContext, float>,
                       ops::MatVecGradKernel<phi::CPUContext, double>);
