// One call: InferMeta, choose a kernel, transform inputs, push the extras, run, pop them.
// Errors that leave here start with the operator's name.
#pragma once

#include "phi/core/call.h"

namespace phi::inline rt {

// Checks the arguments and sets the outputs' shapes and dtypes. Reads no data.
PHI_API void InferMeta(Call& call);
// Runs a call that InferMeta has passed. Needs no GIL.
PHI_API void Execute(const Call& call);

inline void Dispatch(Call call) {
  InferMeta(call);
  Execute(call);
}

}  // namespace phi::inline rt
