// Each operator here turns its indices into checked positions in a row-major table, and then reads
// or writes whole rows.
#include <bit>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "impl/blocks/blocks.h"
#include "impl/kernels/untyped_kernels.h"
#include "phi/core/strided.h"
#include "phi/infermeta/put_reduction.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/embedding.h"
#include "phi/ops/embedding_grad.h"
#include "phi/ops/gather.h"
#include "phi/ops/gather_grad.h"
#include "phi/ops/gather_nd.h"
#include "phi/ops/gather_nd_grad.h"
#include "phi/ops/one_hot.h"
#include "phi/ops/put_along_axis.h"
#include "phi/ops/put_along_axis_grad.h"
#include "phi/ops/scatter_nd_add.h"
#include "phi/ops/scatter_nd_add_grad.h"
#include "phi/ops/take_along_axis.h"
#include "phi/ops/take_along_axis_grad.h"

namespace phi {
namespace {

// The position of a row that reads as zeros and takes no gradient.
constexpr int64_t kNoRow = -1;

// Rows of a row-major tensor that is seen as [tables, height, width]; the same in each table.
struct Rows {
  int64_t tables, height, width;
  DenseTensor positions;
};

DenseTensor CopyAs(const CPUContext& dev_ctx, const DenseTensor& x, DataType dtype) {
  return Copy(dev_ctx, x, dtype, DDim::Axes(x.rank()));
}

DenseTensor Zeros(const CPUContext& dev_ctx, const MetaTensor& meta) {
  DenseTensor zeros = dev_ctx.Empty(meta);
  if (meta.numel() > 0) std::memset(zeros.raw_data(), 0, meta.numel() * SizeOf(meta.dtype()));
  return zeros;
}

// Checks an index into `size` places, and counts it from the front. Callers use the result or their
// own copy of the indices, which no other thread can change after the check.
int64_t Resolve(const char* name, int64_t index, int64_t size, bool may_be_negative = true) {
  const int64_t lowest = may_be_negative ? -size : 0;
  PHI_CHECK(size > 0, name, " holds ", index, "; expected no index into an empty axis");
  PHI_CHECK(index >= lowest && index < size, name, " holds ", index, "; expected ", lowest, " to ",
            size - 1);
  return index < 0 ? index + size : index;
}

std::span<int64_t> Values(DenseTensor& indices) {
  return {indices.data<int64_t>(), static_cast<size_t>(indices.numel())};
}

Rows AlongAxis(const CPUContext& dev_ctx, const DDim& dims, const DenseTensor& index, int axis) {
  axis = ResolveAxis(axis, dims.size());
  Rows rows{product(dims.Slice(0, axis)), dims[axis], product(dims.Slice(axis + 1, dims.size())),
            CopyAs(dev_ctx, index, DataType::INT64)};
  for (int64_t& position : Values(rows.positions))
    position = Resolve("index", position, dims[axis]);
  return rows;
}

Rows AtCoordinates(const CPUContext& dev_ctx, const DDim& dims, const DenseTensor& index) {
  const int last = index.rank() - 1, depth = index.dims()[last];
  const DenseTensor coordinates = CopyAs(dev_ctx, index, DataType::INT64);
  const int64_t* next = coordinates.data<int64_t>();
  Rows rows{1, product(dims.Slice(0, depth)), product(dims.Slice(depth, dims.size())),
            Zeros(dev_ctx, {DataType::INT64, index.dims().Slice(0, last)})};
  for (int64_t& position : Values(rows.positions)) {
    for (int axis = 0; axis < depth; ++axis) {
      position = position * dims[axis] + Resolve("index", *next++, dims[axis]);
    }
  }
  return rows;
}

// Rows of one element, for put_along_axis and the gradient of take_along_axis.
Rows Elements(const CPUContext& dev_ctx, const DDim& dims, const DenseTensor& indices, int axis) {
  axis = ResolveAxis(axis, dims.size());
  Rows rows{1, product(dims), 1, CopyAs(dev_ctx, indices, DataType::INT64)};
  DDim strides = RowMajorStrides(dims);
  const int64_t stride = std::exchange(strides[axis], 0), size = dims[axis];
  int64_t* position = rows.positions.data<int64_t>();
  ForEachOffset<1>(indices.dims(), {strides}, [&](auto at) {
    *position = at[0] + Resolve("indices", *position, size) * stride;
    ++position;
  });
  return rows;
}

Rows OfVocabulary(const CPUContext& dev_ctx, const DDim& dims, const DenseTensor& x,
                  int64_t padding_idx) {
  Rows rows{1, dims[0], dims[1], CopyAs(dev_ctx, x, DataType::INT64)};
  for (int64_t& position : Values(rows.positions)) {
    if (Resolve("x", position, dims[0], false) == padding_idx) position = kNoRow;
  }
  return rows;
}

// kBytes is the length of a row, or 0 if that is only known at run time.
template <size_t kBytes>
void ReadRows(const Rows& rows, size_t bytes, const char* from, char* to) {
  const int64_t count = rows.positions.numel();
  const int64_t* positions = rows.positions.data<int64_t>();
  ParallelFor(rows.tables * count, 1 + bytes / 8, [=, &rows](int64_t begin, int64_t end) {
    const size_t length = kBytes ? kBytes : bytes, table_length = rows.height * length;
    const char* table = from + begin / count * table_length;
    for (int64_t row = begin, i = begin % count; row < end; ++row) {
      if (positions[i] == kNoRow) {
        std::memset(to + row * length, 0, length);
      } else {
        std::memcpy(to + row * length, table + positions[i] * length, length);
      }
      if (++i == count) i = 0, table += table_length;
    }
  });
}

void Gather(const CPUContext& dev_ctx, const DenseTensor& x, const Rows& rows, DenseTensor* out) {
  *out = dev_ctx.Empty(*out);
  const size_t bytes = rows.width * SizeOf(x.dtype());
  const auto read = bytes == 4 ? ReadRows<4> : bytes == 8 ? ReadRows<8> : ReadRows<0>;
  read(rows, bytes, static_cast<const char*>(x.raw_data()), static_cast<char*>(out->raw_data()));
}

// take_along_axis in one pass, since a table of positions would be larger than the result.
template <size_t kBytes>
void TakeElements(const DenseTensor& arr, const DenseTensor& indices, int axis, DenseTensor* out) {
  const DDim& dims = indices.dims();
  DDim strides = RowMajorStrides(arr.dims());
  const int last = dims.size() - 1;
  const int64_t size = arr.dims()[axis], stride = std::exchange(strides[axis], 0) * kBytes;
  const int64_t step = strides[last] * kBytes;
  ParallelFor(indices.numel(), 2, [=, &arr, &indices](int64_t begin, int64_t end) {
    // Each index is read once, so the one that is checked is the one that is used.
    const volatile int64_t* given = indices.data<int64_t>();
    char* to = static_cast<char*>(out->raw_data());
    DDim place = dims;
    const char* from = static_cast<const char*>(arr.raw_data());
    for (int64_t a = last, rest = begin; a >= 0; rest /= dims[a--]) {
      place[a] = rest % dims[a];
      from += place[a] * strides[a] * kBytes;
    }
    for (int64_t i = begin; i < end;) {
      const int64_t stop = std::min(end, i + dims[last] - place[last]);
      for (int64_t offset = 0; i < stop; ++i, offset += step) {
        const int64_t index = given[i];
        uint64_t position = index + (index < 0 ? size : 0);
        if (position >= static_cast<uint64_t>(size)) [[unlikely]] {
          position = Resolve("indices", index, size);
        }
        std::memcpy(to + i * kBytes, from + offset + position * stride, kBytes);
      }
      from -= std::exchange(place[last], 0) * step;
      for (int a = last - 1; a >= 0; --a) {
        const int64_t moved = place[a] + 1 < dims[a] ? 1 : -place[a];
        place[a] += moved;
        from += moved * strides[a] * static_cast<int64_t>(kBytes);
        if (moved == 1) break;
      }
    }
  });
}

// The rows that so many indices name that a float32 sum would round their terms away, such as
// that of a padding token. They are added up in float64.
class CrowdedRows {
 public:
  static constexpr uint8_t kFewestTerms = 64;

