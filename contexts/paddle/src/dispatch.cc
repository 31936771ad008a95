// InferMeta, the choice of a kernel and the check of its outputs, by the rules of the core.
#include <atomic>
#include <set>

#include "phi/core/strided.h"

namespace phi::inline rt {
namespace {

std::atomic<bool> may_fall_back = true;

// Calls `visit(name, tensor)` for each output that the call has.
template <typename Visitor>
void ForEachOutput(const Call& call, Visitor&& visit) {
  for (size_t i = 0; i < call.op.outputs.size(); ++i) {
    const Operator::Output& output = call.op.outputs[i];
    if (output.is_list) {
      for (DenseTensor& member : call.list_outputs[i]) visit(output.name, member);
    } else if (call.outputs[i] && call.outputs[i]->dtype() != DataType::UNDEFINED) {
      visit(output.name, *call.outputs[i]);
    }
  }
}

std::string WhyNotThis(const PluginKernel& kernel, const Call& call) {
  for (const Extras::Entry& entry : call.options.extras) {
    if (ChangesResult(entry) && !std::ranges::count(kernel.honoured, entry.info)) {
      return StrCat("it does not implement ", entry);
    }
  }
  return kernel.why_not ? kernel.why_not(call) : "";
}

// The dtype that picks the kernel, and the name of what has it.
std::pair<DataType, const char*> KernelDataType(const Call& call) {
  if (const int index = call.op.dtype_arg; index >= 0) {
    const Operator::Arg& arg = call.op.args[index];
    const DataType dtype = arg.kind == ArgKind::kAttribute ? call.arg<DataType>(index)
                                                           : call.tensors(index).at(0)->dtype();
    if (dtype != DataType::UNDEFINED) return {dtype, arg.name};
  }
  std::pair<DataType, const char*> first{DataType::UNDEFINED, "the result"};
  ForEachOutput(call, [&](const char* name, const DenseTensor& out) {
    if (first.first == DataType::UNDEFINED) first = {out.dtype(), name};
  });
  return first;
}

// False if the kernel declines, with the reason in `why`.
bool TryKernel(const PluginKernel& kernel, const Call& call, std::string& why) {
  try {
    kernel.boxed(CallContext::ForThisThread(), call);
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    why = error.what();
  } catch (const common::enforce::EnforceNotMet& error) {
    if (error.code() != common::UNIMPLEMENTED && error.code() != common::UNAVAILABLE) throw;
    why = error.what();
  }
  return false;
}

void RunFirstWilling(const Call& call, const std::vector<DenseTensor>& inferred, bool has_work) {
  const auto [dtype, deciding] = KernelDataType(call);
  const std::vector<PluginKernel>& kernels = Registered().kernels;
  std::set<std::string> offered;
  std::vector<std::string> reasons;
  for (auto kernel = kernels.rbegin(); kernel != kernels.rend(); ++kernel) {
    if (kernel->kernel_name != call.op.kernel_name) continue;
    if (kernel->dtype != dtype) {
      offered.insert(NameOf(kernel->dtype));
      continue;
    }
    std::string why = WhyNotThis(*kernel, call);
    if (why.empty() && (!has_work || TryKernel(*kernel, call, why))) return;
    reasons.push_back(kernel->name.empty() ? why : StrCat(kernel->name, ": ", why));
    size_t index = 0;
    ForEachOutput(call, [&](const char*, DenseTensor& out) { out = inferred[index++]; });
  }
  if (call.op.borrowed && (may_fall_back || (offered.empty() && reasons.empty()))) {
    if (has_work) call.op.borrowed(call, dtype);
    return;
  }
  if (!reasons.empty()) {
    Throw(ErrorCode::kUnsupported, "no kernel takes this call: ", Join(reasons, "; "));
  }
  Throw(ErrorCode::kWrongType, deciding, " is ", dtype, ", which has no kernel here; there are ",
        offered.empty() ? "none" : StrCat("kernels for ", Join(offered)));
}

}  // namespace

void ForbidFallback() { may_fall_back = false; }

TensorPointers Call::tensors(size_t index) const {
  switch (op.args[index].kind) {
    case ArgKind::kTensor:
      return {&arg<DenseTensor>(index)};
    case ArgKind::kOptionalTensor: {
      const DenseTensor* tensor = arg<optional<DenseTensor>>(index).get_ptr();
      return tensor ? TensorPointers{tensor} : TensorPointers{};
    }
    case ArgKind::kTensorList:
      return arg<TensorPointers>(index);
    case ArgKind::kOptionalTensorList:
      return arg<optional<TensorPointers>>(index).get_value_or(TensorPointers{});
    default:
      return {};
  }
}

std::vector<DenseTensor*> Call::ListOutput(size_t index) const {
  std::vector<DenseTensor*> pointers;
  for (DenseTensor& out : list_outputs[index]) pointers.push_back(&out);
  return pointers;
}

InferContext::InferContext(const Call& call) : call_(call) {
  const size_t count = call.op.args.size();
  for (size_t i = 0; i < count; ++i) {
    for (const DenseTensor* input : call.tensors(i)) {
      inputs_.push_back({call.op.args[i].name, i, input, *input});
    }
  }
  for (const auto& [info, value] : call.options.extras) {
    if (auto* input = std::get_if<DenseTensor>(&value))
      inputs_.push_back({info->name, count, input, *input});
  }
  for (const Operator::Output& output : call.op.outputs) outputs_.emplace_back(!output.is_list);
}

std::string InferContext::NameOf(const MetaTensor& input) const {
  auto found = std::ranges::find(inputs_, &input, [](const Named& it) { return &it.meta; });
  // An extra tensor that is passed as it is arrives as a copy.
  if (found == inputs_.end()) {
    found = std::ranges::find_if(inputs_, [&](const Named& it) {
      return it.index == call_.op.args.size() && it.meta == input;
    });
  }
  return std::string(found == inputs_.end() ? "" : found->name);
}

void InferContext::CheckOneDataType() const {
  for (const Named& input : inputs_) {
    const Named& first = inputs_.front();
    if (input.meta.dtype() == first.meta.dtype()) continue;
    Throw(ErrorCode::kWrongType, input.name, " is ", input.meta.dtype(), " but ", first.name,
          " is ", first.meta.dtype(), "; cast them to one dtype");
  }
}

const MetaTensor* InferContext::Input(size_t index) const {
  const auto found = std::ranges::find(inputs_, index, &Named::index);
  return found == inputs_.end() ? nullptr : &found->meta;
}

const MetaTensor* InferContext::MetaOf(const DenseTensor* input) const {
  const auto found = std::ranges::find(inputs_, input, &Named::tensor);
  return found == inputs_.end() ? nullptr : &found->meta;
}

std::vector<const MetaTensor*> InferContext::Inputs(size_t index) const {
  std::vector<const MetaTensor*> metas;
  for (const Named& input : inputs_) {
    if (input.index == index) metas.push_back(&input.meta);
  }
  return metas;
}

std::vector<std::string> InferOutputs(const Call& call) {
  if (const int index = call.op.dtype_arg; index >= 0) {
    const Operator::Arg& arg = call.op.args[index];
    PHI_CHECK(arg.kind != ArgKind::kTensorList || !call.tensors(index).empty(), arg.name,
              " is empty; expected at least one tensor");
  }
  InferContext ctx(call);
  call.op.infer_meta(ctx);
  for (size_t i = 0; i < call.op.outputs.size(); ++i) {
    std::vector<DenseTensor> tensors;
    // The copy checks sizes that Paddle's setters wrote.
    for (const MetaTensor& meta : *ctx.Outputs(i)) tensors.emplace_back(MetaTensor(meta));
    if (call.op.outputs[i].is_list) {
      call.list_outputs[i] = std::move(tensors);
    } else if (call.outputs[i]) {
      if (tensors[0].dtype() == DataType::UNDEFINED && !call.op.outputs[i].is_optional) {
        Throw(ErrorCode::kInternal, "InferMeta gave ", call.op.outputs[i].name, " no dtype");
      }
      *call.outputs[i] = tensors[0];
    }
  }
  return ctx.warnings();
}

void Execute(const Call& call) {
  std::vector<DenseTensor> inferred;
  ForEachOutput(call, [&](const char*, const DenseTensor& out) { inferred.push_back(out); });
  const bool has_work = std::ranges::any_of(inferred, &DenseTensor::numel);
  {
    const CallContext::Scope scope(call.options.extras);
    RunFirstWilling(call, inferred, has_work);
  }
  size_t index = 0;
  ForEachOutput(call, [&](const char* name, DenseTensor& out) {
    const MetaTensor meta = std::as_const(inferred[index++]);
    const bool is_open = std::ranges::count(meta.dims(), MetaTensor::kUnknownSize) > 0;
    const MetaTensor given = is_open ? MetaTensor(std::as_const(out)) : meta;
    if (given.numel() == 0) out = CallContext::ForThisThread().Empty(given);
    if (!out.has_allocation() || !meta.Admits(std::as_const(out))) {
      Throw(ErrorCode::kInternal, "the kernel left ", name,
            out.has_allocation() ? StrCat(" as ", MetaTensor(std::as_const(out))) : " unallocated",
            "; expected ", meta);
    }
    if (!out.is_contiguous()) out = RowMajorCopy(out);
  });
  if (index != inferred.size()) {
    Throw(ErrorCode::kInternal, "the kernel and InferMeta disagree on which outputs there are");
  }
}

void Dispatch(const Operator& op, const void* const* given, DenseTensor* const* outputs,
              CallOptions&& options, std::vector<DenseTensor>* list_outputs) {
  std::vector<const void*> args(given, given + op.args.size());
  const Call original{op, given, outputs, {}, list_outputs};
  // Kernels take row-major inputs. The copies also let an output be the tensor that was an input.
  std::deque<DenseTensor> tensors;
  std::deque<optional<DenseTensor>> optionals;
  std::deque<TensorPointers> lists;
  std::deque<optional<TensorPointers>> optional_lists;
  for (size_t i = 0; i < args.size(); ++i) {
    TensorPointers members = original.tensors(i);
    if (members.empty()) continue;
    for (const DenseTensor*& member : members) {
      member = &tensors.emplace_back(member->is_contiguous() ? *member : RowMajorCopy(*member));
    }
    switch (op.args[i].kind) {
      case ArgKind::kOptionalTensor:
        args[i] = &optionals.emplace_back(*members[0]);
        break;
      case ArgKind::kTensorList:
        args[i] = &lists.emplace_back(members);
        break;
      case ArgKind::kOptionalTensorList:
        args[i] = &optional_lists.emplace_back(members);
        break;
      default:
        args[i] = members[0];
    }
  }
  const Call call{op, args.data(), outputs, std::move(options), list_outputs};
  try {
    InferOutputs(call);
    Execute(call);
  } catch (const Error& error) {
    Throw(error.code(), op.name, ": ", error.what());
  }
}

}  // namespace phi::inline rt
