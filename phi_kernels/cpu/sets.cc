#include <algorithm>
#include <numeric>

#include "impl/blocks/blocks.h"
#include "impl/kernels/untyped_kernels.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/gather.h"
#include "phi/ops/unique.h"

namespace phi {
namespace {

// For each distinct row, in ascending order, where it first occurs; and each row's place in that.
struct Groups {
  std::vector<int64_t> firsts, of_row;
};

template <typename Key>
Groups GroupRows(const DenseTensor& keys, int64_t count) {
  const int64_t width = count > 0 ? keys.numel() / count : 0;
  const auto is_before = [width, first = keys.data<Key>()](int64_t a, int64_t b) {
    return std::lexicographical_compare(first + a * width, first + (a + 1) * width,
                                        first + b * width, first + (b + 1) * width,
                                        [](Key x, Key y) { return x < y || (x == x && y != y); });
  };
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, is_before);
  Groups groups{{}, std::vector<int64_t>(count)};
  for (int64_t row : order) {
    if (groups.firsts.empty() || is_before(groups.firsts.back(), row)) groups.firsts.push_back(row);
    groups.of_row[row] = groups.firsts.size() - 1;
  }
  return groups;
}

void OrderByOccurrence(Groups& groups) {
  std::vector<int64_t> places(groups.firsts.size(), -1);
  groups.firsts.clear();
  for (int64_t row = 0; row < std::ssize(groups.of_row); ++row) {
    int64_t& place = places[groups.of_row[row]];
    if (place < 0) {
      place = groups.firsts.size();
      groups.firsts.push_back(row);
    }
    groups.of_row[row] = place;
  }
}

DenseTensor ListAs(const CPUContext& dev_ctx, const std::vector<int64_t>& values, DataType dtype) {
  DenseTensor list = dev_ctx.Empty({DataType::INT64, {std::ssize(values)}});
  std::ranges::copy(values, list.data<int64_t>());
  return dtype == DataType::INT64 ? list : Copy(dev_ctx, list, dtype, {0});
}

}  // namespace

template <typename T, typename Context>
void UniqueKernel(const Context& dev_ctx, const DenseTensor& x, bool return_index,
                  bool return_inverse, bool return_counts, const std::vector<int>& axis,
                  DataType dtype, bool is_sorted, DenseTensor* out, DenseTensor* indices,
                  DenseTensor* inverse, DenseTensor* counts) {
  const DenseTensor slices = axis.empty() ? x.Reshaped({x.numel()}) : x;
  const int along = axis.empty() ? 0 : ResolveAxis(axis[0], x.rank());
  DDim order = DDim::Axes(slices.rank());
  std::rotate(order.begin(), order.begin() + along, order.begin() + along + 1);
  const int64_t count = slices.dims()[along];
  Groups groups = IsFloating(x.dtype())
                      ? GroupRows<double>(Copy(dev_ctx, slices, DataType::FLOAT64, order), count)
                      : GroupRows<int64_t>(Copy(dev_ctx, slices, DataType::INT64, order), count);
  if (!is_sorted) OrderByOccurrence(groups);
  std::vector<int64_t> sizes(groups.firsts.size());
  for (int64_t group : groups.of_row) ++sizes[group];

  api::gather(slices, ListAs(dev_ctx, groups.firsts, DataType::INT64), along, out);
  const std::vector<int64_t> none;
  *indices = ListAs(dev_ctx, return_index ? groups.firsts : none, dtype);
  *inverse = ListAs(dev_ctx, return_inverse ? groups.of_row : none, dtype);
  *counts = ListAs(dev_ctx, return_counts ? sizes : none, dtype);
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  const UntypedKernels<CPUContext> kernels(module, DataLayout::ALL_LAYOUT, kDataTypes);
  PHI_ADD_UNTYPED(kernels, CPUContext, unique, UniqueKernel);
}