  CrowdedRows() = default;
  explicit CrowdedRows(const Rows& rows) : width_(rows.width), hits_(rows.height) {
    for (int64_t row : std::span(rows.positions.data<int64_t>(), rows.positions.numel())) {
      if (row == kNoRow || hits_[row] == kFewestTerms) continue;
      if (++hits_[row] == kFewestTerms) sums_[row].resize(width_);
    }
  }

  // Null for any other row.
  double* SumsOf(int64_t row) {
    return !sums_.empty() && hits_[row] == kFewestTerms ? sums_[row].data() : nullptr;
  }

  template <typename T>
  void MoveInto(T* table) {
    for (auto& [row, sums] : sums_) {
      for (int64_t i = 0; i < width_; ++i) table[row * width_ + i] += std::exchange(sums[i], 0);
    }
  }

 private:
  int64_t width_ = 0;
  std::vector<uint8_t> hits_;
  std::unordered_map<int64_t, std::vector<double>> sums_;
};

// In the order of the indices, so that the result does not depend on the thread count.
template <typename T>
void AddToRows(const DenseTensor& terms, const Rows& rows, DenseTensor* sums) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const int64_t* positions = rows.positions.data<int64_t>();
  const T* from = terms.data<T>();
  T* table = sums->data<T>();
  const bool may_crowd = std::is_same_v<T, float> && sums->numel() > 0 &&
                         rows.positions.numel() >= CrowdedRows::kFewestTerms;
  CrowdedRows crowded = may_crowd ? CrowdedRows(rows) : CrowdedRows();
  for (int64_t t = 0; t < rows.tables; ++t, table += rows.height * rows.width) {
    for (int64_t i = 0; i < rows.positions.numel(); ++i, from += rows.width) {
      if (positions[i] == kNoRow) continue;
      if (double* wide = crowded.SumsOf(positions[i])) {
        for (int64_t column = 0; column < rows.width; ++column) wide[column] += from[column];
        continue;
      }
      T* to = table + positions[i] * rows.width;
      for (int64_t column = 0; column < rows.width; ++column) {
        to[column] += static_cast<Wrapping>(from[column]);
      }
    }
    crowded.MoveInto(table);
  }
}

template <typename T>
void GatherGrad(const CPUContext& dev_ctx, const DenseTensor& out_grad, const Rows& rows,
                DenseTensor* x_grad) {
  *x_grad = Zeros(dev_ctx, *x_grad);
  AddToRows<T>(out_grad, rows, x_grad);
}

// Wide is double or int64_t. Integers wrap and NaN spreads, as in NumPy.
template <typename Wide>
Wide Combine(PutReduction reduction, Wide a, Wide b) {
  using Wrapping = std::conditional_t<std::is_integral_v<Wide>, uint64_t, Wide>;
  switch (reduction) {
    case PutReduction::kMultiply:
      return static_cast<Wrapping>(a) * static_cast<Wrapping>(b);
    case PutReduction::kMin:
      return b < a || std::isnan(b) ? b : a;
    case PutReduction::kMax:
      return b > a || std::isnan(b) ? b : a;
    default:
      return static_cast<Wrapping>(a) + static_cast<Wrapping>(b);
  }
}

template <typename Wide>
DenseTensor PutReduced(const CPUContext& dev_ctx, const DenseTensor& arr,
                       std::span<const int64_t> positions, const DenseTensor& values,
                       PutReduction reduction, bool include_self) {
  DenseTensor result = CopyAs(dev_ctx, arr, kDataTypeOf<Wide>);
  DenseTensor hits = Zeros(dev_ctx, {DataType::INT64, arr.dims()});
  const DenseTensor wide_values = CopyAs(dev_ctx, values, kDataTypeOf<Wide>);
  const Wide* value = wide_values.data<Wide>();
  Wide* totals = result.data<Wide>();
  int64_t* counts = hits.data<int64_t>();
  for (int64_t at : positions) {
    const bool is_first = counts[at]++ == 0 && !include_self;
    totals[at] = is_first ? *value : Combine(reduction, totals[at], *value);
    ++value;
  }
  for (int64_t at = 0; reduction == PutReduction::kMean && at < arr.numel(); ++at) {
    if (counts[at] > 0) totals[at] /= counts[at] + include_self;
  }
  return CopyAs(dev_ctx, result, arr.dtype());
}

// What is known about the terms that met in one place of put_along_axis's result.
struct Meeting {
  int64_t last_value = -1;
  int64_t terms = 0, zeros = 0, ties = 0;
  double product_of_nonzeros = 1;

