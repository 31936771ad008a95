// The guard of loops/winograd_guard.h, for a filter's gradient, whose sums run over pixels. It does
// without the first bound: behind a ReLU, both factors are near 0 too often for norms to show much.
#pragma once

#include <vector>

#include "phi/onednn/onednn_context.h"
#include "simd/filter_grad_loops.h"

namespace phi::simd {

// Finds the 2-norm of each channel of an image. Each worker has its own sums.
class ChannelMeter {
 public:
  ChannelMeter(const TiledImage& image, int64_t workers);

  // Reads about the pixels of `tiles`, which are then in the cache.
  void Measure(Range tiles, int64_t worker);
  // Once all tiles are measured. They fill whole panels.
  std::vector<float> Norms() const;

 private:
  TiledImage image_;
  int64_t row_;
  std::vector<float> sums_;  // [worker, magnitudes or squares, channel]
};

// Clears each suspect, or computes it anew in the row-major `filter`.
void SettleSuspects(const OneDNNContext& dev_ctx, const TiledImage& input,
                    const TiledImage& out_grad, int64_t batch, std::vector<Suspect> suspects,
                    float* filter);

}  // namespace phi::simd
