// A row is read twice while it is in the cache: once for its mean and variance, and once to scale
// it. The gradient of x is (g - mean(g) - z * mean(g * z)) / deviation, where z is the standardised
// x and g the result's gradient times the scale, so it too needs only two sums for each row.

#include "simd/loops/folds.h"

namespace phi::simd {
namespace {

// NaN stays NaN.
PHI_INLINE double NotNegative(double value) { return value < 0 ? 0 : value; }

struct Moments {
  // One pass in float64. Distances from the first element keep a large mean out of the squares.
  PHI_INLINE Moments(const float* row, int64_t length, bool centered, double epsilon) {
    const double origin = centered && __builtin_isfinite(row[0]) ? row[0] : 0;
    const auto [sum, squares] = SumPairs(length, [=](int64_t i) {
      const double distance = row[i] - origin;
      return Pair{distance, distance * distance};
    });
    const double shift = centered ? sum / length : 0;
    mean = origin + shift;
    variance = NotNegative(squares / length - shift * shift);
    inverse_deviation = 1 / __builtin_sqrt(variance + epsilon);
  }

  double mean, variance, inverse_deviation;
};

void Rows(const Norm& g, Range rows, const float* bias, const NormResults& results) {
  const int64_t length = g.channels * g.pixels;
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const float* row = g.x + r * length;
    float* out = results.out + r * length;
    const Moments moments(row, length, g.centered, g.epsilon);
    results.mean[r] = moments.mean;
    results.variance[r] = moments.variance;
    // The mean as two floats, since one is too coarse where it is large.
    const float coarse = moments.mean, fine = moments.mean - coarse;
    const float inverse = moments.inverse_deviation;
    const int64_t first = g.groups > 1 ? r % g.groups * g.channels : 0;
    const float *gamma = g.scale + first, *beta = bias + first;
    if (g.pixels == 1) {
      for (int64_t c = 0; c < length; ++c) {
        out[c] = (row[c] - coarse - fine) * inverse * gamma[c] + beta[c];
      }
      continue;
    }
    for (int64_t c = 0; c < g.channels; ++c) {
      const float factor = inverse * gamma[c], shift = beta[c];
      for (int64_t i = c * g.pixels; i < (c + 1) * g.pixels; ++i) {
        out[i] = (row[i] - coarse - fine) * factor + shift;
      }
    }
  }
}

void AddedRows(const Norm& g, Range rows, const float* residual, const float* bias, float* out,
               float* total) {
  Norm one_row = g;
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const int64_t first = r * g.channels;
    for (int64_t i = first; i < first + g.channels; ++i) total[i] = g.x[i] + residual[i];
    float mean, variance;
    one_row.x = total + first;
    Rows(one_row, {0, 1}, bias, {out + first, &mean, &variance});
  }
}

void RowsGrad(const Norm& g, Range rows, const float* out_grad, float* x_grad, double* sums) {
  const int64_t length = g.channels * g.pixels, channels = g.groups * g.channels;
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const int64_t first = r % g.groups * g.channels;
    const float *row = g.x + r * length, *dy = out_grad + r * length, *gamma = g.scale + first;
    double *dgamma = sums + first, *dbeta = sums + channels + first;
    const Moments moments(row, length, g.centered, g.epsilon);
    const auto standard = [=](int64_t i) {
      return (row[i] - moments.mean) * moments.inverse_deviation;
    };
    // The sums of the scaled gradient, by itself and times the standardised x.
    double sum = 0, along = 0;
    if (g.pixels == 1) {
      const Pair both = SumPairs(length, [=](int64_t c) {
        const double scaled = double{dy[c]} * gamma[c];
        return Pair{scaled, scaled * standard(c)};
      });
      sum = both.first, along = both.second;
      for (int64_t c = 0; c < length; ++c) {
        dgamma[c] += dy[c] * standard(c);
        dbeta[c] += dy[c];
      }
    }
    for (int64_t c = 0; g.pixels > 1 && c < g.channels; ++c) {
      const auto [plain, weighted] = SumPairs(g.pixels, [=, at = c * g.pixels](int64_t i) {
        return Pair{dy[at + i], dy[at + i] * standard(at + i)};
      });
      dbeta[c] += plain;
      dgamma[c] += weighted;
      sum += plain * gamma[c];
      along += weighted * gamma[c];
    }
    if (!g.centered) sum = 0;
    float* dx = x_grad + r * length;
    const auto write = [=, mean = sum / length, slope = along / length](int64_t i, double factor) {
      dx[i] = (dy[i] * factor - mean - slope * standard(i)) * moments.inverse_deviation;
    };
    for (int64_t c = 0; g.pixels == 1 && c < length; ++c) write(c, gamma[c]);
    for (int64_t c = 0; g.pixels > 1 && c < g.channels; ++c) {
      for (int64_t i = c * g.pixels; i < (c + 1) * g.pixels; ++i) write(i, gamma[c]);
    }
  }
}

