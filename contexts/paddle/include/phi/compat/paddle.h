// The legacy spellings that the output of `phi-kernels migrate` relies on, and Paddle has dropped.
#pragma once

#include "phi/paddle/types.h"

namespace phi::compat {
// For a helper that is given no context.
inline const CPUContext& HostContext() { return CallContext::ForThisThread(); }
}  // namespace phi::compat

namespace paddle {

namespace platform {
using ::phi::is_cpu_place;
}  // namespace platform

namespace framework {
using Tensor = ::phi::DenseTensor;
using LoDTensor = ::phi::DenseTensor;
using ::phi::DDim;
}  // namespace framework

namespace operators {
using Tensor = ::phi::DenseTensor;
using LoDTensor = ::phi::DenseTensor;
}  // namespace operators

}  // namespace paddle
