// The inputs of all steps and directions go through one matrix product. What is left for each step
// is the product of the states with the recurrent weights, which are packed once, and the gates.
#include <numeric>

#include "impl/host/simd.h"
#include "impl/kernels/matmul_kernels.h"
#include "impl/kernels/recurrent_kernels.h"
#include "onednn/backend.h"
#include "onednn/packing.h"
#include "onednn/tuned/jobs.h"
#include "simd/recurrent_loops.h"

namespace phi {
namespace {

using simd::CeilDiv;
using simd::Range;
using simd::RecurrentLoops;

// From this many multiplications on, one step is worth a meeting of the threads.
constexpr int64_t kWorthSharingAStep = 1 << 17;

simd::GateFunction FunctionOf(const GateActivation& f) {
  const auto as = [&](simd::GateFunction::Kind kind) {
    return simd::GateFunction{kind, static_cast<float>(f.alpha), static_cast<float>(f.beta)};
  };
  if (f.kind == GateActivation::kSigmoid) return as(simd::GateFunction::kSigmoid);
  if (f.kind == GateActivation::kTanh) return as(simd::GateFunction::kTanh);
  if (f.kind == GateActivation::kRelu) return as(simd::GateFunction::kRelu);
  if (f.kind == GateActivation::kHardSigmoid) return as(simd::GateFunction::kHardSigmoid);
  Throw(ErrorCode::kUnsupported, "its activations are sigmoid, tanh, relu and hard_sigmoid");
}

// [steps * batch, directions * gates * hidden], with every bias that can be added so early.
DenseTensor Project(const OneDNNContext& dev_ctx, const RecurrentCall& call) {
  const RecurrentLayer& layer = call.layer;
  const int64_t width = layer.gates * layer.hidden, columns = layer.directions * width;
  Epilogue epilogue;
  DenseTensor bias;
  if (call.bias) {
    epilogue.bias = &(bias = dev_ctx.Empty({DataType::FLOAT32, {columns}}));
    const int64_t both = call.linear_before_reset ? 2 * layer.hidden : width;
    for (int64_t direction = 0; direction < layer.directions; ++direction) {
      const float* from = call.bias->data<float>() + direction * 2 * width;
      float* to = bias.data<float>() + direction * width;
      for (int64_t i = 0; i < both; ++i) to[i] = from[i] + from[width + i];
      std::copy(from + both, from + width, to + both);
    }
  }
  const DenseTensor rows = call.x.Reshaped({layer.steps * layer.batch, layer.inputs});
  const DenseTensor weight = SwapLastAxes(call.weight.Reshaped({columns, layer.inputs}));
  return RowMajor(dev_ctx, FusedMatMul(dev_ctx, rows, weight, epilogue));
}

// A product with some of the gates' weights, and what is then done with its sums.
struct Turn {
  int64_t first_gate, gates;
  RecurrentLoops::Gates finish;
  DenseTensor packed;  // [directions, panels * hidden * panel_width]
};

std::vector<Turn> TurnsOf(const OneDNNContext& dev_ctx, const RecurrentLoops& loops,
                          const RecurrentCall& call) {
  const RecurrentLayer& layer = call.layer;
  std::vector<Turn> turns;
  const auto add = [&](int64_t first_gate, int64_t gates, RecurrentLoops::Gates finish) {
    const int64_t hidden = layer.hidden;
    const auto pack = [&] {
      const int64_t size = loops.panels(gates, {0, hidden}).end * hidden * loops.panel_width;
      DenseTensor packed = dev_ctx.Empty({DataType::FLOAT32, {layer.directions, size}});
      for (int64_t direction = 0; direction < layer.directions; ++direction) {
        const int64_t offset = (direction * layer.gates + first_gate) * hidden * hidden;
        loops.pack(call.recurrence.data<float>() + offset, gates, hidden,
                   packed.data<float>() + direction * size);
      }
      return packed;
    };
    const StateKey key(call.recurrence.dims(), first_gate, gates);
    turns.push_back(
        {first_gate, gates, finish, onednn::KeptOrPacked(dev_ctx, call.recurrence, key, pack)});
  };
  if (layer.cell == RecurrentLayer::kRnn) {
    add(0, 1, loops.rnn);
  } else if (layer.cell == RecurrentLayer::kLstm) {
    add(0, 4, loops.lstm);
  } else if (call.linear_before_reset) {
    add(0, 3, loops.gru);
  } else {
    add(0, 2, loops.gru_reset);
    add(2, 1, loops.gru_update);
  }
  return turns;
}

// The running states of a layer. Each sequence counts its own steps, so a backward one starts at
// its own end, and the sequences are kept longest first: those still running are the first rows.
class Recurrence {
 public:
  Recurrence(const OneDNNContext& dev_ctx, const RecurrentCall& call, DenseTensor* out)
      : loops_(*simd::BestLoops().recurrent),
        call_(call),
        layer_(call.layer),
        padded_(CeilDiv(layer_.hidden, loops_.panel_width) * loops_.panel_width),
        order_(layer_.batch),
        out_(out->data<float>()) {
    const int64_t hidden = layer_.hidden;
    for (int64_t direction = 0; direction < layer_.directions; ++direction) {
      const GateActivation* f = layer_.activations[direction];
      const bool has_reset_bias = call.bias && call.linear_before_reset;
      cells_[direction] = {
          hidden,
          {FunctionOf(f[0]), FunctionOf(f[1]), FunctionOf(f[2])},
          static_cast<float>(layer_.clip),
          call.input_forget,
          call.peepholes ? call.peepholes->data<float>() + direction * 3 * hidden : nullptr,
          has_reset_bias ? call.bias->data<float>() + (direction * 6 + 5) * hidden : nullptr};
    }
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(), [&](int64_t i) { return call.lengths[i]; });
    projected_ = Project(dev_ctx, call);
    turns_ = TurnsOf(dev_ctx, loops_, call);
    rows_ = dev_ctx.Empty({DataType::FLOAT32, {layer_.directions * layer_.batch, RowSize()}});
    ForEachRow([&](float* row, int64_t offset, int64_t) {
      std::fill_n(row, kSums * padded_, 0.f);
      if (call.initial_h) std::copy_n(call.initial_h->data<float>() + offset, hidden, row);
      if (call.initial_c) {
        std::copy_n(call.initial_c->data<float>() + offset, hidden, row + kMemory * padded_);
      }
    });
  }

