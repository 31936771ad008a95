#include "impl/kernels/attention_kernels.h"
#include "impl/kernels/matmul_kernels.h"
#include "impl/kernels/rotary_embedding_kernel.h"
#include "phi/core/strided.h"
#include "wide.h"

namespace phi {

template <>
void Attend(const CPUContext& dev_ctx, const DenseTensor& q, const DenseTensor& k,
            const DenseTensor& v, const Scoring& scoring, DenseTensor out) {
  DenseTensor scores = MatMul(dev_ctx, Widen(dev_ctx, q), Widen(dev_ctx, SwapLastAxes(k)));
  const DDim dims = scores.dims();
  if (scores.numel() > 0) {
    const DenseTensor added =
        scoring.mask ? Widen(dev_ctx, *scoring.mask) : WideZeros(dev_ctx, {}).BroadcastTo(dims);
    const bool* kept = scoring.condition ? scoring.condition->data<bool>() : nullptr;
    const DDim kept_strides = scoring.condition.value_or(added).strides();
    double* score = scores.data<double>();
    ForEachOffset<3>(dims, {scores.strides(), added.strides(), kept_strides}, [&](auto at) {
      const double value = !kept || kept[at[2]] ? score[at[0]] * scoring.scale : scoring.fill_value;
      score[at[0]] = value + added.data<double>()[at[1]];
    });
    const int64_t keys = dims[dims.size() - 1];
    scores =
        SoftmaxRows(dev_ctx, SoftmaxKind::kPlain, scores.Reshaped({scores.numel() / keys, keys}));
    if (scoring.nan_as_zero) {
      double* weights = scores.data<double>();
      std::replace_if(weights, weights + scores.numel(), [](double p) { return p != p; }, 0.0);
    }
  }
  const DenseTensor mixed = MatMul(dev_ctx, scores.Reshaped(dims), Widen(dev_ctx, v));
  CopyInto(Narrow(dev_ctx, mixed, out.dtype()), &out);
}

}  // namespace phi

PD_REGISTER_KERNEL(attention, CPU, STRIDED, phi::AttentionKernel, float, double) {}
PD_REGISTER_KERNEL(grouped_attention, CPU, STRIDED, phi::GroupedAttentionKernel, float, double) {}
PD_REGISTER_KERNEL(rotary_embedding, CPU, STRIDED, phi::RotaryEmbeddingKernel, float, double) {}
PD_REGISTER_KERNEL(column_view, CPU, STRIDED, phi::ColumnViewKernel, float, double, phi::float16,
                   phi::bfloat16) {}
