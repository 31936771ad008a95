// Kernels as docs/plugins.md teaches them.
#include <cstring>

#include "phi/infermeta/shapes.h"
#include "phi/ops/affine.h"
#include "phi/ops/matmul.h"
#include "phi/ops/softmax.h"

namespace phi {

constexpr int64_t kEchoLength = 400;

void EchoInferMeta(const InferContext&, const MetaTensor&, MetaTensor* out) {
  *out = {DataType::UINT8, {kEchoLength}};
}

// Writes its attributes and extras as text.
template <typename T, typename Context>
void EchoKernel(const Context& dev_ctx, const DenseTensor&, const Scalar& number,
                const IntArray& sizes, DataType dtype, double wide, float third, int64_t big,
                const std::vector<int>& pair, const std::vector<double>& reals,
                const std::vector<bool>& flags, const std::vector<Scalar>& numbers,
                const std::string& text, const std::vector<std::string>& texts, bool flag,
                uint32_t small, DataLayout layout, Place place, DenseTensor* out) {
  const std::string all = StrCat(
      "number=", number.dtype(), ":", number.to<int64_t>(), "|sizes=", Join(sizes),
      "|dtype=", dtype, "|wide=", wide, "|third=", third, "|big=", big, "|pair=", pair,
      "|reals=", reals, "|flags=", std::count(flags.begin(), flags.end(), true),
      "|numbers=", numbers.size(), "|text=", text, "|texts=", texts, "|flag=", flag,
      "|small=", small, "|nhwc=", layout == DataLayout::kNHWC, "|cpu=", place == CPUPlace(),
      "|mode=", dev_ctx.GetDnnAttr(extra::echo_mode), "|has_mode=", dev_ctx.HasDnnAttr("mode"),
      "|steps=", std::get<std::vector<int>>(dev_ctx.GetDnnAttr("echo_steps")));
  std::strncpy(reinterpret_cast<char*>(dev_ctx.template Alloc<uint8_t>(out)), all.c_str(),
               kEchoLength - 1);
  out->data<uint8_t>()[kEchoLength - 1] = 0;
}

// scaled = x * scale, with a 0-d scale; out = scaled + bias + Bias along the last axis.
void AffineInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& scale,
                     const MetaTensor* bias, MetaTensor* out, MetaTensor* scaled,
                     MetaTensor* count) {
  ctx.CheckOneDataType();
  ctx.CheckShape(scale, {}, "one number");
  PHI_CHECK(x.rank() > 0, "x has no axes");
  if (bias) ctx.CheckShape(*bias, {x.dims()[ResolveAxis(-1, x.rank())]}, "the last axis of x");
  *out = *scaled = x;
  *count = MetaTensor(DataType::INT64, DDim());
}

template <typename T, typename Context>
void AffineKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& scale,
                  const optional<DenseTensor>& bias, DenseTensor* out, DenseTensor* scaled,
                  DenseTensor* count) {
  T* sums = dev_ctx.template Alloc<T>(out);
  T* products = dev_ctx.template Alloc<T>(scaled);
  *dev_ctx.template Alloc<int64_t>(count) = x.numel();
  const int64_t width = x.dims()[x.rank() - 1];
  ParallelFor(x.numel(), 1 << 20, [&](int64_t begin, int64_t end) {
    const DenseTensor* more = dev_ctx.GetDnnInput(extra::Bias);
    for (int64_t i = begin; i < end; ++i) {
      products[i] = x.data<T>()[i] * *scale.data<T>();
      sums[i] = products[i] + (bias.has_value() ? bias->data<T>()[i % width] : 0) +
                (more ? more->data<T>()[i % width] : 0);
    }
  });
}

void AffineGradInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor& scale,
                         const MetaTensor* bias, MetaTensor* x_grad, MetaTensor* scale_grad,
                         MetaTensor* bias_grad) {
  if (x_grad) *x_grad = x;
  if (scale_grad) *scale_grad = scale;
  if (bias_grad) *bias_grad = *bias;
}

