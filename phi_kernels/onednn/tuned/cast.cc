// By our own loops: oneDNN's reorder rounds and saturates integers, where NumPy truncates.
#include "phi/ops/cast.h"
#include "impl/blocks/blocks.h"
#include "impl/host/simd.h"
#include "onednn/backend.h"
#include "phi/core/tiles.h"
#include "phi/ops/cast_grad.h"

namespace phi {
namespace {

// A pair of dtypes without a loop goes by way of float32, if that holds the source exactly.
bool GoesThroughFloat32(DataType from, DataType to) {
  return SizeOf(from) <= 2 && simd::CastLoop(from, DataType::FLOAT32) &&
         simd::CastLoop(DataType::FLOAT32, to);
}

DenseTensor Cast(const OneDNNContext& dev_ctx, const DenseTensor& x, DataType dtype) {
  if (x.dtype() == dtype) return Copy(dev_ctx, x, dtype, x.AxisOrder());
  const simd::TypedLoop loop = simd::CastLoop(x.dtype(), dtype);
  if (!loop) return Cast(dev_ctx, Cast(dev_ctx, x, DataType::FLOAT32), dtype);
  const DenseTensor* inputs[] = {&x};
  const DDim order = x.AxisOrder();
  const DenseTensor out = dev_ctx.Empty({dtype, x.dims()}, order);
  if (IsOneTile(inputs, x.numel())) {
    const void* data = x.raw_data();
    loop(&data, out.raw_data(), x.numel());
  } else {
    ForEachTile(inputs, out, order, 1, [=](const Tile& t) { loop(t.inputs, t.out, t.count); });
  }
  return out;
}

template <int kSource>
std::string WhyNotCast(const Call& call) {
  const DataType from = call.tensor(kSource)->dtype(), to = call.outputs[0]->dtype();
  if (from == to || simd::CastLoop(from, to) || GoesThroughFloat32(from, to)) return "";
  return StrCat("it has no loop from ", from, " to ", to);
}

template <typename T, typename Context>
void CastByLoop(const Context& dev_ctx, const DenseTensor& x, DataType dtype, DenseTensor* out) {
  *out = Cast(dev_ctx, x, dtype);
}

template <typename T, typename Context>
void CastGradByLoop(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                    DenseTensor* x_grad) {
  *x_grad = Cast(dev_ctx, out_grad, x.dtype());
}

}  // namespace
}  // namespace phi

PD_REGISTER_KERNEL(cast, OneDNN, STRIDED, phi::CastByLoop, bool, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, phi::float16, phi::bfloat16, float, double) {
  kernel->SetName("loop");
  kernel->SetWhyNot(phi::WhyNotCast<0>);
}
PD_REGISTER_KERNEL(cast_grad, OneDNN, STRIDED, phi::CastGradByLoop, phi::float16, phi::bfloat16,
                   float, double) {
  kernel->SetName("loop");
  kernel->SetWhyNot(phi::WhyNotCast<1>);
}
