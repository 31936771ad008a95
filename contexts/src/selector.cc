#include "phi/core/selector.h"

#include <algorithm>
#include <map>
#include <set>

#include "phi/core/registry.h"

namespace phi::inline rt {
namespace {

const bool* ScheduleFor(const Backend& backend, const Call& call) {
  if (!backend.schedule_extra) return nullptr;
  return std::get_if<bool>(call.options.extras.Find(*backend.schedule_extra));
}

const Backend& RequestedBackend(const Call& call, Place place) {
  const auto because = [&](const Backend& backend, const auto&... reason) -> const Backend& {
    if (Trace* trace = call.options.trace) {
      trace->requested = &backend;
      trace->reason = StrCat(reason...);
    }
    return backend;
  };

  const Backend* scoped = call.options.backend;
  const Backend* chosen = scoped && scoped->place == place.type ? scoped : nullptr;
  for (const Backend* backend : Registry::Current().backends()) {
    if (backend->place != place.type) continue;
    const bool* wanted = ScheduleFor(*backend, call);
    if (wanted && *wanted) return because(*backend, backend->schedule_extra->name, "=True");
    if (!chosen) chosen = backend;
  }
  if (!chosen) Throw(ErrorCode::kUnsupported, "no backend runs on ", place);
  if (ScheduleFor(*chosen, call) && chosen->fallback) {
    return because(*chosen->fallback, chosen->schedule_extra->name, "=False");
  }
  if (chosen == scoped) return because(*chosen, "the backend scope");
  return because(*chosen, "the default for tensors on ", place);
}

bool IsAskedFor(const Kernel& kernel, const Call& call) {
  return !kernel.only_for() ||
         std::ranges::any_of(call.options.extras, [&](const Extras::Entry& entry) {
           return entry.info == kernel.only_for() && ChangesResult(entry);
         });
}

std::string WhyNotThis(const Kernel& kernel, const Call& call) {
  for (const Extras::Entry& entry : call.options.extras) {
    if (ChangesResult(entry) && !std::ranges::count(kernel.honoured(), entry.info)) {
      return StrCat("does not implement ", entry);
    }
  }
  for (WhyNot why_not : {kernel.backend().why_not, kernel.why_not()}) {
    if (std::string why = why_not ? why_not(call) : ""; !why.empty()) return why;
  }
  return "";
}

}  // namespace

KernelSelector::KernelSelector(const Call& call) : call_(call), kernels_(call.op.kernels()) {
  const int index = call.op.dtype_arg;
  const Operator::Arg& arg = call.op.args[index];
  Place place;
  const std::string* placed_by = &arg.name;
  if (arg.kind == ArgKind::kAttribute) {
    // An operator that makes a tensor from nothing makes it where the backend scope says.
    if (call.options.backend) place.type = call.options.backend->place;
    call.ForEachInput([&](const std::string& name, const DenseTensor& input) {
      place = input.place();
      placed_by = &name;
    });
    dtype_ = call.arg<DataType>(index);
    if (dtype_ == DataType::UNDEFINED && call.outputs[0]) dtype_ = call.outputs[0]->dtype();
  } else {
    const DenseTensor& deciding =
        *(arg.kind == ArgKind::kTensorList ? call.tensors(index).at(0) : call.tensor(index));
    place = deciding.place();
    dtype_ = deciding.dtype();
  }
  if (const int given = call.op.place_arg;
      given >= 0 && call.arg<Place>(given).type != AllocationType::UNDEFINED) {
    place = call.arg<Place>(given);
    placed_by = &call.op.args[given].name;
  }
  call.ForEachInput([&](const std::string& name, const DenseTensor& input) {
    PHI_CHECK(input.place() == place, name, " is on ", input.place(), " but ", *placed_by,
              " is on ", place);
  });
  backend_ = &RequestedBackend(call, place);
}

const Kernel& KernelSelector::Next() {
  while (true) {
    while (position_ < kernels_.size()) {
      const Kernel& kernel = *kernels_[position_++];
      if (&kernel.backend() != backend_ || kernel.key().dtype != dtype_) continue;
      if (!IsAskedFor(kernel, call_)) continue;
      backend_has_dtype_ = true;
      const std::string why = WhyNotThis(kernel, call_);
      if (why.empty()) return kernel;
      Reject(kernel, why);
    }
    if (!backend_has_dtype_) Reject(StrCat(backend_->name, ": no ", dtype_, " kernel"));
    if (!backend_->fallback || !call_.options.allow_fallback) Fail();
    backend_ = backend_->fallback;
    position_ = 0;
    backend_has_dtype_ = false;
  }
}

void KernelSelector::Reject(const Kernel& kernel, const std::string& why) {
  Reject(StrCat(kernel.backend().name, "/", kernel.name(), ": ", why));
}

void KernelSelector::Reject(std::string line) {
  if (call_.options.trace) call_.options.trace->rejected.push_back(line);
  rejected_.push_back(std::move(line));
}

void KernelSelector::Fail() const {
  const char* forbidden = backend_->fallback ? "; fallback=False forbids other backends" : "";
  if (backend_has_dtype_ || rejected_.size() > 1) {
    const bool dtype_exists = std::ranges::any_of(
        kernels_, [&](const Kernel* kernel) { return kernel->key().dtype == dtype_; });
    if (dtype_exists) {
      std::vector<std::string> inputs;
      call_.ForEachInput([&](const std::string& name, const MetaTensor& input) {
        inputs.push_back(StrCat(name, "=", input));
      });
      Throw(ErrorCode::kUnsupported, "no kernel takes this call (", Join(inputs),
            "): ", Join(rejected_, "; "), forbidden);
    }
  }
  std::map<std::string, std::set<DataType>> dtypes_by_backend;
  for (const Kernel* kernel : kernels_) {
    dtypes_by_backend[kernel->backend().name].insert(kernel->key().dtype);
  }
  std::vector<std::string> offers;
  for (const auto& [backend, dtypes] : dtypes_by_backend) {
    offers.push_back(StrCat(Join(dtypes), " on ", backend));
  }
  Throw(ErrorCode::kWrongType, call_.op.args[call_.op.dtype_arg].name, " is ", dtype_,
        ", which has no kernel here; there are kernels for ",
        offers.empty() ? "no dtype" : Join(offers, "; "), forbidden);
}

}  // namespace phi::inline rt
