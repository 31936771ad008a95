// The sizes and options of a call of rnn_layer.
#pragma once

#include <string>
#include <vector>

#include "phi/core/meta_tensor.h"

namespace phi::inline rt {

struct GateActivation {
  enum Kind {
    kSigmoid,
    kTanh,
    kRelu,
    kHardSigmoid,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kElu,
    kSoftsign,
    kSoftplus
  };

  Kind kind;
  double alpha, beta;
};

struct RecurrentLayer {
  enum Cell { kRnn, kGru, kLstm };

  bool IsBackward(int64_t direction) const { return direction == 1 || is_reversed; }

  Cell cell;
  int64_t steps, batch, inputs, hidden, directions, gates;
  bool is_reversed;
  // For each direction: of the gates, of the new content, and of an LSTM's output. A plain cell
  // has only the first.
  GateActivation activations[2][3];
  double clip;  // Infinite for none.
};

PHI_API RecurrentLayer ResolveRecurrentLayer(const MetaTensor& x, const MetaTensor& recurrence,
                                             const std::string& cell, const std::string& direction,
                                             const std::vector<std::string>& activations,
                                             const std::vector<double>& alphas,
                                             const std::vector<double>& betas, double clip);

}  // namespace phi::inline rt
