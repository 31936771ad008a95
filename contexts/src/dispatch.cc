#include "phi/core/dispatch.h"

#include <list>
#include <new>

#include "phi/core/selector.h"

namespace phi::inline rt {
namespace {

template <typename Step>
void NamingTheOperator(const Call& call, Step&& step) {
  try {
    step();
  } catch (const Error& error) {
    Throw(error.code(), call.op.name, ": ", error.what());
  } catch (const std::bad_alloc&) {
    Throw(ErrorCode::kOutOfMemory, call.op.name, ": out of memory");
  } catch (const std::exception& error) {
    Throw(ErrorCode::kInternal, call.op.name, ": the kernel failed: ", error.what());
  }
}

bool Takes(const Kernel& kernel, const DenseTensor& input) {
  if (const OpaqueLayout* layout = input.opaque_layout()) {
    return kernel.takes_opaque() && kernel.backend().name == layout->backend();
  }
  switch (kernel.key().layout) {
    case DataLayout::ALL_LAYOUT:
      return input.is_contiguous();
    case DataLayout::ONEDNN:
      return input.is_dense();
    default:
      return true;
  }
}

void RunKernel(const Kernel& kernel, DeviceContext& context, const Call& call) {
  const DeviceContext::CallScope scope(context, call.options);
  kernel.boxed()(context, call);
}

// Runs the kernel on row-major copies of the inputs that it does not take as they are.
void RunTransformed(const Kernel& kernel, DeviceContext& context, const Call& original) {
  const auto transform = [&](const std::string& name, const DenseTensor& input) {
    if (Trace* trace = original.options.trace) {
      trace->transforms.push_back(StrCat(name, ": ", DescribeLayout(input), " -> row-major"));
    }
    return context.ToRowMajor(input);
  };
  const auto& specs = original.op.args;
  std::vector<const void*> args(original.args, original.args + specs.size());
  std::list<optional<DenseTensor>> copies;
  for (size_t i = 0; i < specs.size(); ++i) {
    const DenseTensor* input = original.tensor(i);
    if (!input || !specs[i].needs_data || Takes(kernel, *input)) continue;
    const auto& copy = copies.emplace_back(transform(specs[i].name, *input));
    args[i] = specs[i].kind == ArgKind::kTensor ? static_cast<const void*>(copy.get_ptr()) : &copy;
  }
  Call call{original.op, args.data(), original.outputs, original.options};
  for (auto& [info, value] : call.options.extras) {
    auto* input = std::get_if<DenseTensor>(&value);
    if (input && !Takes(kernel, *input)) *input = transform(info->name, *input);
  }
  RunKernel(kernel, context, call);
}

void Run(const Kernel& kernel, const Call& call) {
  DeviceContext& context = kernel.backend().context();
  if (!call.HasWork()) {
    call.ForEachOutput([&](auto&, DenseTensor& out) { out = context.Empty(out); });
    if (call.options.trace) call.options.trace->notes.push_back("not run: the result is empty");
    return;
  }
  bool takes_all = true;
  call.ForEachInput([&](auto&, const DenseTensor& input) { takes_all &= Takes(kernel, input); });
  (takes_all ? RunKernel : RunTransformed)(kernel, context, call);
}

void CheckOutputs(const Kernel& kernel, const Call& call, const std::vector<MetaTensor>& inferred) {
  auto expected = inferred.begin();
  call.ForEachOutput([&](const std::string& name, const DenseTensor& out) {
    const MetaTensor& meta = *expected++;
    if (out.initialized() && meta == out) return;
    Throw(ErrorCode::kInternal, "the kernel ", kernel.backend().name, "/", kernel.name(), " left ",
          name, out.initialized() ? StrCat(" as ", out) : " unallocated", "; expected ", meta);
  });
}

}  // namespace

void InferMeta(Call& call) {
  NamingTheOperator(call, [&] {
    for (const Extras::Entry& entry : call.options.extras) {
      if (!call.op.Lists(*entry.info)) {
        Throw(ErrorCode::kWrongType, "it does not take the extra ", entry.info->name);
      }
    }
    for (size_t i = 0; i < call.op.outputs.size(); ++i) {
      PHI_CHECK(call.outputs[i] || call.op.is_gradient, call.op.outputs[i].name, " is null");
      if (call.outputs[i]) *call.outputs[i] = DenseTensor();
    }
    call.op.infer_meta(call);
  });
}

void Execute(const Call& call) {
  NamingTheOperator(call, [&] {
    const KernelRegion region;
    std::vector<MetaTensor> inferred;
    call.ForEachOutput([&](auto&, const MetaTensor& out) { inferred.push_back(out); });
    for (KernelSelector selector(call);;) {
      const Kernel& kernel = selector.Next();
      if (Trace* trace = call.options.trace) {
        trace->kernel = &kernel;
        trace->transforms.clear();
        trace->notes.clear();
      }
      try {
        Run(kernel, call);
        return CheckOutputs(kernel, call, inferred);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::kUnsupported) throw;
        selector.Reject(kernel, error.what());
      }
      auto meta = inferred.begin();
      call.ForEachOutput([&](auto&, DenseTensor& out) { out = DenseTensor(*meta++); });
    }
  });
}

}  // namespace phi::inline rt
