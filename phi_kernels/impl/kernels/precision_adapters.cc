// Derives from each float32 kernel on the host, a plug-in's too, the kernels for bfloat16 and
// float16, and the one that serves onednn_data_type.
#include <list>

#include "impl/host/conversions.h"
#include "impl/host/simd.h"
#include "phi/core/module.h"
#include "phi/infermeta/precision.h"
#include "phi/ops/extras.h"

namespace phi {
namespace {

using enum DataType;

// A call like `original`, whose inputs of one dtype are converted to another.
class ConvertedCall {
 public:
  ConvertedCall(const DeviceContext& dev_ctx, const Call& original, DataType from, DataType to)
      : args_(original.args, original.args + original.op.args.size()),
        call_{original.op, args_.data(), original.outputs, original.options,
              original.list_outputs} {
    const auto convert = [&](const DenseTensor& input, bool needs_data) {
      if (input.dtype() != from) return input;
      if (needs_data) return ConvertFloats(dev_ctx, input, to);
      return DenseTensor({to, input.dims()}, input.storage(), nullptr, input.strides());
    };
    for (size_t i = 0; i < args_.size(); ++i) {
      const Operator::Arg& arg = original.op.args[i];
      if (arg.kind == ArgKind::kTensorList) {
        std::vector<DenseTensor> members;
        for (const DenseTensor* member : original.tensors(i)) {
          members.push_back(convert(*member, arg.needs_data));
        }
        Replace(i, TensorList(std::move(members)));
      } else if (const DenseTensor* input = original.tensor(i)) {
        const DenseTensor converted = convert(*input, arg.needs_data);
        Replace(i, arg.kind == ArgKind::kTensor ? ArgValue(converted)
                                                : ArgValue(optional<DenseTensor>(converted)));
      } else if (std::holds_alternative<DataType>(arg.value) && original.arg<DataType>(i) == from) {
        Replace(i, to);
      }
    }
    for (auto& [info, value] : call_.options.extras) {
      if (auto* input = std::get_if<DenseTensor>(&value)) *input = convert(*input, true);
    }
  }

  Call& call() { return call_; }

 private:
  void Replace(size_t index, ArgValue value) {
    args_[index] = Box(values_.emplace_back(std::move(value)));
  }