  void Run() {
    const int64_t threads = NumThreads(), batch = layer_.batch, directions = layer_.directions;
    const int64_t cost = batch * layer_.gates * layer_.hidden * layer_.hidden;
    // Sequences need no meeting between steps. But each thread reads all the weights, so they are
    // shared out only if that leaves a thread a full block of rows, or the step is small.
    const int64_t wanted = CeilDiv(threads, directions);
    const int64_t most_parts = std::min(CeilDiv(layer_.hidden, loops_.panel_width),
                                        std::max<int64_t>(1, 2 * cost / kWorthSharingAStep));
    if (wanted > 1 && most_parts > 1 && batch < wanted * simd::kRows) {
      return RunSharingSteps(std::min(wanted, most_parts), cost);
    }
    const int64_t parts = std::min(wanted, batch);
    simd::ForEachJob(directions * parts, directions * layer_.steps * cost,
                     [&](int64_t job, int64_t) {
                       const Range rows = simd::Part(batch, 1, parts, job % parts);
                       for (int64_t step = 0; step < LengthOf(rows.begin); ++step) {
                         for (const Turn& turn : turns_)
                           Take(turn, job / parts, step, rows, {0, layer_.hidden});
                       }
                     });
  }

  // Writes the last states, and the zeros beyond each sequence's end.
  void Finish(DenseTensor* last_h, DenseTensor* last_c) {
    const int64_t hidden = layer_.hidden, width = layer_.directions * hidden;
    ForEachRow([&](const float* row, int64_t offset, int64_t length) {
      std::copy_n(row + length % 2 * padded_, hidden, last_h->data<float>() + offset);
      if (layer_.cell != RecurrentLayer::kLstm) return;
      std::copy_n(row + kMemory * padded_, hidden, last_c->data<float>() + offset);
    });
    for (int64_t sequence = 0; sequence < layer_.batch; ++sequence) {
      for (int64_t time = call_.lengths[sequence]; time < layer_.steps; ++time) {
        std::fill_n(out_ + (time * layer_.batch + sequence) * width, width, 0.f);
      }
    }
  }

