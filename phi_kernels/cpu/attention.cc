#include "impl/kernels/attention_kernels.h"
#include "impl/kernels/matmul_kernels.h"
#include "phi/core/strided.h"
#include "wide.h"

namespace phi {

template <>
void Attend(const CPUContext& dev_ctx, const DenseTensor& q, const DenseTensor& k,
            const DenseTensor& v, const DenseTensor* mask, double scale, DenseTensor out) {
  DenseTensor scores = MatMul(dev_ctx, Widen(dev_ctx, q), Widen(dev_ctx, SwapLastAxes(k)));
  const DDim dims = scores.dims();
  if (scores.numel() > 0) {
    const DenseTensor added =
        (mask ? Widen(dev_ctx, *mask) : WideZeros(dev_ctx, {})).BroadcastTo(dims);
    double* score = scores.data<double>();
    ForEachOffset<2>(dims, {scores.strides(), added.strides()}, [&](auto at) {
      score[at[0]] = score[at[0]] * scale + added.data<double>()[at[1]];
    });
    const int64_t keys = dims[dims.size() - 1];
    scores =
        SoftmaxRows(dev_ctx, SoftmaxKind::kPlain, scores.Reshaped({scores.numel() / keys, keys}));
  }
  const DenseTensor mixed = MatMul(dev_ctx, scores.Reshaped(dims), Widen(dev_ctx, v));
  CopyInto(Narrow(dev_ctx, mixed, out.dtype()), &out);
}

}  // namespace phi

PD_REGISTER_KERNEL(attention, CPU, STRIDED, phi::AttentionKernel, float, double) {}
