// The steps of Execute, for dispatch.cc, in_place.cc and invoke.cc.
#pragma once

#include <functional>

#include "phi/core/kernel.h"

namespace phi::inline rt {

// Refuses an empty list where its first tensor would pick the kernel.
inline void CheckDecidingArgument(const Call& call) {
  const Operator::Arg& deciding = call.op.args[call.op.dtype_arg];
  PHI_CHECK(deciding.kind != ArgKind::kTensorList || !call.tensors(call.op.dtype_arg).empty(),
            deciding.name, " is empty; expected at least one tensor");
}

// Execute, without the operator's name in its errors. The caller holds a KernelRegion.
const Kernel& Serve(const Call& call);

// Offers the call to one kernel after another through `run`, until one does not decline.
const Kernel& RunFirstWilling(const Call& call, void (*run)(const Kernel&, const Call&));
void Run(const Kernel& kernel, const Call& call);

// Whether an input must be copied for a reason other than its layout. `index` is -1 for an extra.
using MustCopy = std::function<bool(int index, const DenseTensor& input)>;
// Runs the kernel with each output in the memory of the argument, or its copy, that it overwrites.
void RunOverwriting(const Kernel& kernel, const Call& call, const MustCopy& must_copy);

// Serves a call in place, and any call of an entry such as `adam_`.
const Kernel& ServeInPlace(const Call& call);

// A call of `op.callee` that fills the outputs of `outer`.
class CalleeCall {
 public:
  explicit CalleeCall(const Call& outer);
  CalleeCall(const CalleeCall&) = delete;

 private:
  std::vector<ArgValue> values_;
  std::vector<const void*> args_;

 public:
  Call call;
};

}  // namespace phi::inline rt
