#include "simd/loops/folds.h"

namespace phi::simd {
namespace {

// Adds the pairs `term(offset, channel)` of some elements of every channel.
template <typename Term>
PHI_INLINE void AddUp(ChannelRuns layout, Range elements, double* __restrict first,
                      double* __restrict second, Term term) {
  const int64_t width = layout.channels, run = layout.run, end = elements.end;
  int64_t begin = elements.begin;
  // Several rows at a time, to load and store the sums less often.
  const auto add_rows = [&]<int kRows>(int64_t row) {
#pragma GCC ivdep
    for (int64_t c = 0; c < width; ++c) {
      double a = first[c], b = second[c];
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) {
        const auto [x, y] = term((row + i) * width + c, c);
        a += x, b += y;
      }
      first[c] = a, second[c] = b;
    }
  };
  if (run == 1) {
    for (; begin + 4 <= end; begin += 4) add_rows.template operator()<4>(begin);
    for (; begin < end; ++begin) add_rows.template operator()<1>(begin);
  }
  for (int64_t length; begin < end; begin += length) {
    length = Min(end - begin, run - begin % run);
    for (int64_t c = 0; c < width; ++c) {
      const int64_t at = (begin / run * width + c) * run + begin % run;
      const auto [a, b] = SumPairs(length, [=](int64_t i) { return term(at + i, c); });
      first[c] += a, second[c] += b;
    }
  }
}

// Sets some lines to `channel(c)(offset)`. Along a run, the first call reads its numbers once.
template <typename Channel>
PHI_INLINE void Fill(ChannelRuns layout, Range lines, float* __restrict out, Channel channel) {
  const int64_t length = layout.run == 1 ? layout.channels : layout.run;
  for (int64_t line = lines.begin, at = lines.begin * length; line < lines.end;
       ++line, at += length) {
    if (layout.run == 1) {
#pragma GCC ivdep
      for (int64_t c = 0; c < length; ++c) out[at + c] = channel(c)(at + c);
    } else {
      const auto element = channel(line % layout.channels);
#pragma GCC ivdep
      for (int64_t i = at; i < at + length; ++i) out[i] = element(i);
    }
  }
}

[[gnu::flatten]] void SumDistances(ChannelRuns layout, Range elements, const float* x,
                                   const double* origin, double* sums) {
  AddUp(layout, elements, sums, sums + layout.channels, [=](int64_t at, int64_t c) {
    const double distance = x[at] - origin[c];
    return Pair{distance, distance * distance};
  });
}

[[gnu::flatten]] void SumGradients(ChannelRuns layout, Range elements, const float* x,
                                   const float* dy, const float* mean, double* sums) {
  AddUp(layout, elements, sums, sums + layout.channels,
        [=](int64_t at, int64_t c) { return Pair{dy[at], dy[at] * (x[at] - mean[c])}; });
}

void Normalize(ChannelRuns layout, Range lines, const float* x, const float* mean,
               const float* factor, const float* bias, float* __restrict out) {
  Fill(layout, lines, out, [=](int64_t c) {
    return [=, m = mean[c], f = factor[c], b = bias[c]](int64_t at) { return (x[at] - m) * f + b; };
  });
}

void Grad(ChannelRuns layout, Range lines, const float* x, const float* dy, const float* mean,
          const float* shift, const float* slope, const float* factor, float* __restrict out) {
  Fill(layout, lines, out, [=](int64_t c) {
    return [=, m = mean[c], a = shift[c], b = slope[c], f = factor[c]](int64_t at) {
      return (dy[at] - a - (x[at] - m) * b) * f;
    };
  });
}

void Scale(ChannelRuns layout, Range lines, const float* dy, const float* factor,
           float* __restrict out) {
  Fill(layout, lines, out,
       [=](int64_t c) { return [=, f = factor[c]](int64_t at) { return dy[at] * f; }; });
}

}  // namespace

const BatchNormLoops PHI_SIMD_ISA::kBatchNormLoops = {SumDistances, SumGradients, Normalize, Grad,
                                                      Scale};

}  // namespace phi::simd
