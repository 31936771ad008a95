// The second and third bounds of winograd_guard.h, for the taps of a filter's gradient.
#pragma once

#include "simd/loops/winograd.h"

namespace phi::simd {
namespace {

constexpr int kTaps = FilterGradLoops::kTaps;

void Measure(const TiledImage& image, Range pixels, float* sums, float* energies) {
  constexpr int64_t kAtOnce = 8;
  const int64_t channels = image.channels;
  for (int64_t first = pixels.begin; first < pixels.end; first += kAtOnce) {
    const int64_t count = Min(kAtOnce, pixels.end - first);
    const auto add = [&](int64_t c, auto&& load) __attribute__((always_inline)) {
      Vector sum = {}, energy = Splat(kMinEnergy);
      for (int64_t i = 0; i < count; ++i) {
        const Vector value = Abs(load(image.data + (first + i) * channels + c));
        sum += value, energy += value * value;
      }
      Store(sums + c, Load(sums + c) + sum);
      Store(energies + c, Load(energies + c) + energy);
    };
    int64_t c = 0;
    for (; c + kLanes <= channels; c += kLanes) add(c, Load);
    if (c < channels) add(c, [&](const float* from) { return LoadSome(from, channels - c); });
  }
}

int64_t FindSuspects(const float* out_grad_norms, const float* input_norms, Range outputs,
                     Range inputs, int64_t terms, const float* block, Suspect* suspects) {
  constexpr float kErrorShare[3] = {1, 0.7f, 1};
  Suspect* next = suspects;
  for (int64_t output = outputs.begin; output < outputs.end; ++output) {
    for (int64_t input = inputs.begin; input < inputs.end; input += kLanes) {
      const float* const taps = block +
                                (output - outputs.begin) * FilterGradLoops::kPlanes * kPanelWidth +
                                input - inputs.begin;
      // Any tiles may be equal, as in a flat region, and all points of their sums may err alike.
      const Vector limit =
          Limit(F4::kRounding, out_grad_norms[output] * Load(input_norms + input),
                Splat(Larger(kUnequalTerms, 1.5f * terms)), Load(taps + kTaps * kPanelWidth));
      if (!IsFinite(limit)) return -1;
      // A bit for each tap and lane, so that few loops find them all.
      constexpr int kWords = (kTaps * kLanes + 63) / 64;
      uint64_t below[kWords] = {};
      PHI_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
        const uint64_t lanes = Below(Abs(Load(taps + tap * kPanelWidth)),
                                     kErrorShare[tap / 3] * kErrorShare[tap % 3] * limit);
        below[tap * kLanes / 64] |= lanes << tap * kLanes % 64;
      }
      PHI_UNROLL for (int word = 0; word < kWords; ++word) {
        for (uint64_t bits = below[word]; bits; bits &= bits - 1) {
          const int at = 64 * word + __builtin_ctzll(bits), lane = at % kLanes;
          *next++ = {static_cast<int32_t>(output), static_cast<int32_t>(input + lane), at / kLanes,
                     kMargin * limit[lane], 0};
        }
      }
    }
  }
  return next - suspects;
}

void ToPlanes(const TiledImage& image, const Planes& planes, Range pieces, const float* zeros) {
  constexpr int kPiece = Planes::kPiece;
  for (int64_t first = pieces.begin * kPiece; first < pieces.end * kPiece; first += kPiece) {
    const float* pixels[kPiece];
    const int64_t rows = (planes.first + first) / planes.width;
    int64_t x = (planes.first + first) % planes.width, y = rows % planes.height;
    int64_t sample = rows / planes.height;
    for (const float*& pixel : pixels) {
      const int64_t row = y - image.pad_top, column = x - image.pad_left;
      const bool inside = sample < planes.batch && row >= 0 && row < image.height && column >= 0 &&
                          column < image.width;
      pixel = inside ? image.data +
                           ((sample * image.height + row) * image.width + column) * image.channels
                     : zeros;
      if (++x < planes.width) continue;
      x = 0;
      if (++y == planes.height) y = 0, ++sample;
    }
    for (int64_t c = 0; c < image.channels; c += kLanes) {
      const int64_t count = Min(kLanes, image.channels - c);
      uint8_t is_needed = 0;
      for (int64_t i = 0; i < count; ++i) is_needed |= planes.is_needed[c + i];
      for (int at = 0; is_needed && at < kPiece; at += kLanes) {
        Vector square[kLanes];
        PHI_UNROLL for (int i = 0; i < kLanes; ++i) {
          square[i] =
              count == kLanes ? Load(pixels[at + i] + c) : LoadSome(pixels[at + i] + c, count);
        }
        Transpose(square);
        PHI_UNROLL for (int i = 0; i < kLanes; ++i) {
          if (i < count) Store(planes.data + (c + i) * planes.step + first + at, square[i]);
        }
      }
    }
  }
}

void AddProducts(const Planes& input, const Planes& out_grad, int64_t pieces, Suspect* suspects,
                 int64_t count) {
  for (Suspect* suspect = suspects; suspect < suspects + count; ++suspect) {
    const float* x = input.data + suspect->input * input.step + suspect->tap / 3 * input.width +
                     suspect->tap % 3;
    const float* dy = out_grad.data + suspect->output * out_grad.step;
    Vector total = {};
    float missing = suspect->missing;
    for (int64_t piece = 0; piece < pieces && missing > 0; ++piece) {
      Vector magnitudes = {}, sums = {};
      PHI_UNROLL for (int i = 0; i < Planes::kPiece; i += kLanes, x += kLanes, dy += kLanes) {
        const Vector products = Load(x) * Load(dy);
        magnitudes += Abs(products), sums += products;
      }
      missing -= SumOfLanes(magnitudes), total += sums;
    }
    if ((suspect->missing = missing) > 0) suspect->sum += SumOfLanes(total);
  }
}

}  // namespace
}  // namespace phi::simd
