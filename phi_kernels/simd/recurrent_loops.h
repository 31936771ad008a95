// The inner loops of a recurrent layer, on raw memory.
//
// A row of states is filled up to whole panels. The sums of G gates are interleaved by vectors: one
// vector of units for each gate, then the next units. So any range of units that begins at a panel
// has its own packed weights and its own sums, and a thread can take it.
#pragma once

#include "simd/range.h"

namespace phi::simd {

struct GateFunction {
  enum Kind { kSigmoid, kTanh, kRelu, kHardSigmoid };

  Kind kind;
  float alpha, beta;
};

// What one direction of a layer does at every step.
struct RecurrentCell {
  int64_t hidden;
  GateFunction functions[3];
  float clip;
  bool input_forget;
  const float* peepholes;   // [3, hidden], or null.
  const float* reset_bias;  // What a GRU adds before its reset gate applies, or null.
};

// One sequence at one step.
struct RecurrentRow {
  const float* projected;  // [gates, hidden]: the input's share of each gate, with the biases.
  float* sums;             // The state's share, interleaved.
  const float* h;
  float* next_h;
  float* memory;  // An LSTM's cell state; a GRU's state after the reset gate.
  float* out;
};

// sums[row] = states[row] times the packed weights, for some panels.
struct RecurrentProduct {
  const float* states;
  int64_t state_step;
  const float* packed;
  int64_t depth;
  float* sums;
  int64_t sum_step;
};

struct RecurrentLoops {
  using Gates = void (*)(const RecurrentCell& cell, const RecurrentRow& row, Range units);

  int64_t panel_width;
  // The panels that hold `gates` gates for a range of units.
  Range (*panels)(int64_t gates, Range units);
  // From [gates, hidden, hidden] to [panels, hidden, panel_width].
  void (*pack)(const float* weights, int64_t gates, int64_t hidden, float* packed);
  void (*multiply)(const RecurrentProduct& product, int64_t rows, Range panels, bool descending);
  Gates rnn, lstm, gru;
  // A GRU that resets before its product takes two turns. The first has the sums of two gates, and
  // leaves the update gate in `next_h`. The second has the sums of the third.
  Gates gru_reset, gru_update;
};

}  // namespace phi::simd
