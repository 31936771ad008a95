// The inner loops of Winograd's convolutions, on raw memory.
#pragma once

#include "simd/conv_loops.h"

namespace phi::simd {

struct WinogradLoops {
  struct Scheme {
    int tile;  // The side of a result tile.
    int64_t (*panel_size)(int64_t channels);
    void (*pack)(const FilterView& filter, Range panels, float* packed);
    int64_t (*scratch_size)(int64_t tiles, int64_t channels);
    // Sets `is_left` for each tile that it leaves to the direct algorithm: see winograd_guard.h.
    void (*run)(const Convolution& conv, const FilterView& filter, Range tiles, Range panels,
                float* scratch, bool* is_left);
  };

  Scheme f2, f4;
  // F4 with a filter that is packed as its taps, and transformed as it is used. It works on groups
  // of tiles, and takes only whole groups of input channels.
  Scheme f4_from_taps;
  static constexpr int kTileGroup = 4, kChannelGroup = 32;
};

}  // namespace phi::simd
