// The Map block: a function of one element from each input, with broadcasting. A backend gives a
// formula for each Function that it has, and RegisterMapKernels makes kernels of those.
#pragma once

#include <initializer_list>
#include <span>

#include "phi/core/kernel_registry.h"
#include "phi/core/tiles.h"

// Calls _(name, dtypes) for each operator that is nothing but one Map. Its formula takes the
// operator's tensors and then its attributes, in the order of the spec.
// clang-format off
#define PHI_FOR_EACH_MAP_OPERATOR(_) \
  _(abs, kNumbers) _(abs_grad, kFloats) _(acos, kFloats) _(acos_grad, kFloats) _(acosh, kFloats) \
  _(acosh_grad, kFloats) _(asin, kFloats) _(asin_grad, kFloats) _(asinh, kFloats) \
  _(asinh_grad, kFloats) _(atan, kFloats) _(atan_grad, kFloats) _(atanh, kFloats) \
  _(atanh_grad, kFloats) _(ceil, kNumbers) _(ceil_grad, kFloats) _(celu, kFloats) \
  _(celu_grad, kFloats) _(clip, kNumbers) _(clip_grad, kFloats) _(cos, kFloats) \
  _(cos_grad, kFloats) _(cosh, kFloats) _(cosh_grad, kFloats) _(elu, kFloats) \
  _(elu_grad, kFloats) _(erf, kFloats) _(erf_grad, kFloats) _(exp, kFloats) _(exp_grad, kFloats) \
  _(expm1, kFloats) _(expm1_grad, kFloats) _(floor, kNumbers) _(floor_grad, kFloats) \
  _(gelu, kFloats) _(gelu_grad, kFloats) _(hardshrink, kFloats) _(hardshrink_grad, kFloats) \
  _(hardsigmoid, kFloats) _(hardsigmoid_grad, kFloats) _(hardswish, kFloats) \
  _(hardswish_grad, kFloats) _(hardtanh, kFloats) _(hardtanh_grad, kFloats) \
  _(leaky_relu, kFloats) _(leaky_relu_grad, kFloats) _(log, kFloats) _(log_grad, kFloats) \
  _(log1p, kFloats) _(log1p_grad, kFloats) _(logsigmoid, kFloats) _(logsigmoid_grad, kFloats) \
  _(mish, kFloats) _(mish_grad, kFloats) _(pow, kNumbers) _(pow_grad, kFloats) \
  _(reciprocal, kFloats) _(reciprocal_grad, kFloats) _(relu6, kFloats) _(relu6_grad, kFloats) \
  _(round, kFloats) _(round_grad, kFloats) _(rsqrt, kFloats) _(rsqrt_grad, kFloats) \
  _(scale, kNumbers) _(scale_grad, kFloats) _(selu, kFloats) _(selu_grad, kFloats) \
  _(sigmoid, kFloats) _(sigmoid_grad, kFloats) _(sign, kNumbers) _(sign_grad, kFloats) \
  _(silu, kFloats) _(silu_grad, kFloats) _(sin, kFloats) _(sin_grad, kFloats) _(sinh, kFloats) \
  _(sinh_grad, kFloats) _(softplus, kFloats) _(softplus_grad, kFloats) _(softshrink, kFloats) \
  _(softshrink_grad, kFloats) _(softsign, kFloats) _(softsign_grad, kFloats) _(sqrt, kFloats) \
  _(sqrt_grad, kFloats) _(square, kNumbers) _(square_grad, kFloats) _(swish, kFloats) \
  _(swish_grad, kFloats) _(tan, kFloats) _(tan_grad, kFloats) _(tanh, kFloats) \
  _(tanh_grad, kFloats) _(tanh_shrink, kFloats) _(tanh_shrink_grad, kFloats) \
  _(thresholded_relu, kFloats) _(thresholded_relu_grad, kFloats) _(trunc, kNumbers) \
  _(trunc_grad, kFloats) _(elementwise_pow, kNumbers) _(floor_divide, kNumbers) \
  _(maximum, kNumbers) _(minimum, kNumbers) _(remainder, kNumbers) _(isfinite, kNumbers) \
  _(isinf, kNumbers) _(isnan, kNumbers) _(equal, kAll) _(not_equal, kAll) _(less_than, kAll) \
  _(less_equal, kAll) _(greater_than, kAll) _(greater_equal, kAll) _(logical_and, kAll) \
  _(logical_or, kAll) _(logical_xor, kAll) _(logical_not, kAll) _(where, kAll) \
  _(bitwise_and, kBits) _(bitwise_or, kBits) _(bitwise_xor, kBits) _(bitwise_not, kBits) \
  _(bitwise_left_shift, kIntegers)
// clang-format on

namespace phi {

inline namespace rt {
namespace schema {
#define PHI_DECLARE(name, dtypes) extern PHI_API const Operator name;
PHI_FOR_EACH_MAP_OPERATOR(PHI_DECLARE)
#undef PHI_DECLARE
}  // namespace schema
}  // namespace rt

enum class Function {
#define PHI_ENUMERATOR(name, dtypes) name,
  PHI_FOR_EACH_MAP_OPERATOR(PHI_ENUMERATOR)
#undef PHI_ENUMERATOR
  // These are parts of other kernels.
  add,
  subtract,
  multiply,
  divide,
  relu,
  relu_grad,
  prelu,
  prelu_x_grad,
  prelu_alpha_grad,
  maximum_x_grad,
  minimum_x_grad,
  elementwise_pow_x_grad,
  elementwise_pow_y_grad,
  remainder_y_grad,
  right_shift,
  sgd,
  sloped_hardswish,
  sloped_swish,
};

struct Step {
  static constexpr int kMaxAttributes = 3;

