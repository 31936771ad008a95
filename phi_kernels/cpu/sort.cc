// topk and argsort. Each element becomes an unsigned key that orders as the element should, so that
// NaN, signed zeros and the direction need no thought while sorting.
#include <array>
#include <bit>
#include <numeric>

#include "impl/blocks/blocks.h"
#include "phi/infermeta/reduction_geometry.h"
#include "phi/ops/argsort.h"
#include "phi/ops/argsort_grad.h"
#include "phi/ops/topk.h"
#include "phi/ops/topk_grad.h"

namespace phi {
namespace {

template <typename T>
using KeyOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <typename T>
KeyOf<T> AscendingKey(T value) {
  using Key = KeyOf<T>;
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(value) ^ kSign;
  } else {
    // A float is a sign and a magnitude, which orders as an integer does. Both zeros become kSign.
    const Key bits = std::bit_cast<Key>(value), magnitude = bits & ~kSign;
    return value != value ? ~Key{0} : (bits & kSign ? kSign - magnitude : kSign + magnitude);
  }
}

template <typename Key>
struct Entry {
  auto operator<=>(const Entry&) const = default;

  Key key;
  int64_t index;
};

// A stable counting sort by each byte of the keys in turn, from the lowest.
template <typename Key>
void RadixSort(std::vector<Entry<Key>>& entries, std::vector<Entry<Key>>& spare) {
  std::array<size_t, 256> counts[sizeof(Key)] = {};
  const auto digit = [](Key key, size_t byte) { return key >> 8 * byte & 255; };
  for (const auto& entry : entries) {
    for (size_t byte = 0; byte < sizeof(Key); ++byte) ++counts[byte][digit(entry.key, byte)];
  }
  spare.resize(entries.size());
  for (size_t byte = 0; byte < sizeof(Key); ++byte) {
    auto& next = counts[byte];
    if (next[digit(entries[0].key, byte)] == entries.size()) continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), size_t{0});
    for (const auto& entry : entries) spare[next[digit(entry.key, byte)]++] = entry;
    entries.swap(spare);
  }
}

// Puts the `k` smallest first, in order.
template <typename Key>
void SortFirst(int64_t k, std::vector<Entry<Key>>& entries, std::vector<Entry<Key>>& spare) {
  const int64_t length = entries.size();
  if (k * 16 <= length)
    return std::partial_sort(entries.begin(), entries.begin() + k, entries.end());
  if (length < 16 * int64_t{sizeof(Key)}) return std::sort(entries.begin(), entries.end());
  RadixSort(entries, spare);
}

template <typename T>
void SortLines(const CPUContext& dev_ctx, const DenseTensor& x, int axis, bool descending,
               DenseTensor* out, DenseTensor* indices) {
  const Lines lines(x.dims(), axis);
  const int64_t k = Lines(out->dims(), axis).length;
  T* sorted = dev_ctx.Alloc<T>(out);
  int64_t* places = dev_ctx.Alloc<int64_t>(indices);
  const KeyOf<T> flip = descending ? ~KeyOf<T>{0} : 0;
  ParallelFor(lines.count(), lines.length * 4 + k * 32, [&](int64_t begin, int64_t end) {
    std::vector<Entry<KeyOf<T>>> entries(lines.length), spare;
    for (int64_t line = begin; line < end; ++line) {
      const T* values = x.data<T>() + lines.First(line, lines.length);
      for (int64_t i = 0; i < lines.length; ++i) {
        entries[i] = {AscendingKey(values[i * lines.inner]) ^ flip, i};
      }
      SortFirst(k, entries, spare);
      for (int64_t i = 0, at = lines.First(line, k); i < k; ++i, at += lines.inner) {
        places[at] = entries[i].index;
        sorted[at] = values[entries[i].index * lines.inner];
      }
    }
  });
}

template <typename T>
void SortLinesGrad(const CPUContext& dev_ctx, const DenseTensor& indices,
                   const DenseTensor& out_grad, int axis, DenseTensor* x_grad) {
  const Lines lines(x_grad->dims(), axis);
  const int64_t k = Lines(indices.dims(), axis).length;
  *x_grad = Full(dev_ctx, *x_grad, 0);
  for (int64_t line = 0; line < lines.count(); ++line) {
    T* dx = x_grad->data<T>() + lines.First(line, lines.length);
    for (int64_t i = 0, at = lines.First(line, k); i < k; ++i, at += lines.inner) {
      const int64_t place = indices.data<int64_t>()[at];
      PHI_CHECK(place >= 0 && place < lines.length, "indices holds ", place, "; expected 0 to ",
                lines.length - 1);
      dx[place * lines.inner] += out_grad.data<T>()[at];
    }
  }
}

}  // namespace

template <typename T, typename Context>
void TopkKernel(const Context& dev_ctx, const DenseTensor& x, const Scalar& /*k*/, int axis,
                bool largest, bool /*sorted*/, DenseTensor* out, DenseTensor* indices) {
  SortLines<T>(dev_ctx, x, axis, largest, out, indices);
}

template <typename T, typename Context>
void TopkGradKernel(const Context& dev_ctx, const DenseTensor& /*x*/, const DenseTensor& indices,
                    const DenseTensor& out_grad, const Scalar& /*k*/, int axis, bool /*largest*/,
                    bool /*sorted*/, DenseTensor* x_grad) {
  SortLinesGrad<T>(dev_ctx, indices, out_grad, axis, x_grad);
}

template <typename T, typename Context>
void ArgsortKernel(const Context& dev_ctx, const DenseTensor& x, int axis, bool descending,
                   bool /*stable*/, DenseTensor* out, DenseTensor* indices) {
  SortLines<T>(dev_ctx, x, axis, descending, out, indices);
}

template <typename T, typename Context>
void ArgsortGradKernel(const Context& dev_ctx, const DenseTensor& indices, const DenseTensor& /*x*/,
                       const DenseTensor& out_grad, int axis, bool /*descending*/, bool /*stable*/,
                       DenseTensor* x_grad) {
  SortLinesGrad<T>(dev_ctx, indices, out_grad, axis, x_grad);
}

}  // namespace phi

PD_REGISTER_KERNEL(topk, CPU, ALL_LAYOUT, phi::TopkKernel, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, float, double) {}
PD_REGISTER_KERNEL(argsort, CPU, ALL_LAYOUT, phi::ArgsortKernel, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, float, double) {}
PD_REGISTER_KERNEL(topk_grad, CPU, ALL_LAYOUT, phi::TopkGradKernel, float, double) {}
PD_REGISTER_KERNEL(argsort_grad, CPU, ALL_LAYOUT, phi::ArgsortGradKernel, float, double) {}
