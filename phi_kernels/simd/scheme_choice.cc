#include "simd/scheme_choice.h"

#include "phi/ops/extras.h"
#include "simd/convolve.h"

namespace phi::simd {
namespace {

// From here on, pairing taps pays.
constexpr int64_t kManyChannels = 64;

// Vectors run along the input's channels, or for the result along its own. A partial one is slow.
bool FillsVectors(Unknown unknown, const ConvGeometry& g) {
  const bool is_wide = BestIsa() == Isa::kAvx512;
  const int64_t channels = g.filter[unknown == Unknown::kResult ? 0 : 1];
  if (channels < 256 && channels % (is_wide ? 16 : 8) != 0) return false;
  // With AVX-512, oneDNN's filter gradient is the faster for few channels.
  const int64_t least = !is_wide ? 16 : unknown == Unknown::kFilterGrad ? 64 : 32;
  return std::min(g.filter[0], g.filter[1]) >= least;
}

// A sum of pixels must serve many channels, and a sum of weights many pixels.
std::optional<Method> Saving(Unknown unknown, const ConvGeometry& g) {
  const int64_t channels = std::min(g.filter[0], g.filter[1]);
  const int64_t pixels = g.output[0] * g.output[2] * g.output[3];
  if (g.filter[2] * g.filter[3] > 1) {
    const bool pays =
        channels >= kManyChannels && pixels >= 256 && ShareWithTapPairs(unknown, g) < 0.85;
    return pays ? std::optional(Method::kTapPairs) : std::nullopt;
  }
  // Pixels are paired along a row, so an odd one wastes half a tile.
  const int64_t row = unknown == Unknown::kInputGrad
                          ? (Flattened(g).input[3] - 1) / g.strides[1] + 1
                          : Flattened(g).output[3];
  const bool pays = channels >= 256 && g.filter[0] % 32 == 0 && g.filter[1] % 32 == 0 &&
                    pixels >= (unknown == Unknown::kFilterGrad ? 256 : 1024) &&
                    (row % 2 == 0 || row > 32);
  return pays ? std::optional(Method::kStrassen) : std::nullopt;
}

}  // namespace

std::optional<Method> ChooseMethod(const Extras& extras, Unknown unknown, const ConvGeometry& g) {
  if (g.groups > 1 || product(g.output) == 0 || !Supports(Algorithm::kDirect, g)) {
    return std::nullopt;
  }
  const std::string& name = extras.Get(extra::conv_algorithm);
  if (name == NameOf(Method::kTapPairs)) {
    return ShareWithTapPairs(unknown, g) < 1 ? std::optional(Method::kTapPairs) : std::nullopt;
  }
  if (!FillsVectors(unknown, g)) return std::nullopt;
  if (name == "auto") return Saving(unknown, g).value_or(Method::kDirect);
  return name == NameOf(Method::kDirect) ? std::optional(Method::kDirect) : std::nullopt;
}

std::optional<Method> ChooseForwardMethod(const Extras& extras, const ConvGeometry& g,
                                          bool keeps_filter) {
  // Small calls leave at once.
  if (g.filter[1] < kManyChannels && !extras.Find(extra::conv_algorithm)) return std::nullopt;
  if (Supports(Algorithm::kWinograd4, g)) return std::nullopt;
  // Inside a network, Strassen's larger weights arrive cold, which takes back what they save.
  if (keeps_filter && g.filter[2] * g.filter[3] == 1) return std::nullopt;
  const auto method = ChooseMethod(extras, Unknown::kResult, g);
  return method == Method::kDirect ? std::nullopt : method;
}

}  // namespace phi::simd
