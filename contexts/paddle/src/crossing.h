// How tensors, attributes and errors cross between Paddle and a plug-in.
#pragma once

#include <cstring>

#include "phi/core/strided.h"
#include "phi/paddle/custom_op.h"

// Its header needs oneDNN's, which Paddle's wheel lacks. A Paddle without oneDNN has no such
// tensor.
namespace phi::funcs {
[[gnu::weak]] void TransDataLayoutFromOneDNN(DataLayout, DataLayout, const DenseTensor&,
                                             DenseTensor*, Place, bool);
}

namespace phi::inline rt {

using PaddleContext = paddle::CustomOpKernelContext;
// One input, output or gradient: its tensor, or those of its list.
using Slot = std::vector<DenseTensor>;

inline DenseTensor Zeros(const MetaTensor& meta) {
  DenseTensor zeros = CallContext::ForThisThread().Empty(meta);
  if (meta.numel()) std::memset(zeros.raw_data(), 0, meta.numel() * SizeOf(meta.dtype()));
  return zeros;
}

// Row-major tensors. A gradient that nothing contributed to has none.
inline Slot ReadInput(PaddleContext* context, size_t index) {
  Slot tensors;
  const auto [first, last] = context->InputRangeAt(index);
  for (size_t at = first; at < last; ++at) {
    const paddle::Tensor& given = context->InputAt(at);
    if (!given.defined()) return {};
    if (!given.is_dense_tensor()) Throw(ErrorCode::kWrongType, "it takes dense tensors alone");
    DenseTensor tensor = static_cast<const DenseTensor&>(*given.impl());
    if (!tensor.has_allocation() && (tensor.dims().size() < 0 || tensor.numel() != 0)) return {};
    if (tensor.numel() == 0) tensor = Zeros(std::as_const(tensor));
    if (tensor.place().GetType() != AllocationType::CPU) {
      Throw(ErrorCode::kUnsupported, "a tensor is on ", tensor.place().DebugString(),
            ", and the kernels are built for the CPU");
    }
    if (tensor.layout() == DataLayout::ONEDNN && funcs::TransDataLayoutFromOneDNN) {
      DenseTensor plain;
      funcs::TransDataLayoutFromOneDNN(DataLayout::ONEDNN, DataLayout::NCHW, tensor, &plain,
                                       CPUPlace(), false);
      tensor = plain;
    }
    tensors.push_back(tensor.is_contiguous() ? tensor.Reshaped(tensor.dims())
                                             : RowMajorCopy(tensor));
  }
  return tensors;
}

inline Slot ReadRequiredInput(PaddleContext* context, size_t index) {
  Slot tensors = ReadInput(context, index);
  PHI_CHECK(!tensors.empty(), "an input holds no data");
  return tensors;
}

// A result that shares memory is copied, or a later write to one tensor would change the other.
inline void WriteOutput(PaddleContext* context, size_t index, Slot tensors,
                        bool may_share = false) {
  const auto [first, last] = context->OutputRangeAt(index);
  PHI_CHECK(last - first == tensors.size(), "an output has ", tensors.size(), " tensors; expected ",
            last - first);
  for (size_t at = first; at < last; ++at) {
    DenseTensor& tensor = tensors[at - first];
    if (!may_share && tensor.Holder().use_count() > 1) tensor = RowMajorCopy(tensor);
    paddle::Tensor* target = context->MutableOutputAt(at);
    if (!target->defined()) continue;
    auto& dense = static_cast<DenseTensor&>(*target->impl());
    dense.ShareDataNoCheckWith(tensor);
  }
}

inline std::vector<std::string_view> TextsOf(const std::vector<paddle::any>& attributes) {
  std::vector<std::string_view> texts;
  for (const paddle::any& attribute : attributes) {
    texts.push_back(paddle::any_cast<const std::string&>(attribute));
  }
  return texts;
}

// Paddle turns these codes into ValueError, TypeError, NotImplementedError and so on.
inline void AsPaddleErrors(std::string_view name, const auto& step) {
  const auto raise = [&](auto code, std::string_view message) {
    const common::ErrorSummary summary(code, StrCat(name, ": ", message));
    throw common::enforce::EnforceNotMet(summary, "phi-kernels", 0);
  };
  try {
    step();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInvalidArgument) raise(common::INVALID_ARGUMENT, error.what());
    if (error.code() == ErrorCode::kWrongType) raise(common::INVALID_TYPE, error.what());
    if (error.code() == ErrorCode::kUnsupported) raise(common::UNIMPLEMENTED, error.what());
    if (error.code() == ErrorCode::kOutOfMemory) raise(common::RESOURCE_EXHAUSTED, error.what());
    raise(common::PRECONDITION_NOT_MET, error.what());
  } catch (const common::enforce::EnforceNotMet&) {
    throw;
  } catch (const std::bad_alloc&) {
    raise(common::RESOURCE_EXHAUSTED, "out of memory");
  } catch (const std::exception& error) {
    raise(common::PRECONDITION_NOT_MET, StrCat("the kernel failed: ", error.what()));
  }
}

// The members end to end, and a table of their shapes; and the way back.
Slot Pack(const Slot& members);
Slot Unpack(const DenseTensor& flat, const Slot& like);
// Where sizes were open, the plan comes from trying some, and the graph may have built on it.
void CheckPlanned(PaddleContext* context);

}  // namespace phi::inline rt
