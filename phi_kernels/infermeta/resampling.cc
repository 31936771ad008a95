#include "phi/infermeta/resampling.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "phi/infermeta/batch_norm_geometry.h"

namespace phi::inline rt {
namespace {

using enum Resampling::Filter;

int Choose(const char* name, const std::string& given, std::initializer_list<const char*> choices) {
  const auto* found = std::ranges::find(choices, given);
  PHI_CHECK(found != choices.end(), name, " is '", given, "'; expected one of ",
            Join(std::vector<std::string>(choices.begin(), choices.end())));
  return found - choices.begin();
}

double Weight(const Resampling& r, double distance) {
  const double d = std::fabs(distance), a = r.cubic_coefficient;
  if (r.filter == kLinear) return std::max(1 - d, 0.0);
  if (d < 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

void CheckHasSamples(const Resampling& r) {
  const MetaTensor result(DataType::FLOAT32, r.output);
  PHI_CHECK(product(r.input) > 0 || result.numel() == 0, "x has shape ", r.input,
            ", and so nothing to make a result of shape ", r.output, " from");
}

enum Coordinates { kHalfPixel, kSymmetric, kPytorch, kAlignCorners, kAsymmetric };
enum Rounding { kPreferFloor, kPreferCeil, kFloor, kCeil };

__extension__ using Int128 = __int128;

template <typename Number>
struct Ratio {
  Number numerator, denominator;
};

// The fraction that a stored scale stands for: 3/5 for float32's 0.60000002. That is the ratio of
// the sizes if it rounds to the scale, and else the first convergent of the scale's continued
// fraction that does.
Ratio<Int128> FractionOf(double scale, int64_t in, int64_t out) {
  const long double slack = scale * (static_cast<float>(scale) == scale ? 0x1p-24 : 0x1p-52);
  const auto fits = [&](const Ratio<Int128>& f) {
    return std::fabs(static_cast<long double>(f.numerator) / f.denominator - scale) <= slack;
  };
  if (fits({out, in})) return {out, in};
  Ratio<Int128> before{0, 1}, last{1, 0};
  for (long double rest = scale;; rest = 1 / (rest - std::floor(rest))) {
    const auto term = static_cast<Int128>(rest);
    before = std::exchange(last, {term * last.numerator + before.numerator,
                                  term * last.denominator + before.denominator});
    if (fits(last)) return last;
  }
}

// Where element i of the result lies in the input. The division is left to the caller, so that with
// whole numbers nothing is rounded.
template <typename Number>
Ratio<Number> OnnxPosition(Coordinates coordinates, Number i, Ratio<Number> scale, Number in,
                           Number out) {
  const auto [p, q] = scale;
  const Ratio<Number> centred{(2 * i + 1) * q - p, 2 * p}, first{0, 1};
  switch (coordinates) {
    case kHalfPixel:
      break;
    case kSymmetric:
      return {centred.numerator + (in * p - out * q), centred.denominator};
    case kPytorch:
      return out > 1 ? centred : first;
    case kAlignCorners:
      return out > 1 ? Ratio<Number>{i * (in - 1), out - 1} : first;
    case kAsymmetric:
      return {i * q, p};
  }
  return centred;
}

// A position before the first element comes out as 0 or less, which both mean the first.
double Round(Rounding rounding, Ratio<Int128> position) {
  const auto [n, d] = position;
  const Int128 rest = n % d;
  const bool up = rounding == kPreferFloor  ? 2 * rest > d
                  : rounding == kPreferCeil ? 2 * rest >= d
                                            : rounding == kCeil && rest > 0;
  return static_cast<int64_t>(n / d + up);
}

}  // namespace

Taps Taps::Transposed(int64_t sources) const {
  Taps transposed{std::vector<int64_t>(sources + 1), std::vector<Tap>(taps.size())};
  for (const Tap& tap : taps) ++transposed.starts[tap.source + 1];
  std::partial_sum(transposed.starts.begin(), transposed.starts.end(), transposed.starts.begin());
  std::vector<int64_t> next = transposed.starts;
  for (int64_t i = 0; i < size(); ++i) {
    for (int64_t t = starts[i]; t < starts[i + 1]; ++t) {
      transposed.taps[next[taps[t].source]++] = {i, taps[t].weight};
    }
  }
  return transposed;
}

Taps Resampling::TapsAlong(int axis) const {
  const int64_t last = input[axis] - 1;
  const double width = std::max(widths[axis], 1.0), reach = width * (filter == kCubic ? 2 : 1);
  Taps result{.taps = {}, .picks = filter == kNearest};
  result.starts.reserve(output[axis] + 1);
  result.taps.reserve(output[axis] * (result.picks ? 1 : std::ceil(2 * reach)));
  std::vector<Taps::Tap>& taps = result.taps;
  for (int64_t i = 0; i < output[axis]; ++i) {
    const double position = positions[axis](i);
    const size_t first = taps.size();
    double total = 0;
    const auto add = [&](int64_t source, double weight) {
      // A weight of zero would turn a neighbour's infinity into NaN.
      if (weight == 0) return;
      source = std::clamp<int64_t>(source, 0, last);
      if (taps.size() == first || taps.back().source != source) taps.push_back({source, 0});
      taps.back().weight += weight;
      total += weight;
    };
    for (int64_t j = std::floor(position - reach) + 1; !result.picks && j < position + reach; ++j) {
      if (!exclude_outside || (j >= 0 && j <= last)) add(j, Weight(*this, (j - position) / width));
    }
    if (taps.size() == first) add(position, 1);
    for (size_t t = first; t < taps.size(); ++t) taps[t].weight /= total;
    result.starts.push_back(taps.size());
  }
  return result;
}

Resampling ResolveInterp(const DDim& x, const InterpAttrs& attrs) {
  const std::string& method = attrs.interp_method;
  Resampling r{x, x, method == "nearest" ? kNearest : method == "bicubic" ? kCubic : kLinear};
  const int count = x.size() - 2, first = BatchNormFormat(attrs.data_format).channels_last ? 1 : 2;
  const std::vector<double>& scale = attrs.scale;
  PHI_CHECK(scale.size() <= 1 || static_cast<int>(scale.size()) == count, "scale is ", scale,
            "; expected no factor, one, or ", count);
  PHI_CHECK(attrs.align_mode == 0 || attrs.align_mode == 1, "align_mode is ", attrs.align_mode,
            "; expected 0 or 1");
  const std::pair<const char*, int> sizes[] = {
      {"out_d", attrs.out_d}, {"out_h", attrs.out_h}, {"out_w", attrs.out_w}};
  const bool centred = !attrs.align_corners &&
                       (r.filter == kCubic || (r.filter == kLinear && attrs.align_mode == 0));

  for (int i = 0; i < count; ++i) {
    const int64_t in = x[first + i];
    int64_t& out = r.output[first + i];
    const double factor = scale.empty() ? 0 : scale[scale.size() > 1 ? i : 0];
    if (scale.empty()) {
      const auto [name, size] = sizes[3 - count + i];
      PHI_CHECK(size > 0, name, " is ", size, "; expected a positive size, or a scale");
      out = size;
    } else {
      PHI_CHECK(factor > 0 && (in == 0 || in * factor >= 1) && in * factor < 0x1p56, "scale is ",
                scale, "; expected factors that leave each axis of x ", x,
                " a size from 1 to 2^56");
      out = in * factor;
    }
    const bool takes_first = out <= 1 && (count == 2 || attrs.align_corners);
    const double ratio = takes_first           ? 0
                         : attrs.align_corners ? (in - 1.0) / (out - 1)
                         : scale.empty()       ? static_cast<double>(in) / out
                                               : 1 / factor;
    if (r.filter == kNearest) {
      // In float32, as in Paddle, since the rounding decides which element is taken.
      r.positions[first + i] = [ratio = static_cast<float>(ratio), round = attrs.align_corners](
                                   int64_t at) { return std::floor(ratio * at + round * 0.5); };
    } else {
      r.positions[first + i] = [=, shift = centred * 0.5](int64_t at) {
        return ratio * (at + shift) - shift;
      };
    }
    if (in == out && ratio == 1) r.positions[first + i] = nullptr;
  }
  if (r.output == x) r.positions = {};
  CheckHasSamples(r);
  return r;
}

Resampling ResolveResize(const DDim& x, const ResizeAttrs& attrs) {
  const size_t rank = x.size();
  PHI_CHECK(attrs.sizes.size() == rank, "sizes is ", attrs.sizes.GetData(),
            "; expected one for each axis of x ", x);
  PHI_CHECK(attrs.scales.empty() || attrs.scales.size() == rank, "scales is ", attrs.scales,
            "; expected none, or one for each axis of x ", x);
  PHI_CHECK(attrs.cubic_coeff_a >= -2 && attrs.cubic_coeff_a <= 0, "cubic_coeff_a is ",
            attrs.cubic_coeff_a, "; expected -2 to 0");
  Resampling r{x, DDim(attrs.sizes.begin(), attrs.sizes.end()),
               Resampling::Filter(Choose("mode", attrs.mode, {"nearest", "linear", "cubic"}))};
  const auto coordinates = Coordinates(Choose(
      "coordinate_transformation_mode", attrs.coordinate_transformation_mode,
      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"}));
  const auto rounding =
      Rounding(Choose("nearest_mode", attrs.nearest_mode,
                      {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  r.cubic_coefficient = attrs.cubic_coeff_a;
  r.exclude_outside = attrs.exclude_outside;
  CheckHasSamples(r);
  if (product(r.output) == 0) return r;

  for (size_t axis = 0; axis < rank; ++axis) {
    const double in = x[axis], out = r.output[axis];
    const double scale = attrs.scales.empty() ? out / in : attrs.scales[axis];
    // A size is its scaled one rounded down or to the nearest, perhaps in float32.
    PHI_CHECK(in * scale >= (out - 0.5) * (1 - 1e-6) && in * scale <= (out + 1) * (1 + 1e-6),
              "scales is ", attrs.scales, ", which does not turn x ", x, " into sizes ", r.output);
    if (in == out && scale == 1) continue;
    if (attrs.antialias) r.widths[axis] = 1 / scale;
    if (r.filter == kNearest) {
      // In whole numbers, since at a tie the last bit would decide which element is taken.
      const int64_t from = x[axis], to = r.output[axis];
      r.positions[axis] = [=, exact = FractionOf(scale, from, to)](int64_t i) {
        return Round(rounding, OnnxPosition<Int128>(coordinates, i, exact, from, to));
      };
    } else {
      const Ratio<double> ratio = attrs.scales.empty() ? Ratio{out, in} : Ratio{scale, 1.0};
      r.positions[axis] = [=](int64_t i) {
        const auto [n, d] = OnnxPosition<double>(coordinates, i, ratio, in, out);
        return n / d;
      };
    }
  }
  return r;
}

}  // namespace phi::inline rt
