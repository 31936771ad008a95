#include "phi/onednn/layout.h"

#include "packing.h"
#include "phi/core/strided.h"
#include "phi/onednn/primitive.h"

namespace phi::inline rt {
namespace onednn {
namespace {

dnnl::memory::data_type ToOneDNN(DataType dtype) {
  using Type = dnnl::memory::data_type;
  switch (dtype) {
    case DataType::FLOAT32:
      return Type::f32;
    case DataType::BFLOAT16:
      return Type::bf16;
    case DataType::FLOAT16:
      return Type::f16;
    case DataType::INT32:
      return Type::s32;
    case DataType::INT8:
      return Type::s8;
    case DataType::UINT8:
      return Type::u8;
    default:
      return Type::undef;
  }
}

Primitive MakeReorder(const OneDNNContext& dev_ctx, const dnnl::memory::desc& from,
                      const dnnl::memory::desc& to) {
  return Primitive([&](auto& attr) {
    return dnnl::reorder::primitive_desc(dev_ctx.GetEngine(), from, dev_ctx.GetEngine(), to, attr);
  });
}

}  // namespace

bool HasDataType(DataType dtype) { return ToOneDNN(dtype) != dnnl::memory::data_type::undef; }

dnnl::memory::desc Describe(const MetaTensor& tensor, const DDim& order) {
  if (!HasDataType(tensor.dtype()))
    Throw(ErrorCode::kUnsupported, "oneDNN has no ", tensor.dtype());
  // To oneDNN, a descriptor without axes is no tensor at all.
  if (tensor.rank() == 0) return Describe({tensor.dtype(), {1}});
  return {Dims(tensor.dims()), ToOneDNN(tensor.dtype()), Dims(DenseStrides(tensor.dims(), order))};
}

Layout::Layout(const dnnl::memory::desc& desc) : desc_(desc) {
  const StateKey key(desc.get_data_type(), desc.get_size(), desc.get_padded_dims(),
                     desc.get_strides(), desc.get_inner_blks(), desc.get_inner_idxs());
  identity_.assign(key.begin(), key.end());
}

std::shared_ptr<const Layout> Layout::Of(const dnnl::memory::desc& desc) {
  return std::shared_ptr<const Layout>(new Layout(desc));
}

DenseTensor Layout::Empty(const OneDNNContext& dev_ctx, const MetaTensor& meta) const {
  return {meta, dev_ctx.allocator().Allocate(desc_.get_size()), shared_from_this()};
}

DenseTensor Layout::ToRowMajor(const DenseTensor& tensor) const {
  const OneDNNContext& dev_ctx = OneDNNContext::ForThisThread();
  const auto reorder = dev_ctx.State(StateKey(identity_, tensor.dims(), tensor.dtype()),
                                     [&] { return MakeReorder(dev_ctx, desc_, Describe(tensor)); });
  const DenseTensor plain = dev_ctx.Empty(tensor);
  reorder->Run(dev_ctx, {{DNNL_ARG_FROM, &tensor}, {DNNL_ARG_TO, &plain}});
  return plain;
}

DenseTensor Layout::Pack(const OneDNNContext& dev_ctx, const DenseTensor& tensor) const {
  const StateKey view(identity_, tensor.dims(), tensor.dtype(), tensor.strides());
  return KeptOrPacked(dev_ctx, tensor, view, [&] {
    // A reorder takes neither gaps nor negative strides.
    const DenseTensor dense = tensor.is_dense() ? tensor : RowMajorCopy(tensor);
    const DDim order = dense.AxisOrder();
    const auto reorder =
        dev_ctx.State(StateKey(identity_, dense.dims(), dense.dtype(), order),
                      [&] { return MakeReorder(dev_ctx, Describe(dense, order), desc_); });
    const DenseTensor packed = Empty(dev_ctx, dense);
    reorder->Run(dev_ctx, {{DNNL_ARG_FROM, &dense}, {DNNL_ARG_TO, &packed}});
    return packed;
  });
}

}  // namespace onednn
}  // namespace phi::inline rt
