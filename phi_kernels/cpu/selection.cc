// nonzero and masked_select: stream compaction. A first pass counts the chosen elements of each
// chunk. Running sums of the counts give the result's size, and where each chunk's share of it
// starts, so that a second pass can fill the shares on any number of threads.
#include <cstring>
#include <numeric>

#include "impl/blocks/blocks.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/masked_select.h"
#include "phi/ops/masked_select_grad.h"
#include "phi/ops/nonzero.h"

namespace phi {
namespace {

// The positions of the non-zero bytes of a row-major tensor.
class Chosen {
 public:
  explicit Chosen(DenseTensor flags)
      : flags_(std::move(flags)), starts_((flags_.numel() + kChunk - 1) / kChunk + 1) {
    ForEachChunk([&](int64_t chunk, const uint8_t* bytes, int64_t size) {
      starts_[chunk + 1] = size - std::count(bytes, bytes + size, 0);
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  int64_t count() const { return starts_.back(); }

  // Calls `visit(n, position)` for the nth of them, on several threads.
  template <typename Visitor>
  void ForEach(Visitor&& visit) const {
    ForEachChunk([&](int64_t chunk, const uint8_t* bytes, int64_t size) {
      // Every position is written and only the chosen ones are kept, which needs no branch.
      uint16_t positions[kChunk];
      int64_t found = 0;
      for (int64_t i = 0; i < size; ++i) {
        positions[found] = i;
        found += bytes[i] != 0;
      }
      // Another thread may have changed the caller's mask since it was counted.
      found = std::min(found, starts_[chunk + 1] - starts_[chunk]);
      for (int64_t n = 0; n < found; ++n) visit(starts_[chunk] + n, chunk * kChunk + positions[n]);
    });
  }

 private:
  static constexpr int64_t kChunk = 4096;

  template <typename Visitor>
  void ForEachChunk(Visitor&& visit) const {
    const auto* bytes = static_cast<const uint8_t*>(flags_.raw_data());
    ParallelFor(starts_.size() - 1, kChunk, [&](int64_t begin, int64_t end) {
      for (int64_t chunk = begin; chunk < end; ++chunk) {
        visit(chunk, bytes + chunk * kChunk, std::min(kChunk, flags_.numel() - chunk * kChunk));
      }
    });
  }

  DenseTensor flags_;
  std::vector<int64_t> starts_;
};

DenseTensor Spread(const DeviceContext& dev_ctx, const DenseTensor& x, const DDim& dims) {
  const DenseTensor view = x.BroadcastTo(dims);
  return view.is_contiguous() ? view : dev_ctx.ToRowMajor(view);
}

}  // namespace

template <typename T, typename Context>
void NonzeroKernel(const Context& dev_ctx, const DenseTensor& condition, DenseTensor* out) {
  DenseTensor flags = condition;
  if constexpr (sizeof(T) > 1) {
    flags = dev_ctx.Empty({DataType::BOOL, condition.dims()});
    const T* values = condition.data<T>();
    bool* is_set = flags.data<bool>();
    ParallelFor(flags.numel(), 1, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) is_set[i] = values[i] != T(0);
    });
  }
  const Chosen chosen(flags);
  const DDim dims = condition.dims();
  const int rank = dims.size();
  int64_t* rows = dev_ctx.template Alloc<int64_t>(&out->Resize({chosen.count(), rank}));
  if (rank == 0) return;
  chosen.ForEach([=](int64_t n, int64_t position) {
    int64_t* row = rows + n * rank;
    for (int axis = rank - 1; axis > 0; position /= dims[axis--]) row[axis] = position % dims[axis];
    row[0] = position;
  });
}

template <typename T, typename Context>
void MaskedSelectKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& mask,
                        DenseTensor* out) {
  const DDim dims = *Broadcast(x.dims(), mask.dims());
  const Chosen chosen(Spread(dev_ctx, mask, dims));
  const DenseTensor source = Spread(dev_ctx, x, dims);
  const T* from = source.data<T>();
  T* to = dev_ctx.template Alloc<T>(&out->Resize({chosen.count()}));
  chosen.ForEach([=](int64_t n, int64_t i) { std::memcpy(to + n, from + i, sizeof(T)); });
}

template <typename T, typename Context>
void MaskedSelectGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& mask,
                            const DenseTensor& out_grad, DenseTensor* x_grad) {
  const DDim dims = *Broadcast(x.dims(), mask.dims());
  const Chosen chosen(Spread(dev_ctx, mask, dims));
  PHI_CHECK(out_grad.numel() == chosen.count(), "out_grad has ", out_grad.numel(),
            " elements; expected ", chosen.count(), ", one for each that mask selects");
  DenseTensor spread = dev_ctx.Empty({x.dtype(), dims});
  T* to = spread.data<T>();
  std::fill_n(to, spread.numel(), T(0));
  const T* from = out_grad.data<T>();
  chosen.ForEach([=](int64_t n, int64_t i) { to[i] = from[n]; });
  *x_grad = dims == x.dims() ? spread : SumTo(dev_ctx, spread, x.dims());
}

}  // namespace phi

PD_REGISTER_KERNEL(nonzero, CPU, ALL_LAYOUT, phi::NonzeroKernel, bool, uint8_t, int8_t, int16_t,
                   int32_t, int64_t, float, double) {}
PD_REGISTER_KERNEL(masked_select, CPU, ALL_LAYOUT, phi::MaskedSelectKernel, bool, uint8_t, int8_t,
                   int16_t, int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {}
PD_REGISTER_KERNEL(masked_select_grad, CPU, ALL_LAYOUT, phi::MaskedSelectGradKernel, float,
                   double) {}