 private:
  // A row holds the states of even and of odd steps, the memory, and the sums of each gate.
  static constexpr int64_t kMemory = 2, kSums = 3;

  // The extra cache line keeps rows out of each other's cache sets.
  int64_t RowSize() const { return (kSums + layer_.gates) * padded_ + 16; }
  int64_t LengthOf(int64_t row) const { return call_.lengths[order_[row]]; }
  float* RowAt(int64_t direction, int64_t row) {
    return rows_.data<float>() + (direction * layer_.batch + row) * RowSize();
  }

  // With the row's offset in a tensor of states, and its number of steps.
  template <typename Visit>
  void ForEachRow(Visit visit) {
    for (int64_t direction = 0; direction < layer_.directions; ++direction) {
      for (int64_t row = 0; row < layer_.batch; ++row) {
        const int64_t offset = (direction * layer_.batch + order_[row]) * layer_.hidden;
        visit(RowAt(direction, row), offset, LengthOf(row));
      }
    }
  }

  // Each thread has the same units at every step, and so their weights in its cache.
  void RunSharingSteps(int64_t parts, int64_t cost) {
    for (int64_t step = 0; step < LengthOf(0); ++step) {
      for (const Turn& turn : turns_) {
        const auto take = [&](int64_t begin, int64_t end) {
          for (int64_t job = begin; job < end; ++job) {
            const Range units = simd::Part(layer_.hidden, loops_.panel_width, parts, job % parts);
            Take(turn, job / parts, step, {0, layer_.batch}, units);
          }
        };
        ParallelFor(layer_.directions * parts, cost / parts, std::cref(take));
      }
    }
  }

  void Take(const Turn& turn, int64_t direction, int64_t step, Range rows, Range units) {
    while (LengthOf(rows.end - 1) <= step) --rows.end;
    const int64_t hidden = layer_.hidden, now = step % 2 * padded_, next = padded_ - now;
    const int64_t factor = turn.first_gate == 0 ? now : kMemory * padded_;
    float* first = RowAt(direction, rows.begin);
    const float* packed = turn.packed.data<float>() + direction * turn.packed.dims()[1];
    // Weights that overflow the cache are read back and forth, so that a step begins with those
    // that the last one left there.
    loops_.multiply({first + factor, RowSize(), packed, hidden, first + kSums * padded_, RowSize()},
                    rows.end - rows.begin, loops_.panels(turn.gates, units), step % 2);
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      const int64_t time = layer_.IsBackward(direction) ? LengthOf(i) - 1 - step : step;
      const int64_t place = (time * layer_.batch + order_[i]) * layer_.directions + direction;
      float* row = RowAt(direction, i);
      turn.finish(cells_[direction],
                  {projected_.data<float>() + place * layer_.gates * hidden, row + kSums * padded_,
                   row + now, row + next, row + kMemory * padded_, out_ + place * hidden},
                  units);
    }
  }

  const RecurrentLoops& loops_;
  const RecurrentCall& call_;
  const RecurrentLayer& layer_;
  const int64_t padded_;
  std::vector<int64_t> order_;
  float* const out_;
  simd::RecurrentCell cells_[2];
  std::vector<Turn> turns_;
  DenseTensor projected_, rows_;
};

}  // namespace

template <>
void RunRecurrentLayer(const OneDNNContext& dev_ctx, const RecurrentCall& call, DenseTensor* out,
                       DenseTensor* last_h, DenseTensor* last_c) {
  if (BestIsa() == Isa::kBaseline) Throw(ErrorCode::kUnsupported, simd::kNeedsAvx2);
  if (call.x.numel() == 0) Throw(ErrorCode::kUnsupported, "x is empty");
  Recurrence recurrence(dev_ctx, call, out);
  recurrence.Run();
  recurrence.Finish(last_h, last_c);
}

}  // namespace phi

PD_REGISTER_KERNEL(rnn_layer, OneDNN, ALL_LAYOUT, phi::RnnLayerKernel, float) {}
