// instance_norm and group_norm of an image that is channels-last in memory, and stays so.
#pragma once

#include "impl/blocks/blocks.h"
#include "onednn/backend.h"
#include "phi/infermeta/norm_geometry.h"
#include "simd/norm_loops.h"

namespace phi::onednn {

inline simd::Norm NormOf(const NormGeometry& g, const DenseTensor& x, const DenseTensor& scale,
                         double epsilon) {
  return {g.groups, g.channels,      g.pixels,           g.centered,
          epsilon,  x.data<float>(), scale.data<float>()};
}

// As NormalizeRows and NormalizeRowsGrad. out_grad is channels-last too.
DenseTensor NormalizeChannelsLast(const OneDNNContext& dev_ctx, const NormGeometry& g,
                                  const DenseTensor& x, const DenseTensor& scale,
                                  const DenseTensor& bias, double epsilon, DenseTensor* mean,
                                  DenseTensor* variance);
NormalizeGradients NormalizeChannelsLastGrad(const OneDNNContext& dev_ctx, const NormGeometry& g,
                                             const DenseTensor& x, const DenseTensor& scale,
                                             const DenseTensor& out_grad, double epsilon);

}  // namespace phi::onednn
