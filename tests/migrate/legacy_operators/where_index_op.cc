// A shape that depends on data, and an output whose dtype only a helper names.
#include "paddle/fluid/framework/op_registry.h"

namespace paddle {
namespace operators {

struct CoordinateWriter {
  explicit CoordinateWriter(Tensor* target) : target_(target) {}

  void operator()(const std::vector<int64_t>& places, const framework::DDim& dims) const {
    const int rank = dims.size();
    target_->Resize({static_cast<int64_t>(places.size()), rank});
    int64_t* rows = target_->mutable_data<int64_t>(platform::CPUPlace());
    for (size_t row = 0; row < places.size(); ++row) {
      int64_t rest = places[row];
      for (int axis = rank - 1; axis >= 0; rest /= dims[axis--]) rows[row * rank + axis] = rest % dims[axis];
    }
  }

  Tensor* target_;
};

struct NeverUsed {
  framework::Scope* scope;
};

class Nonzero : public framework::OperatorWithKernel {
 public:
  using framework::OperatorWithKernel::OperatorWithKernel;

  void InferShape(framework::InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {-1, ctx->GetInputDim("Condition").size()});
  }

 protected:
  framework::OpKernelType GetExpectedKernelType(const framework::ExecutionContext& ctx) const override {
    return framework::OpKernelType(IndicateVarDataType(ctx, "Condition"), ctx.GetPlace());
  }
};

class NonzeroMaker : public framework::OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("Condition", "Any tensor.");
    AddOutput("Out", "A row of coordinates for each element that is not zero.");
  }
};

template <typename T>
class NonzeroKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    const Tensor* condition = ctx.Input<Tensor>("Condition");
    std::vector<int64_t> places;
    for (int64_t i = 0; i < condition->numel(); ++i) {
      if (condition->data<T>()[i]) places.push_back(i);
    }
    CoordinateWriter write(ctx.Output<Tensor>("Out"));
    write(places, condition->dims());
  }
};

}  // namespace operators
}  // namespace paddle

#define REGISTER_NONZERO(name, ...)                                                            \
  REGISTER_OP_WITHOUT_GRADIENT(name, paddle::operators::Nonzero, paddle::operators::NonzeroMaker); \
  REGISTER_OP_CPU_KERNEL(name, __VA_ARGS__)

REGISTER_NONZERO(where_index, paddle::operators::NonzeroKernel<float>,
                 paddle::operators::NonzeroKernel<bool>);
