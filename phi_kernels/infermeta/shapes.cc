#include "phi/infermeta/shapes.h"

#include "axes.h"

namespace phi::inline rt {

std::optional<DDim> Broadcast(const DDim& x, const DDim& y) {
  const int rank = std::max(x.size(), y.size());
  DDim result = x.Aligned(rank, 1);
  const DDim other = y.Aligned(rank, 1);
  for (int axis = 0; axis < rank; ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != result[axis]) return std::nullopt;
  }
  return result;
}

int ResolveAxis(int axis, int rank) { return ResolveWideAxis(axis, rank); }

DDim ResolvePermutation(const std::vector<int>& perm, int rank) {
  DDim axes;
  bool fits = static_cast<int>(perm.size()) == rank;
  for (int i = 0; fits && i < rank; ++i) {
    const int axis = perm[i] < 0 ? perm[i] + rank : perm[i];
    fits = axis >= 0 && axis < rank && !std::ranges::count(axes, axis);
    axes.push_back(axis);
  }
  PHI_CHECK(fits, "perm is ", perm, "; expected each axis of a ", rank, "-d tensor once");
  return axes;
}

}  // namespace phi::inline rt
