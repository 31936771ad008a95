#include "phi/core/dispatch.h"

#include <list>
#include <new>

#include "dispatch_steps.h"
#include "phi/core/bound_call.h"
#include "phi/core/selector.h"

namespace phi::inline rt {
namespace {

constinit thread_local Executor thread_executor = nullptr;

template <typename Step>
decltype(auto) NamingTheOperator(const Call& call, Step&& step) {
  try {
    return step();
  } catch (const Error& error) {
    Throw(error.code(), FunctionName(call), ": ", error.what());
  } catch (const std::bad_alloc&) {
    Throw(ErrorCode::kOutOfMemory, FunctionName(call), ": out of memory");
  } catch (const std::exception& error) {
    Throw(ErrorCode::kInternal, FunctionName(call), ": the kernel failed: ", error.what());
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

bool TakesAll(const Kernel& kernel, const Call& call) {
  bool takes_all = true;
  call.ForEachInput([&](auto&, const DenseTensor& input) { takes_all &= Takes(kernel, input); });
  return takes_all;
}

// Whether a kernel takes the call's own arguments, and makes new outputs.
bool IsPlain(const Call& call) {
  return !call.in_place && !call.op.works_in_place && !call.op.callee;
}

void RunDirectly(const Kernel& kernel, DeviceContext& context, const Call& call) {
  const DeviceContext::CallScope scope(context, call.options);
  kernel.boxed()(context, call);
}

// Calls `run` with row-major copies of the inputs that the kernel does not take as they are.
template <typename Step>
void WithTransformedInputs(const Kernel& kernel, DeviceContext& context, const Call& original,
                           const MustCopy& must_copy, Step&& run) {
  const auto is_fit = [&](int index, const DenseTensor& input) {
    return Takes(kernel, input) && !(must_copy && must_copy(index, input));
  };
  const auto transform = [&](const std::string& name, const DenseTensor& input) {
    if (Trace* trace = original.options.trace) {
      trace->transforms.push_back(StrCat(name, ": ", DescribeLayout(input), " -> row-major"));
    }
    const DeviceContext::CallScope scope(context, original.options);
    return context.ToRowMajor(input);
  };
  const auto& specs = original.op.args;
  std::vector<const void*> args(original.args, original.args + specs.size());
  std::list<ArgValue> copies;
  for (size_t i = 0; i < specs.size(); ++i) {
    if (!specs[i].needs_data) continue;
    if (specs[i].kind == ArgKind::kTensorList) {
      std::vector<DenseTensor> members;
      for (const DenseTensor* member : original.tensors(i)) {
        members.push_back(is_fit(i, *member) ? *member : transform(specs[i].name, *member));
      }
      args[i] = Box(copies.emplace_back(TensorList(std::move(members))));
    } else if (const DenseTensor* input = original.tensor(i); input && !is_fit(i, *input)) {
      DenseTensor copy = transform(specs[i].name, *input);
      args[i] = Box(specs[i].kind == ArgKind::kTensor
                        ? copies.emplace_back(std::move(copy))
                        : copies.emplace_back(optional<DenseTensor>(std::move(copy))));
    }
  }
  Call call{original.op, args.data(), original.outputs, original.options, original.list_outputs};
  call.in_place = original.in_place;
  for (auto& [info, value] : call.options.extras) {
    auto* input = std::get_if<DenseTensor>(&value);
    if (input && !is_fit(-1, *input)) *input = transform(info->name, *input);
  }
  run(call);
}

// What InferMeta said of the outputs. Few operators have so many that this allocates.
class InferredOutputs {
 public:
  explicit InferredOutputs(const Call& call) {
    size_t count = 0;
    call.ForEachOutput([&](auto&, const MetaTensor& out) {
      if (count < kFew) {
        new (few_ + count++) MetaTensor(out);
      } else {
        others_.push_back(out);
      }
    });
  }

  const MetaTensor& operator[](size_t i) const { return i < kFew ? few_[i] : others_[i - kFew]; }

 private:
  static constexpr size_t kFew = 8;

  union {
    MetaTensor few_[kFew];
  };
  std::vector<MetaTensor> others_;
};

// For an output that is not just as InferMeta said. It may be absent, or have had unknown sizes.
[[gnu::cold]] void SettleOutput(const Kernel& kernel, const Call& call, const std::string& name,
                                const MetaTensor& inferred, DenseTensor& out) {
  if (inferred.Admits(out)) {
    if (out.initialized()) return;
    if (out.numel() == 0) {
      DeviceContext& context = kernel.backend().context();
      const DeviceContext::CallScope scope(context, call.options);
      out = context.Empty(out);
      return;
    }
  }
  const auto spec = std::ranges::find(call.op.outputs, name, &Operator::Output::name);
  if (spec->is_optional && !spec->is_list && !out.initialized()) {
    out = DenseTensor();
    return;
  }
  Throw(ErrorCode::kInternal, "the kernel ", kernel.backend().name, "/", kernel.name(), " left ",
        name, out.initialized() ? StrCat(" as ", out) : " unallocated", "; expected ", inferred);
}

void CheckOutputs(const Kernel& kernel, const Call& call, const InferredOutputs& inferred) {
  size_t index = 0;
  call.ForEachOutput([&](const std::string& name, DenseTensor& out) {
    const MetaTensor& meta = inferred[index++];
    if (!out.initialized() || meta != out) SettleOutput(kernel, call, name, meta, out);
  });
}

}  // namespace

void Run(const Kernel& kernel, const Call& call) {
  DeviceContext& context = kernel.backend().context();
  if (!call.HasWork()) {
    const DeviceContext::CallScope scope(context, call.options);
    call.ForEachOutput([&](auto&, DenseTensor& out) { out = context.Empty(out); });
    if (call.options.trace) call.options.trace->notes.push_back("not run: the result is empty");
    return;
  }
  if (TakesAll(kernel, call)) return RunDirectly(kernel, context, call);
  WithTransformedInputs(kernel, context, call, nullptr,
                        [&](const Call& copies) { RunDirectly(kernel, context, copies); });
}

void RunOverwriting(const Kernel& kernel, const Call& call, const MustCopy& must_copy) {
  DeviceContext& context = kernel.backend().context();
  WithTransformedInputs(kernel, context, call, must_copy, [&](const Call& copies) {
    copies.ForEachOverwritten([](auto&, const DenseTensor& x, DenseTensor& out) { out = x; });
    RunDirectly(kernel, context, copies);
  });
}

const Kernel& RunFirstWilling(const Call& call, void (*run)(const Kernel&, const Call&)) {
  const InferredOutputs inferred(call);
  for (KernelSelector selector(call);;) {
    const Kernel& kernel = selector.Next();
    if (Trace* trace = call.options.trace) {
      trace->kernel = &kernel;
      trace->transforms.clear();
      trace->notes.clear();
    }
    try {
      run(kernel, call);
      CheckOutputs(kernel, call, inferred);
      return kernel;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnsupported) throw;
      selector.Reject(kernel, error.what());
    }
    size_t index = 0;
    call.ForEachOutput([&](auto&, DenseTensor& out) { out = DenseTensor(inferred[index++]); });
  }
}

const Kernel& Serve(const Call& call) {
  if (call.in_place || call.op.works_in_place) [[unlikely]]
    return ServeInPlace(call);
  if (call.op.callee) [[unlikely]]
    return Serve(CalleeCall(call).call);
  return RunFirstWilling(call, Run);
}

void InferMeta(Call& call) {
  NamingTheOperator(call, [&] {
    for (const Extras::Entry& entry : call.options.extras) {
      if (!call.op.Lists(*entry.info)) {
        Throw(ErrorCode::kWrongType, "it does not take the extra ", entry.info->name);
      }
    }
    for (size_t i = 0; i < call.op.outputs.size(); ++i) {
      const Operator::Output& output = call.op.outputs[i];
      PHI_CHECK(output.is_list ? call.list_outputs != nullptr
                               : call.outputs[i] || (call.op.is_gradient && !call.op.callee),
                output.name, " is null");
      // Most arrive new, and clearing a tensor is a noticeable share of a small call.
      DenseTensor* out = call.outputs[i];
      if (out && (out->dtype() != DataType::UNDEFINED || out->rank() > 0)) *out = DenseTensor();
    }
    CheckDecidingArgument(call);
    call.op.infer_meta(call);
  });
}

void Dispatch(const Operator& op, const void* const* args, DenseTensor* const* outputs,
              CallOptions&& options, std::vector<DenseTensor>* list_outputs) {
  if (!op.works_in_place) return Dispatch({op, args, outputs, std::move(options), list_outputs});
  // The caller may pass an argument's own variable for its output, which InferMeta clears.
  std::vector<ArgValue> values;
  for (size_t i = 0; i < op.args.size(); ++i) {
    values.push_back(CopyArgument({op, args, outputs, {}}, i));
  }
  std::vector<const void*> copies(values.size());
  std::ranges::transform(values, copies.begin(), Box);
  Dispatch({op, copies.data(), outputs, std::move(options), list_outputs, {}, /*in_place=*/true});
}

void RunKernel(const Kernel& kernel, const Call& call) {
  NamingTheOperator(call, [&] {
    const KernelRegion region;
    if (!IsPlain(call)) return void(Serve(call));
    Run(kernel, call);
  });
}

bool NeedsNoPreparation(const Kernel& kernel, const Call& call) {
  return IsPlain(call) && call.HasWork() && TakesAll(kernel, call);
}

void RunPrepared(const Kernel& kernel, const Call& call) {
  NamingTheOperator(call, [&] { RunDirectly(kernel, kernel.backend().context(), call); });
}

Executor SetThreadExecutor(Executor executor) { return std::exchange(thread_executor, executor); }

const Kernel& Execute(const Call& call) {
  if (const Executor executor = thread_executor) [[unlikely]] {
    const WithoutThreadExecutor hidden;
    return executor(call);
  }
  return NamingTheOperator(call, [&]() -> const Kernel& {
    const KernelRegion region;
    return Serve(call);
  });
}

}  // namespace phi::inline rt
