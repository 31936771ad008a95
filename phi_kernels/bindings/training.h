// What autograd and autocast put between an operator's Python function and its kernel.
#pragma once

#include <pybind11/pybind11.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "phi/core/call.h"

namespace phi::python {

// The open tapes, autocast scopes and captured tensors of the whole process. While there is none, a
// call goes straight to its kernel.
inline std::atomic<int64_t> call_interceptors = 0;

// What the open scopes of this thread and task ask for.
struct TrainingScopes {
  DataType autocast = DataType::UNDEFINED;
  bool records = true;
};
TrainingScopes ResolveTrainingScopes();

// Runs a call through the thread's CallHook, if it has one.
void RunObserved(Call& call);
bool HasCallHook();

// RunObserved, after autocast, and recorded by the tapes and the capture of its inputs.
void RunInTrainingMode(Call& call);
// The same without autocast.
void RunRecorded(Call& call, bool records);

// Has the Python function `record(op, arguments, extras, backend)` make the call's outputs.
void RunThrough(Call& call, const pybind11::object& record);

bool IsTracked(const DenseTensor& tensor);
const Storage& StorageBelowTapes(const DenseTensor& tensor);
// A copy made by an operator, so that tapes and captures see it. It keeps the layout.
DenseTensor RecordedCopy(const DenseTensor& tensor, bool records = true);

// Throws if a gradient would be lost because `how` takes the tensor's values out of sight.
void RefuseIfTracked(const DenseTensor& tensor, const char* how);

}  // namespace phi::python
