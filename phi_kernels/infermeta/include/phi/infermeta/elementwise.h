// What element-wise kernels and their InferMeta functions both work out from the attributes.
#pragma once

#include <string>
#include <vector>

#include "phi/infermeta/epilogue.h"

namespace phi::inline rt {

// The shape in which prelu's alpha broadcasts against x.
PHI_API DDim PReluAlphaDims(const DDim& x, const std::string& data_format, const std::string& mode);

// How many axes of size 1 go after an operand's own, so that it starts at `axis` of the other.
PHI_API int TrailingAxes(const DDim& own, const DDim& other, int axis);

// Checks the axes that a tensor of that rank gains, as in numpy.expand_dims, and sorts them.
PHI_API DDim AddedAxes(const std::vector<int>& axes, int rank);

// The activation that a fused operator's attributes name.
PHI_API Activation ActivationFromAttributes(const std::string& name, double alpha, double beta);

}  // namespace phi::inline rt