template <typename T, typename Context>
void AffineGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& scale,
                      const optional<DenseTensor>&, const DenseTensor& count,
                      const DenseTensor& out_grad, const DenseTensor& scaled_grad,
                      DenseTensor* x_grad, DenseTensor* scale_grad, DenseTensor* bias_grad) {
  for (DenseTensor* out : {x_grad, scale_grad, bias_grad}) {
    if (out) std::fill_n(dev_ctx.template Alloc<T>(out), out->numel(), T{0});
  }
  for (int64_t i = 0; i < *count.data<int64_t>(); ++i) {
    const T both = out_grad.data<T>()[i] + scaled_grad.data<T>()[i];
    if (x_grad) x_grad->data<T>()[i] = both * *scale.data<T>();
    if (scale_grad) *scale_grad->data<T>() += both * x.data<T>()[i];
    if (bias_grad) bias_grad->data<T>()[i % bias_grad->numel()] += out_grad.data<T>()[i];
  }
}

// Each of x, times 1 to `copies`, plus the number of tensors in `more`.
void PiecesInferMeta(const InferContext&, const std::vector<const MetaTensor*>& x,
                     const std::vector<const MetaTensor*>&, int copies,
                     std::vector<MetaTensor>* out) {
  for (const MetaTensor* member : x) out->insert(out->end(), copies, *member);
}

template <typename T, typename Context>
void PiecesKernel(const Context& dev_ctx, const std::vector<const DenseTensor*>& x,
                  const optional<std::vector<const DenseTensor*>>& more, int copies,
                  std::vector<DenseTensor*> out) {
  for (size_t at = 0; at < out.size(); ++at) {
    T* result = dev_ctx.template Alloc<T>(out[at]);
    for (int64_t i = 0; i < out[at]->numel(); ++i) {
      result[i] = x[at / copies]->data<T>()[i] * (1 + at % copies) + (more ? more->size() : 0);
    }
  }
}

void PiecesGradInferMeta(const InferContext&, const std::vector<const MetaTensor*>& x,
                         std::vector<MetaTensor>* x_grad) {
  for (const MetaTensor* member : x) x_grad->push_back(*member);
}

template <typename T, typename Context>
void PiecesGradKernel(const Context& dev_ctx, const std::vector<const DenseTensor*>&,
                      const std::vector<const DenseTensor*>& out_grad, int copies,
                      std::vector<DenseTensor*> x_grad) {
  for (DenseTensor* out : x_grad) std::fill_n(dev_ctx.template Alloc<T>(out), out->numel(), T{0});
  for (size_t at = 0; at < out_grad.size(); ++at) {
    for (int64_t i = 0; i < out_grad[at]->numel(); ++i) {
      x_grad[at / copies]->data<T>()[i] += out_grad[at]->data<T>()[i] * (1 + at % copies);
    }
  }
}

template <typename T, typename Context>
void BumpKernel(const Context& dev_ctx, const DenseTensor& x, float step, DenseTensor* out) {
  const auto kept = dev_ctx.State(StateKey(step), [&] { return T(step); });
  T* result = dev_ctx.template Alloc<T>(out);
  for (int64_t i = 0; i < x.numel(); ++i) result[i] = x.data<T>()[i] * x.data<T>()[i] + *kept;
}

template <typename T, typename Context>
void BumpGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                    DenseTensor* x_grad) {
  T* result = dev_ctx.template Alloc<T>(x_grad);
  for (int64_t i = 0; i < x.numel(); ++i) result[i] = 2 * x.data<T>()[i] * out_grad.data<T>()[i];
}

void MarkFirstInferMeta(const InferContext&, const std::vector<const MetaTensor*>& x,
                        std::vector<MetaTensor>* out) {
  for (const MetaTensor* member : x) out->push_back(*member);
}

// Leaves the other elements as they are, as only an in-place kernel can.
template <typename T, typename Context>
void MarkFirstKernel(const Context& dev_ctx, const std::vector<const DenseTensor*>&,
                     std::vector<DenseTensor*> out) {
  for (DenseTensor* member : out) *dev_ctx.template Alloc<T>(member) = -1;
}

void FillNoGradInferMeta(const InferContext&, const IntArray& shape, DataType dtype,
                         MetaTensor* out) {
  *out = {dtype, DDim(shape.begin(), shape.end())};
}

