#include <cmath>
#include <numeric>

#include "impl/kernels/recurrent_kernels.h"
#include "wide.h"

namespace phi {
namespace {

double Activate(const GateActivation& f, double x) {
  switch (f.kind) {
    case GateActivation::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case GateActivation::kTanh:
      return std::tanh(x);
    case GateActivation::kRelu:
      return x < 0 ? 0 : x;
    case GateActivation::kHardSigmoid:
      return std::clamp(f.alpha * x + f.beta, 0.0, 1.0);
    case GateActivation::kAffine:
      return f.alpha * x + f.beta;
    case GateActivation::kLeakyRelu:
      return x < 0 ? f.alpha * x : x;
    case GateActivation::kThresholdedRelu:
      return x < f.alpha ? 0 : x;
    case GateActivation::kScaledTanh:
      return f.alpha * std::tanh(f.beta * x);
    case GateActivation::kElu:
      return x < 0 ? f.alpha * std::expm1(x) : x;
    case GateActivation::kSoftsign:
      return x / (1 + std::abs(x));
    case GateActivation::kSoftplus:
      break;
  }
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

// One direction of a layer, with its own part of each parameter.
struct Cell {
  // Moves the states of one sequence on by the input x.
  void Step(const double* x, double* h, double* c) const {
    const RecurrentLayer& layer = call.layer;
    const int64_t hidden = layer.hidden;
    const auto from_input = [&](int gate, int64_t unit) {
      const int64_t row = gate * hidden + unit;
      return std::inner_product(x, x + layer.inputs, weight + row * layer.inputs, bias[row]);
    };
    const auto from_state = [&](const std::vector<double>& state, int gate, int64_t unit) {
      const int64_t row = gate * hidden + unit;
      return std::inner_product(state.begin(), state.end(), recurrence + row * hidden,
                                bias[layer.gates * hidden + row]);
    };
    const std::vector<double> before(h, h + hidden);
    const auto sum = [&](int gate, int64_t unit) {
      return from_input(gate, unit) + from_state(before, gate, unit);
    };
    const auto activate = [&](int which, double value) {
      return Activate(activations[which], std::clamp(value, -layer.clip, layer.clip));
    };

    if (layer.cell == RecurrentLayer::kRnn) {
      for (int64_t u = 0; u < hidden; ++u) h[u] = activate(0, sum(0, u));
    } else if (layer.cell == RecurrentLayer::kGru) {
      std::vector<double> reset(hidden), kept(hidden);
      for (int64_t u = 0; u < hidden; ++u) {
        reset[u] = activate(0, sum(1, u));
        kept[u] = reset[u] * before[u];
      }
      for (int64_t u = 0; u < hidden; ++u) {
        const double recalled =
            call.linear_before_reset ? reset[u] * from_state(before, 2, u) : from_state(kept, 2, u);
        const double update = activate(0, sum(0, u));
        h[u] = (1 - update) * activate(1, from_input(2, u) + recalled) + update * before[u];
      }
    } else {
      for (int64_t u = 0; u < hidden; ++u) {
        const auto gate = [&](int which) {
          return activate(0,
                          sum(which, u) + (peepholes ? peepholes[which * hidden + u] * c[u] : 0));
        };
        const double enter = gate(0), forget = call.input_forget ? 1 - enter : gate(2);
        c[u] = forget * c[u] + enter * activate(1, sum(3, u));
        h[u] = gate(1) * Activate(activations[2], c[u]);
      }
    }
  }

  const RecurrentCall& call;
  const GateActivation* activations;
  const double *weight, *recurrence, *bias, *peepholes;
};

}  // namespace

template <>
void RunRecurrentLayer(const CPUContext& dev_ctx, const RecurrentCall& call, DenseTensor* out,
                       DenseTensor* last_h, DenseTensor* last_c) {
  const RecurrentLayer& layer = call.layer;
  const int64_t hidden = layer.hidden, width = layer.gates * hidden;
  const auto copy_or_zeros = [&](const DenseTensor* given, const DDim& dims) {
    return given ? Copy(dev_ctx, *given, DataType::FLOAT64, DDim::Axes(dims.size()))
                 : WideZeros(dev_ctx, dims);
  };
  const DenseTensor x = Widen(dev_ctx, call.x), weight = Widen(dev_ctx, call.weight);
  const DenseTensor recurrence = Widen(dev_ctx, call.recurrence);
  const DenseTensor bias = copy_or_zeros(call.bias, {layer.directions, 2 * width});
  const DenseTensor peepholes = copy_or_zeros(call.peepholes, {layer.directions, 3 * hidden});
  DenseTensor h = copy_or_zeros(call.initial_h, last_h->dims());
  DenseTensor c = copy_or_zeros(call.initial_c, last_h->dims());
  DenseTensor outputs = WideZeros(dev_ctx, out->dims());

  const auto run = [&](int64_t direction, int64_t sequence) {
    const auto own = [&](const DenseTensor& all) {
      return all.data<double>() + direction * (all.numel() / layer.directions);
    };
    const Cell cell{call,        layer.activations[direction],
                    own(weight), own(recurrence),
                    own(bias),   call.peepholes ? own(peepholes) : nullptr};
    const int64_t length = call.lengths[sequence];
    const int64_t state = (direction * layer.batch + sequence) * hidden;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t time = layer.IsBackward(direction) ? length - 1 - step : step;
      const int64_t row = time * layer.batch + sequence;
      cell.Step(x.data<double>() + row * layer.inputs, h.data<double>() + state,
                c.data<double>() + state);
      std::copy_n(h.data<double>() + state, hidden,
                  outputs.data<double>() + (row * layer.directions + direction) * hidden);
    }
  };
  ParallelFor(layer.directions * layer.batch, layer.steps * width * hidden,
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i) run(i / layer.batch, i % layer.batch);
              });
  *out = Narrow(dev_ctx, outputs, out->dtype());
  *last_h = Narrow(dev_ctx, h, out->dtype());
  if (layer.cell == RecurrentLayer::kLstm) *last_c = Narrow(dev_ctx, c, out->dtype());
}

}  // namespace phi

PD_REGISTER_KERNEL(rnn_layer, CPU, ALL_LAYOUT, phi::RnnLayerKernel, float, double) {}
