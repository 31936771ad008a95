// The inner loops of 8-bit products and of what surrounds them, on raw memory.
#pragma once

#include "simd/conv_loops.h"

namespace phi::simd {

// How four products of a uint8 and an int8 are summed into an int32.
enum class Dot {
  kVnni,   // By one instruction.
  kPairs,  // By way of sums of two in 16 bits, with the weights that could overflow them set apart.
  kWide,   // By way of 16-bit factors.
};

// Rounding in float32, to a fixed point with 16 bits of fraction. Half a step is added, and a
// margin that no error exceeds. The whole part is then the nearest integer, unless the fraction is
// within twice the margin of 0. So a result is certain if it has any of the fraction's higher bits,
// `certain_bits`.
inline constexpr int kFractionBits = 16;

// What is done with a block of sums.
struct Finishing {
  enum Kind {
    kSums,    // They are stored.
    kFloats,  // post_ops of sum * multiplier + addend.
    kBytes,   // That expression is a fixed-point number; it is clamped, and rounded as above.
    kByHost,
  };

  // Without a second rounding, the first takes the residual.
  struct Second {
    float multiplier, addend, low, high;
    int32_t certain_bits;
  };

  Kind kind = kByHost;
  void* result = nullptr;
  int64_t channels = 0;
  // For each channel, and a vector more.
  const float *multipliers = nullptr, *addends = nullptr;
  const int32_t* certain_bits = nullptr;
  float low = 0, high = 0;
  // Whether float32 holds the expression exactly, which then has neither the half nor the margin,
  // and leaves `zero` to be added. There is no residual.
  bool is_exact = false;
  float zero = 0;
  PostOps post_ops = {};
  // It lies as the result does.
  const uint8_t* residual = nullptr;
  bool residual_is_signed = false;
  float residual_multiplier = 0;
  // Rounds multiplier * (the first result) + residual_multiplier * residual + addend.
  const Second* second = nullptr;

  // Stores the results of at most kWidestPanel sums: all for kByHost, and the doubtful for kBytes.
  void (*store_exactly)(const void* host, const int32_t* sums, int64_t count, int64_t channel,
                        int64_t offset) = nullptr;
  const void* host = nullptr;
};

inline constexpr int kWidestPanel = 64;

// The inputs of each result pixel are `runs` runs of `run_size` bytes, at the same offsets from
// the pixel's first. Up to kOverRead bytes beyond a run are read, unless 8 divides its size.
struct Windows {
  const uint8_t* image;
  const int64_t* offsets;
  int64_t runs, run_size;
  // Of the result's three spatial axes; and from one pixel to the next along the batch and those.
  int64_t sizes[3], steps[4];
};

inline constexpr int64_t kOverRead = 64;

// Weights with any strides. A channel's lie at `offsets`, one for each byte of a window.
struct WeightView {
  const uint8_t* data;
  const int64_t* offsets;
  int64_t runs, run_size, channels, channel_stride;
  bool is_signed;  // If not, 128 is subtracted.
};

// What Dot::kPairs has taken out of one vector of weights.
struct Rest {
  int32_t run, position;
};

struct Panel {
  bool joins_pairs;  // Whether even sums of four products fit in 16 bits.
  int64_t rests[5];  // Those of vector j are from rests[j] up to rests[j + 1].
};

struct PackedPanels {
  int8_t* weights;
  Panel* panels;
  int32_t* channel_sums;  // With a vector more.
  Rest* rests;
  int8_t* rest_weights;  // A vector for each.
};

struct IntegerProduct {
  Windows windows;
  PackedPanels packed;
  // Of this group of channels: how many, and the first of them in the result.
  int64_t channels, first_channel;
  // For each, with a vector more: where its sums start, and its weights' zero point. Null is zeros.
  const int32_t *starts, *weight_zeros;
  const Finishing* finishing;
};

// Weights are packed in panels of `panel_width` channels. A run takes a multiple of `run_unit`
// bytes of each channel, and the last panel a multiple of a vector's lanes of channels.
struct IntegerProductLoops {
  const char* name;
  int panel_width, rows, run_unit;
  // Sets the panel's sums, and its `rests` as if they were the first.
  void (*pack)(const WeightView& view, int64_t panel, const PackedPanels& packed);
  // Moves the rests to where the panel's `rests` now say.
  void (*set_apart)(const WeightView& view, int64_t panel, const PackedPanels& packed);
  void (*run)(const IntegerProduct& product, Range pixels, Range panels);
};

// An integer q stands for (q - zero) * scale.
struct Affine {
  const float *scales, *zeros;
  bool varies;  // Whether each element has its own.
  bool is_signed;
};

struct Extremes {
  float lowest = 0, highest = 0;
  bool has_nan = false;
};

struct AffineLoops {
  void (*quantize)(const float* x, int64_t count, const Affine& affine, uint8_t* out);
  void (*dequantize)(const uint8_t* x, int64_t count, const Affine& affine, float* out);
  Extremes (*extremes)(const float* x, int64_t count);  // Of x and 0.
};

struct IntegerLoops {
  // With the dot product that every CPU of this instruction set has, and with VNNI.
  const IntegerProductLoops *plain, *vnni;
  // Each run is one byte of each channel. Weights are [run, channel], less their zero points, with
  // a vector more; `product.packed` is not read.
  void (*run_depthwise)(const IntegerProduct& product, const int32_t* weights, Range pixels);
  // Takes bytes for sums. `elements` begins at a multiple of the channels.
  void (*finish_bytes)(const Finishing& finishing, const uint8_t* x, bool is_signed,
                       Range elements);
  const AffineLoops* affine;
};

}  // namespace phi::simd
