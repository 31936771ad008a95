// One call: InferMeta, choose a kernel, transform inputs, push the extras, run, pop them.
// Errors that leave here start with the operator's name.
#pragma once

#include "phi/core/call.h"

namespace phi::inline rt {

// Checks the arguments and sets the outputs' shapes and dtypes. Reads no data.
PHI_API void InferMeta(Call& call);
// Runs a call that InferMeta has passed, and returns the kernel that served it. Needs no GIL.
PHI_API const Kernel& Execute(const Call& call);
// Execute without the choice and the checks, for a kernel that has served such a call before.
PHI_API void RunKernel(const Kernel& kernel, const Call& call);

inline void Dispatch(Call call) {
  InferMeta(call);
  Execute(call);
}
// The same out of line, for the generated code. An entry such as `adam_` is called in place.
PHI_API void Dispatch(const Operator& op, const void* const* args, DenseTensor* const* outputs,
                      CallOptions&& options, std::vector<DenseTensor>* list_outputs = nullptr);
// The `infer_meta` of an entry with `invoke`.
PHI_API void InferByCallee(Call& call);

}  // namespace phi::inline rt
