// The Map block: a function of one element from each input, with broadcasting. A backend gives a
// formula for each Function that it has, and RegisterMapKernels makes kernels of those.
#pragma once

#include <initializer_list>
#include <span>

#include "phi/core/kernel_registry.h"
#include "phi/core/tiles.h"
#include "phi/tables/activations.h"
#include "phi/tables/map_operators.h"

namespace phi {

inline namespace rt {
namespace schema {
#define PHI_DECLARE(name, ...) extern PHI_API const Operator name;
PHI_FOR_EACH_MAP_OPERATOR(PHI_DECLARE)
#undef PHI_DECLARE
}  // namespace schema
}  // namespace rt

enum class Function {
#define PHI_ENUMERATOR(name, ...) name,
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

// Of any kind but kNone.
inline Step StepOf(const Activation& activation) {
#define PHI_FUNCTION(kind, name, function, ...) Function::function,
  constexpr Function kFunctions[] = {PHI_FOR_EACH_ACTIVATION(PHI_FUNCTION)};
#undef PHI_FUNCTION
  return {kFunctions[activation.kind - 1], {activation.alpha, activation.beta}};
}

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

constexpr unsigned MaskOf(std::initializer_list<DataType> dtypes) {
  unsigned mask = 0;
  for (DataType dtype : dtypes) mask |= 1u << static_cast<int>(dtype);
  return mask;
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
  unsigned dtypes;
};

using enum DataType;
#define PHI_ENTRY(name, ...) {&schema::name, Function::name, MaskOf({__VA_ARGS__})},
inline constexpr Entry kEntries[] = {PHI_FOR_EACH_MAP_OPERATOR(PHI_ENTRY)};
#undef PHI_ENTRY

}  // namespace map_kernels

// Registers each operator for those dtypes of its entry in which the backend `has` its function.
// All share one kernel body, which keeps several hundred registrations cheap to compile.
template <typename Context>
void RegisterMapKernels(Module& module, bool (*has)(Function, DataType),
                        void (*configure)(Kernel*) = nullptr) {
  for (const map_kernels::Entry& entry : map_kernels::kEntries) {
    for (DataType dtype : kDataTypes) {
      if (!(entry.dtypes & map_kernels::MaskOf({dtype})) || !has(entry.function, dtype)) continue;
      Kernel& kernel = module.kernels.emplace_back(
          entry.op->kernel_name, entry.op->signature,
          KernelKey{Context::kBackend, DataLayout::STRIDED, dtype},
          [function = entry.function](const DeviceContext& dev_ctx, const Call& call) {
            map_kernels::Run(static_cast<const Context&>(dev_ctx), function, call);
          });
      if (configure) configure(&kernel);
    }
  }
}

}  // namespace phi
