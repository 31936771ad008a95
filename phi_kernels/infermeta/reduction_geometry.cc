#include "phi/infermeta/reduction_geometry.h"

#include "axes.h"

namespace phi::inline rt {

Reduction::Reduction(const DDim& input, const std::vector<int64_t>& axes, bool keepdim,
                     bool reduce_all)
    : input(input), kept(input) {
  for (int64_t axis : axes) {
    const int resolved = ResolveWideAxis(axis, input.size());
    PHI_CHECK(!Reduces(resolved), "axis is ", axes, "; expected each axis at most once");
    mask |= 1u << resolved;
  }
  if (reduce_all || axes.empty()) mask = ~0u;
  for (int axis = 0; axis < input.size(); ++axis) {
    if (Reduces(axis)) count *= std::exchange(kept[axis], 1);
    if (keepdim || !Reduces(axis)) result.push_back(kept[axis]);
  }
}

DenseTensor Reduction::AsResult(const DenseTensor& kept_shaped) const {
  if (result.size() == kept.size()) return kept_shaped;
  DDim strides;
  for (int axis = 0; axis < kept.size(); ++axis) {
    if (!Reduces(axis)) strides.push_back(kept_shaped.strides()[axis]);
  }
  return kept_shaped.View(result, strides);
}

DenseTensor Reduction::AsKept(const DenseTensor& result_shaped) const {
  DenseTensor view = result_shaped;
  for (int axis = 0; view.rank() < kept.size(); ++axis) {
    if (Reduces(axis)) view = view.Unsqueezed(axis);
  }
  return view;
}

Lines::Lines(const DDim& dims, int64_t given_axis, bool flatten) {
  axis = ResolveWideAxis(given_axis, dims.size());
  if (flatten || dims.size() == 0) {
    length = product(dims);
    return;
  }
  outer = product(dims.Slice(0, axis));
  length = dims[axis];
  inner = product(dims.Slice(axis + 1, dims.size()));
}

}  // namespace phi::inline rt
