// A small matrix product in registers, and what is done with its result.
//
// This is the micro-kernel of a fast matrix product. A block of the result, kRows rows by one
// "panel" of columns, stays in registers for the whole sum. Each step loads one row of the panel's
// weights, broadcasts one value for each row of the block, and adds their outer product. So a few
// loads feed many multiply-adds, which are independent and can all be in flight at once. Weights
// are packed panel by panel beforehand, so that the steps read memory in order.
#pragma once

#include "simd/loops/math.h"

namespace phi::simd {
namespace {

// With kRows rows, the sums fill three quarters of the registers: 16 in AVX2, and otherwise 32.
constexpr int kPanelVectors = kLanes == 8 ? 2 : 4;
constexpr int kPanelWidth = kPanelVectors * kLanes;

// Weights are used too few times to wait for them, so each step asks for a bit of the next ones.
struct Lookahead {
  uintptr_t address;
  int64_t step;
};

template <int kStride = kPanelWidth, bool kUnrolls = true, int kHeight, int kWidth>
PHI_INLINE void Accumulate(Vector (&sums)[kHeight][kWidth], const float* const* rows,
                           const float* panel, int64_t depth, Lookahead& ahead) {
  const float* from[kHeight];
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) from[i] = rows[i];
  uintptr_t address = ahead.address;
  const int64_t step = ahead.step;
  const auto add = [&](int64_t k) __attribute__((always_inline)) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    // A wide panel takes several cache lines a step.
    if (kWidth * kLanes > 32)
      __builtin_prefetch(reinterpret_cast<const void*>(address + (step >> 1)), 0, 2);
    Vector weights[kWidth];
    PHI_UNROLL for (int j = 0; j < kWidth; ++j) weights[j] = Load(panel + j * kLanes);
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      const Vector value = Splat(from[i][k]);
      PHI_UNROLL for (int j = 0; j < kWidth; ++j) sums[i][j] += value * weights[j];
    }
    panel += kStride, address += step;
  };
  if constexpr (kUnrolls) {
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth; ++k) add(k);
  } else {
#pragma GCC unroll 1
    for (int64_t k = 0; k < depth; ++k) add(k);
  }
  ahead.address = address;
}

// Spreads the reading of `next` over `passes` passes through weights of the same size.
PHI_INLINE Lookahead LookaheadTo(const float* next, int64_t passes) {
  constexpr int64_t kBytesPerStep = kPanelWidth * sizeof(float);
  return {reinterpret_cast<uintptr_t>(next), (kBytesPerStep + passes - 1) / passes};
}

// Where a vector of channels begins. One that would stick out is moved back, and so repeats some
// channels of the one before, unless there are too few channels to fill it.
PHI_INLINE int64_t VectorStart(int64_t channel, int64_t channels) {
  return channels < kLanes ? channel : Min(channel, channels - kLanes);
}

// How many vectors of a panel hold channels.
PHI_INLINE int UsedVectors(int64_t panel, int64_t channels) {
  return Min(kPanelVectors, (channels - panel * kPanelWidth + kLanes - 1) / kLanes);
}

// Block<height, width>::Run for every size that fits the registers, at [width - 1][height - 1].
template <template <int, int> class Block>
struct EverySize {
  template <int kWidth>
  static constexpr decltype(&Block<1, 1>::Run) kHeights[kRows] = {
      Block<1, kWidth>::Run, Block<2, kWidth>::Run, Block<3, kWidth>::Run,
      Block<4, kWidth>::Run, Block<5, kWidth>::Run, Block<6, kWidth>::Run};
  static constexpr const decltype(&Block<1, 1>::Run)* kRun[] = {
      kHeights<1>, kHeights<2>, kHeights<kPanelVectors / 2 + 1>, kHeights<kPanelVectors>};
};

// The height of the next of `groups` groups of rows. They are of nearly one size, since a short one
// cannot keep the multipliers busy.
PHI_INLINE int GroupHeight(int64_t rows, int64_t groups) {
  return groups > 3 ? kRows : (rows + groups - 1) / groups;
}

PHI_INLINE void ApplyFormula(const PostOps& post_ops, Vector* values, int count) {
  float* const floats = reinterpret_cast<float*>(values);
  (PHI_SIMD_ISA::kFormulaLoops.*post_ops.formula)(&floats, post_ops.attributes, floats,
                                                  count * kLanes);
}

// Applies the post-ops to `count` channels, at most a vector, and stores them at `offset`. `conv`
// is anything with `post_ops` and a `result`.
[[gnu::noinline]] void StorePart(const auto& conv, Vector value, int64_t offset, int64_t channel,
                                 int64_t count) {
  const PostOps& post_ops = conv.post_ops;
  const auto load = [&](const float* from) {
    return count == kLanes ? Load(from) : LoadSome(from, count);
  };
  if (post_ops.bias) value += load(post_ops.bias + channel);
  if (post_ops.residual) value += load(post_ops.residual + offset);
  if (post_ops.kind == PostOps::kClamp) {
    value = Clamp(value, Splat(post_ops.attributes[0]), Splat(post_ops.attributes[1]));
  } else if (post_ops.kind != PostOps::kNone) {
    ApplyFormula(post_ops, &value, 1);
  }
  if (count == kLanes) return Store(conv.result + offset, value);
  StoreSome(conv.result + offset, value, count);
}

