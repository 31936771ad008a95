// The softmax kernels named "simd". A softmax is exp(x - max) / sum, where subtracting the maximum
// keeps the exponentials from overflowing. That takes three passes over a row, so the work is cut
// into pieces that stay in a cache: blocks of short rows, parts of a long row, or tiles of columns
// if the axis is not the innermost. A part uses its own maximum m, and is rescaled by exp(m - max)
// once all are known.
#include <cmath>

#include "impl/host/simd.h"
#include "impl/kernels/softmax_kernels.h"
#include "onednn/tuned/priority.h"
#include "onednn/tuned/softmax_rows.h"
#include "phi/onednn/onednn_context.h"
#include "simd/softmax_loops.h"

namespace phi::simd {
namespace {

// In ParallelFor's operations.
constexpr int64_t kCostPerElement = 3;

// A long row in parts, each weighed against its own largest element while it is in the L1 cache.
// The parts depend on the length alone, so the thread count does not change the result.
class LongRow {
 public:
  static constexpr int64_t kPartLength = 2048, kShortest = 2 * kPartLength;

  LongRow(const float* x, float* out, int64_t length, bool log)
      : x_(x),
        out_(out),
        length_(length),
        log_(log),
        parts_(std::min(kMaxParts, length / kPartLength)) {}

  void Compute() {
    ExpAndSum(0, parts_);
    Combine();
    Normalize(0, parts_);
  }

  void ComputeOnAllThreads() {
    const int64_t cost = length_ / parts_ * kCostPerElement;
    ParallelFor(parts_, cost, [this](int64_t begin, int64_t end) { ExpAndSum(begin, end); });
    Combine();
    ParallelFor(parts_, cost, [this](int64_t begin, int64_t end) { Normalize(begin, end); });
  }

 private:
  static constexpr int64_t kMaxParts = 256;

  int64_t Start(int64_t part) const {
    return part == parts_ ? length_ : length_ * part / parts_ / kMinColumns * kMinColumns;
  }

  void ExpAndSum(int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t at = Start(part);
      loops_.exp_and_sum(x_ + at, log_ ? nullptr : out_ + at, 1, Start(part + 1) - at,
                         largest_ + part, sums_ + part);
    }
  }

  void Combine() {
    const int64_t top = std::max_element(largest_, largest_ + parts_) - largest_;
    peak_ = largest_[top];
    total_ = 0;
    for (int64_t part = 0; part < parts_; ++part) {
      weights_[part] = std::exp(largest_[part] - peak_);
      // For a logarithm, each part's sum lacks 1, and so must the total.
      total_ += weights_[part] * (double{sums_[part]} + (log_ && part != top));
    }
  }

  void Normalize(int64_t begin, int64_t end) const {
    const float log_total = log_ ? std::log1p(total_) : 0;
    // Backwards, since the last parts are still in the cache.
    for (int64_t part = end - 1; part >= begin; --part) {
      const int64_t at = Start(part), length = Start(part + 1) - at;
      if (log_) {
        loops_.subtract(x_ + at, out_ + at, length, peak_, log_total);
      } else {
        loops_.scale(out_ + at, length, weights_[part] / total_);
      }
    }
  }

  const SoftmaxLoops& loops_ = *BestLoops().softmax;
  const float* x_;
  float* out_;
  int64_t length_;
  bool log_;
  int64_t parts_;
  float largest_[kMaxParts], sums_[kMaxParts], weights_[kMaxParts], peak_;
  double total_;
};

// Along the middle axis of [count, length, width].
void Columns(const float* x, float* out, int64_t count, int64_t length, int64_t width, bool log) {
  // Tiles that fit the L2 cache if they can, yet use whole cache lines.
  const int64_t widest = std::clamp((int64_t{1} << 15) / length, 4 * kMinColumns, kMaxColumns);
  const int64_t groups = width / kMinColumns;
  const int64_t tiles = (groups - 1) / (widest / kMinColumns - 1) + 1;
  const auto start = [&](int64_t tile) {
    return tile == tiles ? width : groups * tile / tiles * kMinColumns;
  };
  const auto some_tiles = [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t tile = task % tiles, at = task / tiles * length * width + start(tile);
      BestLoops().softmax->columns(x + at, out + at, length, start(tile + 1) - start(tile), width,
                                   log);
    }
  };
  ParallelFor(count * tiles, length * width / tiles * kCostPerElement, std::cref(some_tiles));
}

void Run(const OneDNNContext& dev_ctx, const DenseTensor& x, int axis, bool log, DenseTensor* out) {
  if (x.rank() > 0) axis = ResolveAxis(axis, x.rank());
  const int64_t length = x.rank() > 0 ? x.dims()[axis] : 1;
  // x has no gaps, so the axis's stride counts the elements that lie inside it.
  const int64_t width = length > 1 ? x.strides()[axis] : 1;
  // Columns that are too few for a vector, or too long for the cache, are copied into rows.
  if (width > 1 && (width < kMinColumns || length > 1 << 14)) {
    const RowsAlong rows(x, axis);
    DenseTensor matrix;
    Run(dev_ctx, rows.ToMatrix(dev_ctx, x), 1, log, &matrix);
    *out = rows.FromMatrix(matrix);
    return;
  }
  *out = dev_ctx.Empty(x, x.AxisOrder());
  if (width == 1) {
    SoftmaxOfRows(x.data<float>(), out->data<float>(), x.numel() / length, length, log);
  } else {
    Columns(x.data<float>(), out->data<float>(), x.numel() / (length * width), length, width, log);
  }
}

template <typename T, typename Context>
void Softmax(const Context& dev_ctx, const DenseTensor& x, int axis, DenseTensor* out) {
  Run(dev_ctx, x, axis, false, out);
}

template <typename T, typename Context>
void LogSoftmax(const Context& dev_ctx, const DenseTensor& x, int axis, DenseTensor* out) {
  Run(dev_ctx, x, axis, true, out);
}

std::string WhyNot(const Call&) { return BestIsa() == Isa::kBaseline ? kNeedsAvx2 : ""; }

}  // namespace

void SoftmaxOfRows(const float* x, float* out, int64_t count, int64_t length, bool log) {
  const auto some_rows = [&](int64_t begin, int64_t end) {
    if (length < LongRow::kShortest) {
      const int64_t at = begin * length;
      // A row that cannot fill a wide vector may fill a narrow one.
      const SoftmaxLoops& loops = *LoopsOf(IsaFor(length)).softmax;
      return loops.rows(x + at, out + at, end - begin, length, log);
    }
    for (int64_t at = begin * length; at < end * length; at += length) {
      LongRow(x + at, out + at, length, log).Compute();
    }
  };
  // Long rows that would leave threads idle are each shared by all.
  const int64_t whole = length < LongRow::kShortest ? count : count - count % NumThreads();
  ParallelFor(whole, length * kCostPerElement, std::cref(some_rows));
  for (int64_t at = whole * length; at < count * length; at += length) {
    LongRow(x + at, out + at, length, log).ComputeOnAllThreads();
  }
}

}  // namespace phi::simd

PD_REGISTER_KERNEL(softmax, OneDNN, ONEDNN, phi::simd::Softmax, float) {
  phi::simd::Prefer(kernel, phi::simd::WhyNot);
}
PD_REGISTER_KERNEL(log_softmax, OneDNN, ONEDNN, phi::simd::LogSoftmax, float) {
  phi::simd::Prefer(kernel, phi::simd::WhyNot);
}