PHI_INLINE int64_t Offset(const Norm& g, const Strip& strip, int64_t pixel) {
  return (strip.sample * g.pixels + pixel) * g.groups * g.channels + strip.first_channel;
}

// Gives each channel the mean over its group's elements, from its own sum.
void Average(const Norm& g, int64_t width, double* sums) {
  for (double* group = sums; group != sums + width; group += g.channels) {
    double total = 0;
    for (int64_t c = 0; c < g.channels; ++c) total += group[c];
    const double mean = total / (g.channels * g.pixels);
    for (int64_t c = 0; c < g.channels; ++c) group[c] = mean;
  }
}

// The Moments of its group, for each channel of a strip. They take four rows of the scratch.
struct StripMoments {
  PHI_INLINE StripMoments(const Norm& g, const Strip& strip, double* scratch)
      : mean(scratch), variance(mean + strip.width), inverse_deviation(variance + strip.width) {
    const int64_t width = strip.width;
    double* shift = inverse_deviation + width;
    for (int64_t c = 0; c < width; ++c) {
      const float first = g.x[Offset(g, strip, 0) + c - c % g.channels];
      mean[c] = __builtin_isfinite(first) ? first : 0;
      shift[c] = variance[c] = 0;
    }
    for (int64_t pixel = 0; pixel < g.pixels; ++pixel) {
      const float* row = g.x + Offset(g, strip, pixel);
#pragma GCC ivdep
      for (int64_t c = 0; c < width; ++c) {
        const double distance = row[c] - mean[c];
        shift[c] += distance;
        variance[c] += distance * distance;
      }
    }
    Average(g, width, shift);
    Average(g, width, variance);
    for (int64_t c = 0; c < width; ++c) {
      mean[c] += shift[c];
      variance[c] = NotNegative(variance[c] - shift[c] * shift[c]);
      inverse_deviation[c] = 1 / __builtin_sqrt(variance[c] + g.epsilon);
    }
  }

  PHI_INLINE double Standard(float x, int64_t c) const {
    return (x - mean[c]) * inverse_deviation[c];
  }

  double *mean, *variance, *inverse_deviation;
};

void OneStrip(const Norm& g, const Strip& strip, const float* bias, const NormResults& results,
              double* scratch) {
  const StripMoments moments(g, strip, scratch);
  for (int64_t c = 0; c < strip.width; c += g.channels) {
    const int64_t row = strip.sample * g.groups + (strip.first_channel + c) / g.channels;
    results.mean[row] = moments.mean[c];
    results.variance[row] = moments.variance[c];
  }
  const float *gamma = g.scale + strip.first_channel, *beta = bias + strip.first_channel;
  for (int64_t pixel = 0; pixel < g.pixels; ++pixel) {
    const float* row = g.x + Offset(g, strip, pixel);
    float* out = results.out + Offset(g, strip, pixel);
#pragma GCC ivdep
    for (int64_t c = 0; c < strip.width; ++c) {
      out[c] = static_cast<float>(moments.Standard(row[c], c)) * gamma[c] + beta[c];
    }
  }
}

void OneStripGrad(const Norm& g, const Strip& strip, const float* out_grad, float* x_grad,
                  double* sums, double* scratch) {
  const int64_t width = strip.width;
  const StripMoments moments(g, strip, scratch);
  double *plain = scratch + (kStripScratch - 2) * width, *along = plain + width;
  for (int64_t c = 0; c < width; ++c) plain[c] = along[c] = 0;
  for (int64_t pixel = 0; pixel < g.pixels; ++pixel) {
    const float *row = g.x + Offset(g, strip, pixel), *dy = out_grad + Offset(g, strip, pixel);
#pragma GCC ivdep
    for (int64_t c = 0; c < width; ++c) {
      plain[c] += dy[c];
      along[c] += dy[c] * moments.Standard(row[c], c);
    }
  }
  const float* gamma = g.scale + strip.first_channel;
  double *dgamma = sums + strip.first_channel, *dbeta = dgamma + g.groups * g.channels;
  for (int64_t c = 0; c < width; ++c) {
    dgamma[c] = along[c];
    dbeta[c] = plain[c];
    along[c] *= gamma[c];
    plain[c] *= gamma[c];
  }
  Average(g, width, plain);
  Average(g, width, along);
  for (int64_t pixel = 0; pixel < g.pixels; ++pixel) {
    const float *row = g.x + Offset(g, strip, pixel), *dy = out_grad + Offset(g, strip, pixel);
    float* dx = x_grad + Offset(g, strip, pixel);
#pragma GCC ivdep
    for (int64_t c = 0; c < width; ++c) {
      dx[c] = (double{dy[c]} * gamma[c] - plain[c] - along[c] * moments.Standard(row[c], c)) *
              moments.inverse_deviation[c];
    }
  }
}

}  // namespace

const NormLoops PHI_SIMD_ISA::kNormLoops = {Rows, AddedRows, RowsGrad, OneStrip, OneStripGrad};

}  // namespace phi::simd