// The same for a block of whole vectors, which stays in registers. Row i begins at the offset
// `offset + i * row_step`, and column j holds the channels from `channel_of(j)` on, `j *
// column_step` further.
template <int kHeight, int kWidth, typename ChannelOf>
PHI_INLINE void StoreBlock(const auto& conv, Vector (&values)[kHeight][kWidth], int64_t offset,
                           int64_t row_step, int64_t column_step, ChannelOf channel_of) {
  const auto each = [&](auto&& apply) __attribute__((always_inline)) {
    int64_t row = offset;
    PHI_UNROLL for (int i = 0; i < kHeight; ++i, Advance(row, row_step)) {
      PHI_UNROLL for (int j = 0; j < kWidth; ++j) {
        apply(values[i][j], row + j * column_step + channel_of(j), channel_of(j));
      }
    }
  };
  const PostOps post_ops = conv.post_ops;
  float* const result = conv.result;
  if (post_ops.bias) each([&](Vector& v, int64_t, int64_t c) { v += Load(post_ops.bias + c); });
  if (post_ops.residual)
    each([&](Vector& v, int64_t at, int64_t) { v += Load(post_ops.residual + at); });
  const Vector a = Splat(post_ops.attributes[0]), b = Splat(post_ops.attributes[1]);
  if (post_ops.kind == PostOps::kClamp) {
    each([&](Vector& v, int64_t, int64_t) { v = Clamp(v, a, b); });
  } else if (post_ops.kind == PostOps::kHardSwish) {
    each([&](Vector& v, int64_t, int64_t) { v = formula::sloped_hardswish(v, a, b); });
  } else if (post_ops.kind != PostOps::kNone) {
    Vector spilled[kHeight * kWidth], *next = spilled;
    each([&](Vector& v, int64_t, int64_t) { *next++ = v; });
    ApplyFormula(conv.post_ops, next = spilled, kHeight * kWidth);
    return each([&](Vector&, int64_t at, int64_t) { Store(result + at, *next++); });
  }
  each([&](Vector& v, int64_t at, int64_t) { Store(result + at, v); });
}

// Stores the sums of the panel that begins at `channel`, in rows of `channels` from `offset` on.
template <int kHeight, int kWidth>
PHI_INLINE void StorePanel(const auto& conv, Vector (&sums)[kHeight][kWidth], int64_t offset,
                           int64_t channel, int64_t channels) {
  if (kWidth > 1 || channels >= kLanes) {
    return StoreBlock(conv, sums, offset, channels, 0, [=](int j) {
      return j + 1 < kWidth ? channel + j * kLanes : Min(channel + j * kLanes, channels - kLanes);
    });
  }
  Vector spilled[kHeight];
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) spilled[i] = sums[i][0];
  for (int i = 0; i < kHeight; ++i) StorePart(conv, spilled[i], offset + i * channels, 0, channels);
}

// Asks for a block of the result, or of the residual, so that it is there when the sums are.
template <int kHeight, int kWidth>
PHI_INLINE void FetchBlock(const float* array, int64_t offset, int64_t row_step) {
  PHI_UNROLL for (int i = 0; i < kHeight; ++i, Advance(offset, row_step)) {
    PHI_UNROLL for (int j = 0; j < kWidth * kLanes; j += 16) Prefetch(array, offset + j);
  }
}

// Not inline, since a lane that is chosen at run time keeps the whole vector in memory.
[[gnu::noinline]] Vector GatherSome(const float* from, int64_t stride, int64_t count) {
  Vector values = {};
  for (int lane = 0; lane < count; ++lane) values[lane] = from[lane * stride];
  return values;
}

// One filter position of one input channel, for the output channels from `first` on.
PHI_INLINE Vector GatherWeights(const FilterView& filter, int64_t first, int64_t input, int64_t row,
                                int64_t column) {
  first = VectorStart(first, filter.outputs);
  const int64_t count = filter.outputs - first, stride = filter.output_stride;
  if (count <= 0) return Vector{};
  const float* from = filter.data + first * stride + input * filter.input_stride +
                      row * filter.row_stride + column * filter.column_stride;
  if (count < kLanes) return GatherSome(from, stride, count);
  if (stride == 1) return Load(from);
  Vector weights = {};
  PHI_UNROLL for (int lane = 0; lane < kLanes; ++lane) weights[lane] = from[lane * stride];
  return weights;
}

}  // namespace
}  // namespace phi::simd
