// Turns tensors and attributes into what the convolution loops take.
#pragma once

#include <cmath>

#include "onednn/tuned/convolve.h"
#include "onednn/tuned/jobs.h"
#include "simd/winograd_loops.h"

namespace phi::simd {

inline DenseTensor Floats(const OneDNNContext& dev_ctx, int64_t count) {
  return dev_ctx.Empty({DataType::FLOAT32, {count}});
}

inline float* Data(const DenseTensor& tensor) { return static_cast<float*>(tensor.raw_data()); }

inline bool IsWhole(float value) { return value == std::trunc(value); }

inline const ConvLoops& LoopsFor(int64_t result_channels) {
  return *LoopsOf(IsaFor(result_channels)).conv;
}

// Without any memory.
Convolution ShapesOf(const ConvGeometry& g);

PostOps PostOpsFor(const Activation& activation);

// An epilogue as the loops apply it. It holds the copies that `post_ops` points into.
struct LoopEpilogue {
  LoopEpilogue(const OneDNNContext& dev_ctx, const Epilogue& epilogue);

  DenseTensor bias, residual;
  PostOps post_ops;
};

// Gives `conv` its memory, which lives as long as this does. `image` is channels-last.
struct ConvMemory {
  ConvMemory(const OneDNNContext& dev_ctx, const ConvGeometry& g, DenseTensor image,
             const Epilogue& epilogue, Convolution& conv);

  DenseTensor image, result, zeros;
  LoopEpilogue epilogue;
};

// Tells `explain` which algorithm runs.
void NoteAlgorithm(const OneDNNContext& dev_ctx, std::string_view name, const ConvGeometry& g);

// The direct algorithm without groups, on all threads, once `conv` has its memory.
void RunDirect(const OneDNNContext& dev_ctx, Convolution conv, int64_t batch,
               const DenseTensor& filter);
// The same once it has its packed filter too.
void RunPacked(const Convolution& conv, int64_t batch);
void RunDepthwise(const OneDNNContext& dev_ctx, Convolution conv, int64_t batch,
                  const DenseTensor& filter);

FilterView ViewOf(const DenseTensor& filter);

// The filter as the direct algorithm reads it.
DenseTensor DirectPanels(const OneDNNContext& dev_ctx, const FilterView& filter);

// A constant keeps these forms, which serve every image.
DenseTensor PackedDirect(const OneDNNContext& dev_ctx, const DenseTensor& filter);
// Empty if an output channel has whole numbers only, whose sums the transforms would make inexact.
DenseTensor PackedWinograd(const OneDNNContext& dev_ctx, const DenseTensor& filter,
                           const WinogradLoops::Scheme& loops);
DenseTensor PackedDepthwise(const OneDNNContext& dev_ctx, const DenseTensor& filter);

}  // namespace phi::simd
