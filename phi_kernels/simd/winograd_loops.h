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
};

}  // namespace phi::simd