  void Add(double term, double result) {
    ++terms;
    ties += term == result;
    zeros += term == 0;
    if (term != 0) product_of_nonzeros *= term;
  }

  // The derivative of `result` by one of its terms.
  double Slope(PutReduction reduction, double term, double result) const {
    switch (reduction) {
      case PutReduction::kMultiply:
        if (zeros > (term == 0)) return 0;
        return term == 0 ? product_of_nonzeros : product_of_nonzeros / term;
      case PutReduction::kMean:
        return 1.0 / terms;
      case PutReduction::kMin:
      case PutReduction::kMax:
        return term == result ? 1.0 / ties : 0;
      default:
        return 1;
    }
  }
};

}  // namespace

template <typename T, typename Context>
void GatherKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& index, int axis,
                  DenseTensor* out) {
  Gather(dev_ctx, x, AlongAxis(dev_ctx, x.dims(), index, axis), out);
}

template <typename T, typename Context>
void GatherGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& index,
                      const DenseTensor& out_grad, int axis, DenseTensor* x_grad) {
  GatherGrad<T>(dev_ctx, out_grad, AlongAxis(dev_ctx, x.dims(), index, axis), x_grad);
}

template <typename T, typename Context>
void GatherNdKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& index,
                    DenseTensor* out) {
  Gather(dev_ctx, x, AtCoordinates(dev_ctx, x.dims(), index), out);
}

