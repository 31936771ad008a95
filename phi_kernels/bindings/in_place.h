// Calls in place from Python: `relu_`, `adam_`.
#pragma once

#include "bindings/arguments.h"

namespace phi::python {

// Refuses the call if a write would be lost, or would go behind the back of a tape or a capture.
void RunInPlace(Call& call, const Arguments& given);

}  // namespace phi::python
