#include "phi/compat/paddle.h"
#include "phi/ops/bump_all_.h"
#include "phi/ops/count_up.h"
#include "phi/ops/misshapen.h"
#include "phi/ops/positives.h"
#include "phi/ops/reversed_copy.h"
#include "phi/ops/rows_of.h"

namespace phi {

void PositivesInferMeta(const MetaTensor& x, const MetaTensor& floor, bool with_count,
                        MetaTensor* out, MetaTensor* count, MetaConfig config) {
  if (floor && config.is_runtime) {
    PADDLE_ENFORCE_EQ(floor.numel(), 1,
                      errors::InvalidArgument("floor has %d elements", floor.numel()));
  }
  out->set_dims(make_ddim({-1}));
  out->set_dtype(x.dtype());
  out->set_layout(x.layout());
  out->share_lod(x);
  if (with_count) {
    count->set_dims({});
    count->set_dtype(DataType::INT64);
  }
}

template <typename T, typename Context>
void PositivesKernel(const Context& dev_ctx, const DenseTensor& x,
                     const paddle::optional<DenseTensor>& floor, bool, DenseTensor* out,
                     DenseTensor* count) {
  std::vector<T> kept;
  std::copy_if(x.data<T>(), x.data<T>() + x.numel(), std::back_inserter(kept),
               [&](T value) { return value > (floor ? *floor->data<T>() : 0); });
  out->Resize({static_cast<int64_t>(kept.size())});
  if (!kept.empty()) std::copy(kept.begin(), kept.end(), dev_ctx.template Alloc<T>(out));
  if (count) *dev_ctx.template Alloc<int64_t>(count) = kept.size();
}

void MisshapenInferMeta(const MetaTensor&, int columns, DataType dtype, MetaTensor* out) {
  out->set_dims({-1, columns});
  out->set_dtype(dtype);
}

template <typename T, typename Context>
void MisshapenKernel(const Context& dev_ctx, const DenseTensor&, int rows, int columns,
                     bool resizes, DenseTensor* out) {
  if (resizes) out->Resize({rows, columns});
  std::fill_n(dev_ctx.template Alloc<T>(out), rows * columns, 0);
}

void BumpAllInferMeta(const std::vector<const MetaTensor*>& x,
                      const paddle::optional<std::vector<const MetaTensor*>>& spare, float,
                      std::vector<MetaTensor*> out, std::vector<MetaTensor*> spare_out) {
  for (size_t i = 0; i < x.size(); ++i) out[i]->share_meta(*x[i]);
  for (size_t i = 0; spare && i < spare->size(); ++i) spare_out[i]->share_meta(*spare.get()[i]);
}

// It changes one element of each, and counts on the others to be there.
template <typename T, typename Context>
void BumpAllKernel(const Context& dev_ctx, const std::vector<const DenseTensor*>&,
                   const paddle::optional<std::vector<const DenseTensor*>>& spare, float step,
                   std::vector<DenseTensor*> out, std::vector<DenseTensor*> spare_out) {
  for (DenseTensor* each : out) *dev_ctx.template Alloc<T>(each) += step;
  if (!spare) return;
  for (DenseTensor* each : spare_out) *dev_ctx.template Alloc<T>(each) -= step;
}

void RowsOfInferMeta(const MetaTensor& x, int, std::vector<MetaTensor*> out) {
  for (MetaTensor* each : out) {
    each->set_dims({});
    each->set_dtype(x.dtype());
  }
}

template <typename T, typename Context>
void RowsOfKernel(const Context& dev_ctx, const DenseTensor&, int, std::vector<DenseTensor*> out) {
  for (size_t i = 0; i < out.size(); ++i) *dev_ctx.template Alloc<T>(out[i]) = i;
}

void SameInferMeta(const MetaTensor& x, MetaTensor* out) { out->share_meta(x); }

// It would be wrong if `out` were `x`.
template <typename T, typename Context>
void ReversedCopyKernel(const Context& dev_ctx, const DenseTensor& x, DenseTensor* out) {
  std::reverse_copy(x.data<T>(), x.data<T>() + x.numel(), dev_ctx.template Alloc<T>(out));
}

void CountUpInferMeta(const MetaTensor& like, const std::vector<Scalar>& values, DataType dtype,
                      MetaTensor* out) {
  out->set_dims({static_cast<int64_t>(values.size())});
  out->set_dtype(dtype == DataType::UNDEFINED ? like.dtype() : dtype);
}

template <typename T, typename Context>
void CountUpKernel(const Context& dev_ctx, const std::vector<Scalar>& values, DenseTensor* out) {
  T* to = dev_ctx.template Alloc<T>(out);
  for (const Scalar& value : values) *to++ = value.to<T>() + 1;
}

}  // namespace phi

PD_REGISTER_KERNEL(positives, CPU, ALL_LAYOUT, phi::PositivesKernel, float) {}
PD_REGISTER_KERNEL(misshapen, CPU, ALL_LAYOUT, phi::MisshapenKernel, float) {}
PD_REGISTER_KERNEL(bump_all, CPU, ALL_LAYOUT, phi::BumpAllKernel, float) {}
PD_REGISTER_KERNEL(rows_of, CPU, ALL_LAYOUT, phi::RowsOfKernel, float) {}
PD_REGISTER_KERNEL(reversed_copy, CPU, ALL_LAYOUT, phi::ReversedCopyKernel, float) {}
PD_REGISTER_KERNEL(count_up, CPU, ALL_LAYOUT, phi::CountUpKernel, float, int64_t) {}
