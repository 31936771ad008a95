// What the data-movement operators' attributes mean. Each function checks its arguments.
#pragma once

#include <string>
#include <vector>

#include "phi/core/attribute.h"

namespace phi::inline rt {

// The elements that a slice selects: on each axis, `sizes` of them from `starts`, `steps` apart.
struct SliceGeometry {
  DDim starts, sizes, steps;
};

// `steps` is null for steps of 1.
PHI_API SliceGeometry ResolveSlice(const DDim& dims, const std::vector<int64_t>& axes,
                                   const IntArray& starts, const IntArray& ends,
                                   const IntArray* steps);
// The same for slice's own attributes. The axes to be dropped are still there.
PHI_API SliceGeometry ResolveSlice(const DDim& dims, const std::vector<int64_t>& axes,
                                   const IntArray& starts, const IntArray& ends,
                                   const std::vector<int64_t>& infer_flags,
                                   const std::vector<int64_t>& decrease_axis);

enum class PadMode { kConstant, kReflect, kReplicate, kCircular };

struct PadGeometry {
  PadMode mode;
  // `before` is the position of the input's first element in the result; negative if cropped.
  DDim input, before, output;
};

PHI_API PadGeometry ResolvePad(const DDim& dims, const std::vector<int>& paddings);
PHI_API PadGeometry ResolvePad3d(const DDim& dims, const IntArray& paddings,
                                 const std::string& mode, const std::string& data_format);

// Checks axes that may be listed once each, and counts them from the front.
PHI_API DDim ResolveAxes(const char* name, const std::vector<int64_t>& axes, int rank);

// The shape that fused_transpose transposes.
PHI_API DDim WithoutUnitAxes(const char* name, const DDim& dims, const std::vector<int64_t>& axes);

inline std::vector<int64_t> ToInt64(const std::vector<int>& values) {
  return {values.begin(), values.end()};
}

}  // namespace phi::inline rt
