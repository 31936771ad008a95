#include <algorithm>
#include <limits>

#include "argument_checks.h"
#include "phi/infermeta/recurrent_layer.h"
#include "phi/ops/rnn_layer.h"

namespace phi {
namespace {

GateActivation::Kind GateActivationNamed(const std::string& name) {
  // In the order of the enumerators.
  static constexpr const char* kNames[] = {
      "sigmoid",          "tanh",        "relu", "hard_sigmoid", "affine",  "leaky_relu",
      "thresholded_relu", "scaled_tanh", "elu",  "softsign",     "softplus"};
  const auto found = std::find(std::begin(kNames), std::end(kNames), name);
  PHI_CHECK(found != std::end(kNames), "activations holds '", name,
            "'; expected sigmoid, tanh, relu, hard_sigmoid, affine, leaky_relu, thresholded_relu, "
            "scaled_tanh, elu, softsign or softplus");
  return static_cast<GateActivation::Kind>(found - kNames);
}

}  // namespace

RecurrentLayer rt::ResolveRecurrentLayer(const MetaTensor& x, const MetaTensor& recurrence,
                                         const std::string& cell, const std::string& direction,
                                         const std::vector<std::string>& activations,
                                         const std::vector<double>& alphas,
                                         const std::vector<double>& betas, double clip) {
  PHI_CHECK(cell == "lstm" || cell == "gru" || cell == "rnn", "cell is '", cell,
            "'; expected lstm, gru or rnn");
  PHI_CHECK(direction == "forward" || direction == "reverse" || direction == "bidirectional",
            "direction is '", direction, "'; expected forward, reverse or bidirectional");
  PHI_CHECK(x.rank() == 3, "x has shape ", x.dims(), "; expected [steps, batch, inputs]");
  PHI_CHECK(recurrence.rank() == 3, "recurrence has shape ", recurrence.dims(),
            "; expected [directions, gates * hidden, hidden]");
  PHI_CHECK(clip >= 0, "clip is ", clip, "; expected a positive number, or 0 for none");

  using enum RecurrentLayer::Cell;
  RecurrentLayer layer{};
  layer.cell = cell == "lstm" ? kLstm : cell == "gru" ? kGru : kRnn;
  layer.gates = layer.cell == kLstm ? 4 : layer.cell == kGru ? 3 : 1;
  layer.steps = x.dims()[0], layer.batch = x.dims()[1], layer.inputs = x.dims()[2];
  layer.hidden = recurrence.dims()[2];
  layer.directions = direction == "bidirectional" ? 2 : 1;
  layer.is_reversed = direction == "reverse";
  layer.clip = clip > 0 ? clip : std::numeric_limits<double>::infinity();

  const size_t each = layer.cell == kLstm ? 3 : layer.cell == kGru ? 2 : 1;
  const size_t count = each * layer.directions;
  const auto check_count = [&](const char* name, size_t given) {
    PHI_CHECK(given == 0 || given == count, name, " has ", given, " entries; expected none, or ",
              each, " for each direction");
  };
  check_count("activations", activations.size());
  check_count("activation_alpha", alphas.size());
  check_count("activation_beta", betas.size());
  for (size_t i = 0; i < count; ++i) {
    const bool is_gate = i % each == 0 && layer.cell != kRnn;
    const auto usual = is_gate ? GateActivation::kSigmoid : GateActivation::kTanh;
    layer.activations[i / each][i % each] = {
        activations.empty() ? usual : GateActivationNamed(activations[i]),
        alphas.empty() ? 0 : alphas[i], betas.empty() ? 0 : betas[i]};
  }
  return layer;
}

void RnnLayerInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& weight,
                       const MetaTensor& recurrence, const MetaTensor* bias,
                       const MetaTensor* sequence_length, const MetaTensor* initial_h,
                       const MetaTensor* initial_c, const MetaTensor* peepholes,
                       const std::string& cell, const std::string& direction,
                       const std::vector<std::string>& activations,
                       const std::vector<double>& activation_alpha,
                       const std::vector<double>& activation_beta, double clip, bool input_forget,
                       bool linear_before_reset, MetaTensor* out, MetaTensor* last_h,
                       MetaTensor* last_c) {
  const RecurrentLayer layer = ResolveRecurrentLayer(x, recurrence, cell, direction, activations,
                                                     activation_alpha, activation_beta, clip);
  const bool is_lstm = layer.cell == RecurrentLayer::kLstm;
  PHI_CHECK(is_lstm || !(initial_c || peepholes || input_forget), "cell is '", cell,
            "'; expected lstm with initial_c, peepholes or input_forget");
  PHI_CHECK(layer.cell == RecurrentLayer::kGru || !linear_before_reset, "cell is '", cell,
            "'; expected gru with linear_before_reset");

  const auto check = [&](const MetaTensor* input, const DDim& dims, const char* meaning) {
    if (!input) return;
    CheckSameDataType(ctx, *input, x);
    ctx.CheckShape(*input, dims, meaning);
  };
  const int64_t directions = layer.directions, width = layer.gates * layer.hidden;
  const DDim state{directions, layer.batch, layer.hidden};
  check(&recurrence, {directions, width, layer.hidden}, "as [directions, gates * hidden, hidden]");
  check(&weight, {directions, width, layer.inputs}, "as [directions, gates * hidden, inputs]");
  check(bias, {directions, 2 * width}, "as [directions, 2 * gates * hidden]");
  check(initial_h, state, "as [directions, batch, hidden]");
  check(initial_c, state, "as [directions, batch, hidden]");
  check(peepholes, {directions, 3 * layer.hidden}, "as [directions, 3 * hidden]");
  if (sequence_length) {
    CheckIndices("sequence_length", *sequence_length);
    ctx.CheckShape(*sequence_length, {layer.batch}, "with one length for each sequence");
  }
  *out = {x.dtype(), {layer.steps, layer.batch, directions * layer.hidden}};
  *last_h = {x.dtype(), state};
  *last_c = {x.dtype(), is_lstm ? state : DDim{0}};
}

}  // namespace phi