template <typename T, typename Context>
void FillNoGradKernel(const Context& dev_ctx, const IntArray&, DataType, DenseTensor* out) {
  std::fill_n(dev_ctx.template Alloc<T>(out), out->numel(), T(3));
}

template <typename T, typename Context>
void TraceKernel(const Context& dev_ctx, const DenseTensor&, int, int, int, DenseTensor* out) {
  std::fill_n(dev_ctx.template Alloc<T>(out), out->numel(), T{42});
}

void MisbehaveInferMeta(const InferContext&, const MetaTensor& x, const std::string& how,
                        MetaTensor* out) {
  *out = x;
  if (how == "clamp") *out = {x.dtype(), {std::min<int64_t>(x.numel(), 100)}};
  if (how == "odd") *out = {x.dtype(), {x.numel() == 13 ? 1 : 2}};
  if (how == "squeeze" && x.numel() == 1) *out = {x.dtype(), {}};
}

template <typename T, typename Context>
void MisbehaveKernel(const Context& dev_ctx, const DenseTensor& x, const std::string& how,
                     DenseTensor* out) {
  if (how == "throw") throw std::out_of_range("oops");
  if (how == "decline") Throw(ErrorCode::kUnsupported, "not today");
  if (how == "alias") *out = x;
  if (how == "transpose") *out = x.Permuted({1, 0});
  if (how == "square") api::matmul(x, x.Permuted({1, 0}), false, false, out);
  if (how == "resize") out->Resize({1});
  if (how == "resize" || how == "clamp" || how == "odd") dev_ctx.template Alloc<T>(out);
}

// A kernel for a built-in operator, whose gradient is then Paddle's.
template <typename T, typename Context>
void RowSoftmax(const Context& dev_ctx, const DenseTensor& x, int, DenseTensor* out) {
  T* result = dev_ctx.template Alloc<T>(out);
  for (int64_t row = 0, width = x.dims()[x.rank() - 1]; row < x.numel(); row += width) {
    T sum = 0;
    for (int64_t i = row; i < row + width; ++i) sum += result[i] = std::exp(x.data<T>()[i]);
    for (int64_t i = row; i < row + width; ++i) result[i] /= sum;
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(echo, CPU, ALL_LAYOUT, phi::EchoKernel, float) {
  kernel->Honours(phi::extra::echo_mode, phi::extra::echo_steps);
}
PD_REGISTER_KERNEL(affine, CPU, ALL_LAYOUT, phi::AffineKernel, float, double) {
  if (kernel_key.dtype == phi::DataType::FLOAT32) kernel->Honours(phi::extra::Bias);
}
PD_REGISTER_KERNEL(affine_grad, CPU, ALL_LAYOUT, phi::AffineGradKernel, float, double) {}
PD_REGISTER_KERNEL(pieces, CPU, ALL_LAYOUT, phi::PiecesKernel, float) {}
PD_REGISTER_KERNEL(pieces_grad, CPU, ALL_LAYOUT, phi::PiecesGradKernel, float) {}
PD_REGISTER_KERNEL(bump, CPU, STRIDED, phi::BumpKernel, float) {}
PD_REGISTER_KERNEL(bump_grad, CPU, ALL_LAYOUT, phi::BumpGradKernel, float) {}
PD_REGISTER_KERNEL(mark_first, CPU, ALL_LAYOUT, phi::MarkFirstKernel, float) {}
PD_REGISTER_KERNEL(fill_no_grad, CPU, ALL_LAYOUT, phi::FillNoGradKernel, int, phi::bfloat16) {}
PD_REGISTER_KERNEL(trace, CPU, ALL_LAYOUT, phi::TraceKernel, float) {}
PD_REGISTER_KERNEL(misbehave, CPU, ALL_LAYOUT, phi::MisbehaveKernel, float) {}
PD_REGISTER_KERNEL(softmax, OneDNN, ONEDNN, phi::RowSoftmax, float) {
  kernel->SetName("rows");
  kernel->SetWhyNot([](const phi::Call& call) -> std::string {
    const auto args = phi::ops::softmax::Unbox(call);
    return args.axis == -1 && args.x.rank() > 0 ? "" : "it takes the last axis alone";
  });
}
