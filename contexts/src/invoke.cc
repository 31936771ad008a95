// Entries whose calls another entry's kernels serve.
#include "dispatch_steps.h"
#include "phi/core/dispatch.h"

namespace phi::inline rt {

CalleeCall::CalleeCall(const Call& outer)
    : values_(outer.op.callee_args(outer)),
      args_(values_.size()),
      call{*outer.op.callee, args_.data(), outer.outputs, outer.options, outer.list_outputs} {
  std::ranges::transform(values_, args_.begin(), Box);
}

void InferByCallee(Call& call) {
  CalleeCall callee(call);
  CheckDecidingArgument(callee.call);
  callee.call.op.infer_meta(callee.call);
  call.warnings = std::move(callee.call.warnings);
}

}  // namespace phi::inline rt
