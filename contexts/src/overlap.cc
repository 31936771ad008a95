#include "phi/core/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace phi::inline rt {
namespace {

struct ByteAxis {
  int64_t stride, size;
  auto operator<=>(const ByteAxis&) const = default;
};

intptr_t AddressOf(const DenseTensor& tensor) {
  return reinterpret_cast<intptr_t>(tensor.raw_data());
}

std::vector<ByteAxis> AxesOf(const DenseTensor& tensor) {
  std::vector<ByteAxis> axes;
  const int64_t bytes = SizeOf(tensor.dtype());
  for (int i = 0; i < tensor.rank(); ++i) {
    if (tensor.dims()[i] > 1) axes.push_back({tensor.strides()[i] * bytes, tensor.dims()[i]});
  }
  return axes;
}

// Whether each axis steps over all that the finer ones span, so that no two elements meet.
bool AreNested(std::vector<ByteAxis> axes, int64_t span) {
  for (ByteAxis& axis : axes) axis.stride = std::abs(axis.stride);
  std::ranges::sort(axes);
  for (const ByteAxis& axis : axes) {
    if (axis.stride < span) return false;
    span += axis.stride * (axis.size - 1);
  }
  return true;
}

// From the first byte to past the last.
std::pair<intptr_t, intptr_t> RangeOf(const DenseTensor& tensor) {
  intptr_t low = AddressOf(tensor), high = low + SizeOf(tensor.dtype());
  for (const ByteAxis& axis : AxesOf(tensor)) {
    (axis.stride < 0 ? low : high) += axis.stride * (axis.size - 1);
  }
  return {low, high};
}

}  // namespace

bool MayOverlap(const DenseTensor& a, const DenseTensor& b) {
  if (a.numel() == 0 || b.numel() == 0 || a.opaque_layout() || b.opaque_layout()) return false;
  const auto [a_low, a_high] = RangeOf(a);
  const auto [b_low, b_high] = RangeOf(b);
  if (a.place() != b.place() || a_high <= b_low || b_high <= a_low) return false;
  std::vector<ByteAxis> axes = AxesOf(a);
  if (a.dtype() != b.dtype() || axes != AxesOf(b)) return true;
  // With equal strides, the two are one tensor that has a further axis of size 2.
  axes.push_back({AddressOf(b) - AddressOf(a), 2});
  return !AreNested(axes, SizeOf(a.dtype()));
}

bool MayOverlapItself(const DenseTensor& tensor) {
  if (tensor.opaque_layout() || tensor.is_contiguous()) return false;
  return !AreNested(AxesOf(tensor), SizeOf(tensor.dtype()));
}

}  // namespace phi::inline rt
