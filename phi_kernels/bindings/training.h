// What autograd and autocast put between an operator's Python function and its kernel.
#pragma once

#include <cstdint>
#include <optional>

#include "phi/core/call.h"

namespace phi::python {

// The open tapes and autocast scopes of the whole process. The GIL guards it.
inline int64_t open_training_modes = 0;

// What the open scopes of this thread and task ask for.
struct TrainingScopes {
  DataType autocast = DataType::UNDEFINED;
  bool records = true;
};
TrainingScopes ResolveTrainingScopes();

// Runs a call through the thread's CallHook, if it has one.
void RunObserved(Call& call);
bool HasCallHook();

// RunObserved, after autocast, and recorded on the tapes that track its inputs.
void RunInTrainingMode(Call& call);
// The same without autocast.
void RunRecorded(Call& call, bool records);

// Throws if a gradient would be lost because `how` takes the tensor's values out of sight.
void RefuseIfTracked(const DenseTensor& tensor, const char* how);

}  // namespace phi::python
