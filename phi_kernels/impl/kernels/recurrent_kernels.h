// The rnn_layer kernel, for any host backend that has the RunRecurrentLayer block.
#pragma once

#include <algorithm>

#include "impl/blocks/blocks.h"
#include "impl/host/host_integers.h"
#include "phi/infermeta/recurrent_layer.h"
#include "phi/ops/rnn_layer.h"

namespace phi {

// Every tensor is row-major, and those behind pointers may be absent.
struct RecurrentCall {
  RecurrentLayer layer;
  const DenseTensor &x, &weight, &recurrence;
  const DenseTensor *bias, *initial_h, *initial_c, *peepholes;
  std::vector<int64_t> lengths;  // From 0 to the number of steps.
  bool input_forget, linear_before_reset;
};

// Fills the three results, which are allocated.
template <typename Context>
void RunRecurrentLayer(const Context& dev_ctx, const RecurrentCall& call, DenseTensor* out,
                       DenseTensor* last_h, DenseTensor* last_c);

template <typename T, typename Context>
void RnnLayerKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& weight,
                    const DenseTensor& recurrence, const optional<DenseTensor>& bias,
                    const optional<DenseTensor>& sequence_length,
                    const optional<DenseTensor>& initial_h, const optional<DenseTensor>& initial_c,
                    const optional<DenseTensor>& peepholes, const std::string& cell,
                    const std::string& direction, const std::vector<std::string>& activations,
                    const std::vector<double>& activation_alpha,
                    const std::vector<double>& activation_beta, double clip, bool input_forget,
                    bool linear_before_reset, DenseTensor* out, DenseTensor* last_h,
                    DenseTensor* last_c) {
  const RecurrentLayer layer = ResolveRecurrentLayer(x, recurrence, cell, direction, activations,
                                                     activation_alpha, activation_beta, clip);
  for (DenseTensor* result : {out, last_h, last_c}) dev_ctx.template Alloc<T>(result);
  std::vector<int64_t> lengths = sequence_length ? ReadIntegers(*sequence_length)
                                                 : std::vector<int64_t>(layer.batch, layer.steps);
  for (int64_t& length : lengths) length = std::clamp<int64_t>(length, 0, layer.steps);
  RunRecurrentLayer(
      dev_ctx,
      {layer, x, weight, recurrence, bias.get_ptr(), initial_h.get_ptr(), initial_c.get_ptr(),
       peepholes.get_ptr(), std::move(lengths), input_forget, linear_before_reset},
      out, last_h, last_c);
}

}  // namespace phi