template <typename T, typename Context>
void GatherNdGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& index,
                        const DenseTensor& out_grad, DenseTensor* x_grad) {
  GatherGrad<T>(dev_ctx, out_grad, AtCoordinates(dev_ctx, x.dims(), index), x_grad);
}

template <typename T, typename Context>
void ScatterNdAddKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& index,
                        const DenseTensor& updates, DenseTensor* out) {
  *out = CopyAs(dev_ctx, x, x.dtype());
  AddToRows<T>(updates, AtCoordinates(dev_ctx, x.dims(), index), out);
}

template <typename T, typename Context>
void ScatterNdAddGradKernel(const Context& dev_ctx, const DenseTensor& index,
                            const DenseTensor& /*updates*/, const DenseTensor& out_grad,
                            DenseTensor* x_grad, DenseTensor* updates_grad) {
  const Rows rows = AtCoordinates(dev_ctx, out_grad.dims(), index);
  if (x_grad) *x_grad = CopyAs(dev_ctx, out_grad, out_grad.dtype());
  if (updates_grad) Gather(dev_ctx, out_grad, rows, updates_grad);
}

template <typename T, typename Context>
void TakeAlongAxisKernel(const Context& dev_ctx, const DenseTensor& arr, const DenseTensor& indices,
                         int axis, DenseTensor* out) {
  static constexpr std::array kBySize = {TakeElements<1>, TakeElements<2>, TakeElements<4>,
                                         TakeElements<8>};
  *out = dev_ctx.Empty(*out);
  const bool is_wide = indices.dtype() == DataType::INT64;
  kBySize[std::countr_zero(SizeOf(arr.dtype()))](
      arr, is_wide ? indices : CopyAs(dev_ctx, indices, DataType::INT64),
      ResolveAxis(axis, arr.rank()), out);
}

template <typename T, typename Context>
void TakeAlongAxisGradKernel(const Context& dev_ctx, const DenseTensor& arr,
                             const DenseTensor& indices, const DenseTensor& out_grad, int axis,
                             DenseTensor* arr_grad) {
  GatherGrad<T>(dev_ctx, out_grad, Elements(dev_ctx, arr.dims(), indices, axis), arr_grad);
}

template <typename T, typename Context>
void PutAlongAxisKernel(const Context& dev_ctx, const DenseTensor& arr, const DenseTensor& indices,
                        const DenseTensor& values, int axis, const std::string& reduce,
                        bool include_self, DenseTensor* out) {
  Rows rows = Elements(dev_ctx, arr.dims(), indices, axis);
  const PutReduction reduction = ParsePutReduction(reduce);
  if (reduction != PutReduction::kAssign) {
    const auto put = IsFloating(arr.dtype()) ? PutReduced<double> : PutReduced<int64_t>;
    *out = put(dev_ctx, arr, Values(rows.positions), values, reduction, include_self);
    return;
  }
  *out = CopyAs(dev_ctx, arr, arr.dtype());
  const size_t size = SizeOf(arr.dtype());
  const char* value = static_cast<const char*>(values.raw_data());
  for (int64_t at : Values(rows.positions)) {
    std::memcpy(static_cast<char*>(out->raw_data()) + at * size, value, size);
    value += size;
  }
}