  Function function;
  // A long double holds any int64 and any double.
  long double attributes[kMaxAttributes] = {};
};

using MapInputs = std::span<const DenseTensor* const>;

// What a backend specialises. The first step takes the inputs, and each later one the result so
// far, while it is still in the cache. `dtype` is the result's.
template <typename Context>
void MapTile(std::span<const Step> steps, MapInputs inputs, DataType dtype, const Tile& tile);

// Fills `out`, which has no gaps in `order` and may be one of the inputs.
template <typename Context>
void MapInto(const Context&, std::span<const Step> steps, MapInputs inputs, const DenseTensor& out,
             const DDim& order) {
  const auto visit = [&](const Tile& tile) { MapTile<Context>(steps, inputs, out.dtype(), tile); };
  ForEachTile(inputs, out, order, steps.size(), std::cref(visit));
}

// The result has the layout of the first input that does not broadcast.
template <typename Context>
DenseTensor Map(const Context& dev_ctx, std::span<const Step> steps, MapInputs inputs,
                const MetaTensor& result) {
  if (IsOneTile(inputs, result.numel())) {
    DenseTensor out = dev_ctx.Empty(result);
    Tile tile{{}, out.raw_data(), out.numel()};
    for (size_t t = 0; t < inputs.size(); ++t) tile.inputs[t] = inputs[t]->raw_data();
    MapTile<Context>(steps, inputs, out.dtype(), tile);
    return out;
  }
  const DDim order = ElementwiseOrder(inputs, result.dims());
  DenseTensor out = dev_ctx.Empty(result, order);
  MapInto(dev_ctx, steps, inputs, out, order);
  return out;
}

template <typename Context>
DenseTensor Map(const Context& dev_ctx, const Step& step,
                std::initializer_list<const DenseTensor*> inputs, const MetaTensor& result) {
  return Map(dev_ctx, std::span(&step, 1), MapInputs(inputs), result);
}

namespace map_kernels {

enum DataTypes {
  kBool = 1,
  kIntegers = 2,
  kFloats = 4,
  kBits = kBool | kIntegers,
  kNumbers = kIntegers | kFloats,
  kAll = kBool | kNumbers,
};

inline DataTypes KindOf(DataType dtype) {
  return dtype == DataType::BOOL ? kBool : IsFloating(dtype) ? kFloats : kIntegers;
}

inline long double NumberOf(const Scalar& scalar) {
  if (scalar.dtype() == DataType::FLOAT64) return scalar.to<double>();
  return scalar.to<int64_t>();
}

inline long double NumberOf(const Call& call, size_t index) {
  const Operator::Arg& arg = call.op.args[index];
  if (std::holds_alternative<double>(arg.value)) return call.arg<double>(index);
  if (std::holds_alternative<Scalar>(arg.value)) return NumberOf(call.arg<Scalar>(index));
  if (std::holds_alternative<bool>(arg.value)) return call.arg<bool>(index);
  if (std::holds_alternative<int>(arg.value)) return call.arg<int>(index);
  Throw(ErrorCode::kInternal, arg.name, " is not a number that Map takes");
}

template <typename Context>
void Run(const Context& dev_ctx, Function function, const Call& call) {
  const DenseTensor* inputs[Tile::kMaxInputs];
  Step step{function};
  size_t count = 0;
  for (size_t i = 0; i < call.op.args.size(); ++i) {
    if (const DenseTensor* input = call.tensor(i)) {
      inputs[count++] = input;
    } else {
      step.attributes[i - count] = NumberOf(call, i);
    }
  }
  DenseTensor& out = *call.outputs[0];
  const std::span<const Step> steps(&step, 1);
  if (call.in_place && out.initialized() && out.is_dense()) [[unlikely]] {
    return MapInto(dev_ctx, steps, MapInputs(inputs, count), out, out.AxisOrder());
  }
  out = Map(dev_ctx, steps, MapInputs(inputs, count), out);
}

struct Entry {
  const Operator* op;
  Function function;
  DataTypes dtypes;
};

#define PHI_ENTRY(name, dtypes) {&schema::name, Function::name, dtypes},
inline constexpr Entry kEntries[] = {PHI_FOR_EACH_MAP_OPERATOR(PHI_ENTRY)};
#undef PHI_ENTRY

}  // namespace map_kernels

// Registers each operator whose function the backend has, for those of `dtypes` that it takes.
// All share one kernel body, which keeps several hundred registrations cheap to compile.
template <typename Context>
void RegisterMapKernels(Module& module, std::initializer_list<DataType> dtypes,
                        bool (*has)(Function), void (*finish)(Kernel*) = nullptr) {
  for (const map_kernels::Entry& entry : map_kernels::kEntries) {
    for (DataType dtype : dtypes) {
      if (!has(entry.function) || !(entry.dtypes & map_kernels::KindOf(dtype))) continue;
      Kernel& kernel = module.kernels.emplace_back(
          entry.op->kernel_name, entry.op->signature,
          KernelKey{Context::kBackend, DataLayout::STRIDED, dtype},
          [function = entry.function](const DeviceContext& dev_ctx, const Call& call) {
            map_kernels::Run(static_cast<const Context&>(dev_ctx), function, call);
          });
      if (finish) finish(&kernel);
    }
  }
}

}  // namespace phi
