#include "phi/ops/batch_norm.h"

#include "blocks.h"
#include "phi/infermeta/batch_norm_geometry.h"
#include "phi/ops/batch_norm_grad.h"

namespace phi {
namespace {

// The vectors with one value for each channel, kept alive until their kernel has been queued.
class Vectors {
 public:
  explicit Vectors(const GPUContext& dev_ctx) : dev_ctx_(dev_ctx) {}

  cuda::Buffer In(const DenseTensor* vector) {
    return vector ? dev_ctx_.BufferOf(inputs_.emplace_back(RowMajor(dev_ctx_, *vector)))
                  : cuda::Buffer{};
  }
  cuda::Buffer Out(DenseTensor* vector) {
    if (vector) *vector = dev_ctx_.Empty(*vector);
    return dev_ctx_.BufferOf(vector);
  }

 private:
  const GPUContext& dev_ctx_;
  std::vector<DenseTensor> inputs_;
};

DDim ChannelsKept(const DenseTensor& image) {
  DDim kept = DDim::Filled(image.rank(), 1);
  kept[1] = image.dims()[1];
  return kept;
}

DenseTensor EmptyAffine(const GPUContext& dev_ctx, int64_t channels) {
  return dev_ctx.Empty({DataType::UINT8, {channels, sizeof(cuda::Affine)}});
}

DenseTensor MapChannels(const GPUContext& dev_ctx, const DenseTensor& model,
                        const DenseTensor& affine, const DenseTensor* x, const DenseTensor* y) {
  const DDim order = model.AxisOrder();
  DenseTensor out = dev_ctx.Empty(model, order), dense_x, dense_y;
  if (x) x = &(dense_x = InOrder(dev_ctx, *x, order));
  if (y) y = &(dense_y = InOrder(dev_ctx, *y, order));
  PHI_CUDA_CHECK(cuda::LaunchAffine(
      dev_ctx.queue(),
      {dev_ctx.BufferOf(x).data, dev_ctx.BufferOf(y).data, dev_ctx.BufferOf(out), out.numel(),
       cuda::ChannelsOf(out), static_cast<const cuda::Affine*>(affine.raw_data())}));
  return out;
}

}  // namespace

template <typename T, typename Context>
void BatchNormKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& mean,
                     const DenseTensor& variance, const optional<DenseTensor>& scale,
                     const optional<DenseTensor>& bias, bool is_test, double momentum,
                     double epsilon, const std::string& data_format, bool use_global_stats,
                     bool trainable_statistics, DenseTensor* out, DenseTensor* mean_out,
                     DenseTensor* variance_out, DenseTensor* saved_mean,
                     DenseTensor* saved_variance, DenseTensor* reserve_space) {
  const ChannelFormat format = BatchNormFormat(data_format);
  const DenseTensor image = format.ToChannelsFirst(x);
  const DenseTensor affine = EmptyAffine(dev_ctx, mean.numel());
  // An empty batch has no statistics, and leaves the running ones as they are.
  DenseTensor moments;
  if (x.numel() > 0 && !UsesGlobalStats(is_test, use_global_stats, trainable_statistics)) {
    moments = cuda::Reduce(dev_ctx, cuda::Terms::kMoments, ChannelsKept(image), image);
  }
  Vectors vectors(dev_ctx);
  const cuda::StatisticsArgs args{
      .channels = mean.numel(),
      .moments = static_cast<const double*>(moments.raw_data()),
      .count = x.numel() / mean.numel(),
      .x = dev_ctx.BufferOf(image),
      .channel_stride = image.strides()[1],
      .mean = vectors.In(&mean),
      .variance = vectors.In(&variance),
      .scale = vectors.In(scale.get_ptr()),
      .bias = vectors.In(bias.get_ptr()),
      .momentum = momentum,
      .epsilon = epsilon,
      .mean_out = vectors.Out(mean_out),
      .variance_out = vectors.Out(variance_out),
      .saved_mean = vectors.Out(saved_mean),
      .saved_inverse = vectors.Out(saved_variance),
      .affine = static_cast<cuda::Affine*>(affine.raw_data()),
  };
  PHI_CUDA_CHECK(cuda::LaunchStatistics(dev_ctx.queue(), args));
  *out = format.ToCall(MapChannels(dev_ctx, image, affine, &image, nullptr));
  *reserve_space = dev_ctx.Empty(*reserve_space);
}

template <typename T, typename Context>
void BatchNormGradKernel(const Context& dev_ctx, const DenseTensor& x,
                         const optional<DenseTensor>& scale, const optional<DenseTensor>& /*bias*/,
                         const optional<DenseTensor>& /*mean_out*/,
                         const optional<DenseTensor>& /*variance_out*/,
                         const DenseTensor& saved_mean, const DenseTensor& saved_variance,
                         const optional<DenseTensor>& /*reserve_space*/,
                         const DenseTensor& out_grad, double /*momentum*/, double /*epsilon*/,
                         const std::string& data_format, bool is_test, bool use_global_stats,
                         bool trainable_statistics, DenseTensor* x_grad, DenseTensor* scale_grad,
                         DenseTensor* bias_grad) {
  if (x.numel() == 0) {
    for (DenseTensor* grad : {x_grad, scale_grad, bias_grad}) {
      if (grad) *grad = Full(dev_ctx, *grad, 0);
    }
    return;
  }
  const ChannelFormat format = BatchNormFormat(data_format);
  const DenseTensor image = format.ToChannelsFirst(x), dy = format.ToChannelsFirst(out_grad);
  const DenseTensor mean = RowMajor(dev_ctx, saved_mean);
  const DenseTensor affine = EmptyAffine(dev_ctx, mean.numel());
  const DenseTensor sums =
      cuda::Reduce(dev_ctx, cuda::Terms::kGradient, ChannelsKept(image), image, &dy, &mean);
  Vectors vectors(dev_ctx);
  const cuda::StatisticsGradArgs args{
      .channels = mean.numel(),
      .sums = sums.data<double>(),
      .count = x.numel() / mean.numel(),
      .measured = !UsesGlobalStats(is_test, use_global_stats, trainable_statistics),
      .mean = dev_ctx.BufferOf(mean),
      .inverse = vectors.In(&saved_variance),
      .scale = vectors.In(scale.get_ptr()),
      .scale_grad = vectors.Out(scale_grad),
      .bias_grad = vectors.Out(bias_grad),
      .affine = static_cast<cuda::Affine*>(affine.raw_data()),
  };
  PHI_CUDA_CHECK(cuda::LaunchStatisticsGrad(dev_ctx.queue(), args));
  if (!x_grad) return;
  *x_grad =
      format.ToCall(MapChannels(dev_ctx, image, affine, args.measured ? &image : nullptr, &dy));
}

}  // namespace phi

PD_REGISTER_KERNEL(batch_norm, GPU, STRIDED, phi::BatchNormKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(batch_norm_grad, GPU, STRIDED, phi::BatchNormGradKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
