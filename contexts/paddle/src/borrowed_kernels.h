#pragma once

namespace phi::inline rt {

// Serves `phi::api::NAME` of a built-in operator with Paddle's CPU kernel of that name.
void RunPaddlesKernel(const Call& call, DataType dtype);

}  // namespace phi::inline rt