template <typename T, typename Context>
void PutAlongAxisGradKernel(const Context& dev_ctx, const DenseTensor& arr,
                            const DenseTensor& indices, const DenseTensor& values,
                            const DenseTensor& out, const DenseTensor& out_grad, int axis,
                            const std::string& reduce, bool include_self, DenseTensor* arr_grad,
                            DenseTensor* values_grad) {
  Rows rows = Elements(dev_ctx, arr.dims(), indices, axis);
  const std::span<int64_t> positions = Values(rows.positions);
  const PutReduction reduction = ParsePutReduction(reduce);
  const bool assigns = reduction == PutReduction::kAssign, self_counts = include_self && !assigns;
  const T *own = arr.data<T>(), *put = values.data<T>(), *result = out.data<T>();

  const auto scratch = dev_ctx.Empty({DataType::UINT8, {arr.numel(), sizeof(Meeting)}});
  auto* meetings = static_cast<Meeting*>(scratch.raw_data());
  std::uninitialized_fill_n(meetings, arr.numel(), Meeting{});
  for (size_t i = 0; i < positions.size(); ++i) {
    const int64_t at = positions[i];
    if (meetings[at].last_value < 0 && self_counts) meetings[at].Add(own[at], result[at]);
    meetings[at].Add(put[i], result[at]);
    meetings[at].last_value = i;
  }

  const T* incoming = out_grad.data<T>();
  const auto gradient = [&](int64_t at, T term) -> T {
    const double slope = meetings[at].Slope(reduction, term, result[at]);
    return slope == 0 ? 0 : slope * incoming[at];
  };
  if (arr_grad) {
    T* to = dev_ctx.template Alloc<T>(arr_grad);
    for (int64_t at = 0; at < arr.numel(); ++at) {
      to[at] = meetings[at].terms == 0 ? incoming[at] : self_counts ? gradient(at, own[at]) : 0;
    }
  }
  if (values_grad) {
    T* to = dev_ctx.template Alloc<T>(values_grad);
    for (int64_t i = 0; i < values.numel(); ++i) {
      const bool is_overwritten = assigns && meetings[positions[i]].last_value != i;
      to[i] = is_overwritten ? 0 : gradient(positions[i], put[i]);
    }
  }
}

template <typename T, typename Context>
void EmbeddingKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& weight,
                     int64_t padding_idx, bool /*sparse*/, DenseTensor* out) {
  Gather(dev_ctx, weight, OfVocabulary(dev_ctx, weight.dims(), x, padding_idx), out);
}

template <typename T, typename Context>
void EmbeddingGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& weight,
                         const DenseTensor& out_grad, int64_t padding_idx, bool /*sparse*/,
                         DenseTensor* weight_grad) {
  GatherGrad<T>(dev_ctx, out_grad, OfVocabulary(dev_ctx, weight.dims(), x, padding_idx),
                weight_grad);
}

template <typename T, typename Context>
void OneHotKernel(const Context& dev_ctx, const DenseTensor& x, int64_t num_classes,
                  DenseTensor* out) {
  DenseTensor classes = CopyAs(dev_ctx, x, DataType::INT64);
  *out = Zeros(dev_ctx, *out);
  float* row = out->data<float>();
  for (int64_t index : Values(classes)) {
    row[Resolve("x", index, num_classes, false)] = 1;
    row += num_classes;
  }
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  const UntypedKernels<CPUContext> any(module, DataLayout::ALL_LAYOUT, kDataTypes);
  PHI_ADD_UNTYPED(any, CPUContext, gather, GatherKernel);
  PHI_ADD_UNTYPED(any, CPUContext, gather_nd, GatherNdKernel);
  PHI_ADD_UNTYPED(any, CPUContext, scatter_nd_add_grad, ScatterNdAddGradKernel);
  PHI_ADD_UNTYPED(any, CPUContext, take_along_axis, TakeAlongAxisKernel);
  PHI_ADD_UNTYPED(any, CPUContext, put_along_axis, PutAlongAxisKernel);
  PHI_ADD_UNTYPED(any, CPUContext, embedding, EmbeddingKernel);

  static constexpr DataType kIntegers[] = {DataType::UINT8, DataType::INT8, DataType::INT16,
                                           DataType::INT32, DataType::INT64};
  const UntypedKernels<CPUContext> integers(module, DataLayout::STRIDED, kIntegers);
  PHI_ADD_UNTYPED(integers, CPUContext, one_hot, OneHotKernel);
}

PD_REGISTER_KERNEL(gather_grad, CPU, ALL_LAYOUT, phi::GatherGradKernel, float, double) {}
PD_REGISTER_KERNEL(gather_nd_grad, CPU, ALL_LAYOUT, phi::GatherNdGradKernel, float, double) {}
PD_REGISTER_KERNEL(scatter_nd_add, CPU, ALL_LAYOUT, phi::ScatterNdAddKernel, uint8_t, int8_t,
                   int16_t, int32_t, int64_t, float, double) {}
PD_REGISTER_KERNEL(take_along_axis_grad, CPU, ALL_LAYOUT, phi::TakeAlongAxisGradKernel, float,
                   double) {}
PD_REGISTER_KERNEL(put_along_axis_grad, CPU, ALL_LAYOUT, phi::PutAlongAxisGradKernel, float,
                   double) {}
PD_REGISTER_KERNEL(embedding_grad, CPU, ALL_LAYOUT, phi::EmbeddingGradKernel, float, double) {}