  std::vector<const void*> args_;
  std::list<ArgValue> values_;
  Call call_;
};

// A max pooling window without elements gives the lowest finite value of the dtype. That of float32
// would round to -inf, and no widened input holds it.
void LowerEmptyWindows(DenseTensor& maxima, DataType half) {
  simd::BestLoops().reduction->replace_lowest(maxima.data<float>(), maxima.numel(),
                                              half == FLOAT16 ? -0x1.ffcp15f : -0x1.fep127f);
}

// Runs `kernel`, which gives the outputs of dtype `wanted` as `computed`, and converts those.
// Throws kUnsupported if it declines.
void RunConverting(const Kernel& kernel, const Call& call, DataType wanted, DataType computed) {
  for (const Extras::Entry& entry : call.options.extras) {
    if (!ChangesResult(entry) || std::ranges::count(kernel.honoured(), entry.info)) continue;
    Throw(ErrorCode::kUnsupported, "does not implement ", entry);
  }
  std::vector<std::pair<DenseTensor*, MetaTensor>> outputs;
  call.ForEachOutput([&](auto&, DenseTensor& out) {
    outputs.emplace_back(&out, out);
    MetaTensor meta = out;
    meta.set_dtype(computed);
    if (out.dtype() == wanted) out = DenseTensor(meta);
  });
  if (call.op.works_in_place) {
    call.ForEachOverwritten([](auto&, const DenseTensor& x, DenseTensor& out) { out = x; });
  }
  DeviceContext& dev_ctx = kernel.backend().context();
  const DeviceContext::CallScope scope(dev_ctx, call.options);
  try {
    const std::string why = kernel.why_not() ? kernel.why_not()(call) : "";
    if (!why.empty()) Throw(ErrorCode::kUnsupported, why);
    kernel.boxed()(dev_ctx, call);
  } catch (const Error&) {
    for (const auto& [out, meta] : outputs) *out = DenseTensor(meta);
    throw;
  }
  for (const auto& [out, meta] : outputs) {
    // The dispatcher reports an output that the kernel left otherwise.
    if (meta.dtype() != wanted || !out->initialized() || out->dtype() != computed) continue;
    // A result is the caller's to change, even if the kernel passed on a constant.
    const bool is_constant = out->storage()->packed_forms() != nullptr;
    const bool is_pool =
        computed == FLOAT32 && (call.op.name == "pool2d" || call.op.name == "pool3d");
    if (is_constant || (is_pool && (out->opaque_layout() || !out->is_dense())))
      *out = dev_ctx.ToRowMajor(*out);
    if (is_pool) LowerEmptyWindows(*out, wanted);
    *out = ConvertFloats(dev_ctx, *out, wanted);
  }
}

void Note(const Call& call, const char* text, DataType dtype, const char* more) {
  if (Trace* trace = call.options.trace) trace->notes.push_back(StrCat(text, dtype, more));
}

// Whether `backend`, or one that it falls back on, has its own kernel for every call in `dtype`.
bool HasOwnKernel(const Operator& op, const Backend* backend, DataType dtype) {
  if (!backend) return false;
  const auto serves = [&](const Kernel* kernel) {
    return &kernel->backend() == backend && kernel->key().dtype == dtype && !kernel->is_derived() &&
           !kernel->why_not();
  };
  return std::ranges::any_of(op.kernels(), serves) || HasOwnKernel(op, backend->fallback, dtype);
}

Kernel& Derive(const Kernel& registered, const char* suffix, DataType dtype,
               std::deque<Kernel>& derived) {
  Kernel& kernel = derived.emplace_back(registered);
  kernel.SetName(registered.name() + suffix);
  kernel.SetDataType(dtype);
  kernel.SetWhyNot(nullptr);
  return kernel;
}

void DeriveHalves(const Operator& op, const Kernel& registered, std::deque<Kernel>& derived) {
  for (DataType half : {BFLOAT16, FLOAT16}) {
    if (HasOwnKernel(op, &registered.backend(), half)) continue;
    Derive(registered, "+widened", half, derived)
        .SetBoxed([&registered, half](const DeviceContext& dev_ctx, const Call& call) {
          Note(call, "widened from ", half,
               " and computed in float32; a 16-bit result is rounded once");
          RunConverting(registered, ConvertedCall(dev_ctx, call, half, FLOAT32).call(), half,
                        FLOAT32);
        });
  }
}

// Passes a call with onednn_data_type on to the kernels that `like`'s backend has for that dtype.
void ServeDataType(const Kernel& like, DataType key, const DeviceContext& dev_ctx,
                   const Call& original) {
  const bool to_int8 = dev_ctx.GetDnnAttr(extra::onednn_data_type) == "int8";
  const DataType dtype = to_int8 ? INT8 : BFLOAT16;
  std::vector<const Kernel*> kernels;
  for (const Kernel* kernel : original.op.kernels()) {
    const DataLayout layout = kernel->key().layout;
    // Kernels with a Scale_in quantize a float32 input themselves.
    const bool takes_input =
        !to_int8 || (key == FLOAT32 && std::ranges::count(kernel->honoured(), &extra::Scale_in));
    if (&kernel->backend() == &like.backend() && kernel->key().dtype == dtype && takes_input &&
        !kernel->only_for() && (layout == like.key().layout || layout == DataLayout::STRIDED)) {
      kernels.push_back(kernel);
    }
  }
  if (kernels.empty()) {
    Throw(ErrorCode::kUnsupported, "does not implement onednn_data_type='", dtype, "' for ", key);
  }

  ConvertedCall converted(dev_ctx, original, to_int8 ? UNDEFINED : FLOAT32, BFLOAT16);
  Extras& extras = converted.call().options.extras;
  extras.Set(extra::onednn_data_type, extra::onednn_data_type.default_value);
  const bool rounds_result = !to_int8 && key == FLOAT32 && !extras.Get(extra::force_fp32_output);
  if (!to_int8 && key == FLOAT32) Note(original, "float32 inputs rounded to ", dtype, "");
  for (const Kernel* kernel : kernels) {
    try {
      return RunConverting(*kernel, converted.call(), rounds_result ? FLOAT32 : UNDEFINED,
                           BFLOAT16);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnsupported || kernel == kernels.back()) throw;
      if (Trace* trace = original.options.trace) {
        trace->rejected.push_back(
            StrCat(like.backend().name, "/", kernel->name(), ": ", error.what()));
      }
    }
  }
}

void DeriveDataTypeServers(const Operator& op, const Kernel& registered,
                           std::deque<Kernel>& derived) {
  for (DataType key : {FLOAT32, BFLOAT16}) {
    Kernel& kernel = Derive(registered, "+onednn_data_type", key, derived);
    kernel.SetOnlyFor(extra::onednn_data_type);
    // The kernel that gets the call in the end answers for the other extras.
    for (const ExtraInfo* extra : op.extras) {
      if (extra->changes_result && !std::ranges::count(kernel.honoured(), extra)) {
        kernel.Honours(*extra);
      }
    }
    kernel.SetBoxed([&registered, key](const DeviceContext& dev_ctx, const Call& call) {
      ServeDataType(registered, key, dev_ctx, call);
    });
  }
}

void Adapt(const Operator& op, const Kernel& registered, std::deque<Kernel>& derived) {
  if (registered.key().dtype != FLOAT32 || registered.backend().place != AllocationType::CPU)
    return;
  DeriveHalves(op, registered, derived);
  if (op.Lists(extra::onednn_data_type)) DeriveDataTypeServers(op, registered, derived);
}

}  // namespace
}  // namespace phi

PHI_REGISTER(module) { module.kernel_adapters.push_back(phi::Adapt); }
