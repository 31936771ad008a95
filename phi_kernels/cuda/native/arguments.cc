// Tensors, as the arguments of device code.
#include "blocks.h"
#include "phi/ops/extras.h"

namespace phi::cuda {

Element ElementOf(DataType dtype) {
  constexpr std::pair<DataType, Element> kElements[] = {
      {DataType::FLOAT32, Element::kFloat32},   {DataType::FLOAT16, Element::kFloat16},
      {DataType::BFLOAT16, Element::kBFloat16}, {DataType::FLOAT64, Element::kFloat64},
      {DataType::INT64, Element::kInt64},       {DataType::INT32, Element::kInt32},
      {DataType::INT16, Element::kInt16},       {DataType::INT8, Element::kInt8},
      {DataType::UINT8, Element::kUInt8},       {DataType::BOOL, Element::kBool},
  };
  for (const auto& [known, element] : kElements) {
    if (known == dtype) return element;
  }
  Throw(ErrorCode::kUnsupported, "does not take ", dtype);
}

DataType ProductType(const GPUContext& dev_ctx, DataType operands) {
  return dev_ctx.GetDnnAttr(extra::force_fp32_output) ? DataType::FLOAT32 : operands;
}

template <int N>
Walk<N> MakeWalk(const DDim& dims, const std::array<DDim, N>& strides) {
  static_assert(Walk<N>::kMaxRank >= DDim::kMaxRank);
  Walk<N> walk;
  walk.count = product(dims);
  int rank = 0;
  for (int axis = dims.size() - 1; axis >= 0; --axis) {
    if (dims[axis] <= 1) continue;
    bool merges = rank > 0;
    for (int t = 0; merges && t < N; ++t) {
      merges = strides[t][axis] == walk.stride[rank - 1][t] * walk.size[rank - 1].value();
    }
    if (merges) {
      walk.size[rank - 1] = Divisor(walk.size[rank - 1].value() * dims[axis]);
      continue;
    }
    for (int t = 0; t < N; ++t) walk.stride[rank][t] = strides[t][axis];
    walk.size[rank++] = Divisor(dims[axis]);
  }
  walk.rank = std::max(rank, 1);
  return walk;
}

template Walk<2> MakeWalk<2>(const DDim&, const std::array<DDim, 2>&);
template Walk<3> MakeWalk<3>(const DDim&, const std::array<DDim, 3>&);

Image LayoutOf(const DDim& dims, const DDim& strides) {
  Image image{nullptr, strides[0], strides[1], {}, {}};
  std::ranges::copy(strides.Slice(2, dims.size()).Aligned(kSpatial, 0), image.stride);
  std::ranges::copy(dims.Slice(2, dims.size()).Aligned(kSpatial, 1), image.size);
  return image;
}

Image ImageOf(const GPUContext& dev_ctx, const DenseTensor& tensor) {
  Image image = LayoutOf(tensor.dims(), tensor.strides());
  image.data = dev_ctx.Address(tensor);
  return image;
}

Sweep SweepOf(const DDim& dims, const DDim& order) {
  Sweep sweep{product(dims), order[1] != 1, Divisor(dims[1]), {}};
  const DDim sizes = dims.Slice(2, dims.size()).Aligned(kSpatial, 1);
  for (int axis = 0; axis < kSpatial; ++axis) sweep.size[axis] = Divisor(sizes[axis]);
  return sweep;
}

Channels ChannelsOf(const DenseTensor& tensor) {
  const int64_t count = tensor.dims()[1];
  return {Divisor(count == 1 ? tensor.numel() : tensor.strides()[1]), Divisor(count)};
}

PreparedFusion::PreparedFusion(const GPUContext& dev_ctx, const Epilogue& epilogue, DataType dtype,
                               const DDim& order) {
  if (epilogue.bias) fusion_.bias = dev_ctx.BufferOf(bias_ = RowMajor(dev_ctx, *epilogue.bias));
  if (const DenseTensor* residual = epilogue.residual) {
    residual_ = residual->dtype() == dtype ? InOrder(dev_ctx, *residual, order)
                                           : Copy(dev_ctx, *residual, dtype, order);
    fusion_.residual = dev_ctx.BufferOf(residual_);
  }
  fusion_.activation = epilogue.activation.kind;
  fusion_.alpha = static_cast<float>(epilogue.activation.alpha);
  fusion_.beta = static_cast<float>(epilogue.activation.beta);
}

}  // namespace phi::cuda
