#include "simd/loops/product.h"

namespace phi::simd {
namespace {

Range PanelsOf(int64_t gates, Range units) {
  const int64_t vectors = (units.end + kLanes - 1) / kLanes * gates;
  return {units.begin * gates / kPanelWidth, (vectors + kPanelVectors - 1) / kPanelVectors};
}

void PackRecurrence(const float* weights, int64_t gates, int64_t hidden, float* packed) {
  const int64_t vectors = PanelsOf(gates, {0, hidden}).end * kPanelVectors;
  for (int64_t vector = 0; vector < vectors; ++vector) {
    const int64_t unit = vector / gates * kLanes, count = Min(kLanes, hidden - unit);
    const float* from = weights + (vector % gates * hidden + Min(unit, hidden)) * hidden;
    float* to =
        packed + vector / kPanelVectors * hidden * kPanelWidth + vector % kPanelVectors * kLanes;
    for (int64_t k = 0; k < hidden; ++k) {
      Store(to + k * kPanelWidth, count > 0 ? GatherSome(from + k, hidden, count) : Vector{});
    }
  }
}

template <int kHeight, int kPanels>
void MultiplyBlock(const RecurrentProduct& product, int64_t row, int64_t panel) {
  constexpr int kWidth = kPanels * kPanelVectors;
  const int64_t depth = product.depth, panel_size = depth * kPanelWidth;
  const float* weights = product.packed + panel * panel_size;
  const float* states[kHeight];
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
    states[i] = product.states + (row + i) * product.state_step;
  }
  Vector sums[kHeight][kWidth] = {};
#pragma GCC unroll 2
  for (int64_t k = 0; k < depth; ++k, weights += kPanelWidth) {
    Vector loaded[kWidth];
    PHI_UNROLL for (int j = 0; j < kWidth; ++j) {
      const float* from = weights + j / kPanelVectors * panel_size + j % kPanelVectors * kLanes;
      loaded[j] = kHeight > 1 ? LoadOnce(from) : Load(from);
    }
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      const Vector value = Splat(states[i][k]);
      PHI_UNROLL for (int j = 0; j < kWidth; ++j) sums[i][j] += value * loaded[j];
    }
  }
  const int64_t sum_step = product.sum_step;
  float* to = product.sums + row * sum_step + panel * kPanelWidth;
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
    PHI_UNROLL for (int j = 0; j < kWidth; ++j) Store(to + i * sum_step + j * kLanes, sums[i][j]);
  }
}

// It takes eight sums in flight to keep the multipliers busy, so one or two rows get several panels
// at a time.
void Multiply(const RecurrentProduct& product, int64_t rows, Range panels, bool descending) {
  constexpr int kForOneRow = 8 / kPanelVectors, kForTwoRows = 4 / kPanelVectors;
  static constexpr decltype(&MultiplyBlock<1, 1>) kByHeight[kRows] = {
      MultiplyBlock<1, 1>, MultiplyBlock<2, 1>, MultiplyBlock<3, 1>,
      MultiplyBlock<4, 1>, MultiplyBlock<5, 1>, MultiplyBlock<6, 1>};
  const int64_t together = rows == 1 ? kForOneRow : rows == 2 ? kForTwoRows : 1;
  const int64_t blocks = (panels.end - panels.begin + together - 1) / together;
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = panels.begin + (descending ? blocks - 1 - block : block) * together;
    if (rows <= 2 && first + together <= panels.end) {
      (rows == 1 ? MultiplyBlock<1, kForOneRow> : MultiplyBlock<2, kForTwoRows>)(product, 0, first);
      continue;
    }
    for (int64_t panel = first; panel < Min(first + together, panels.end); ++panel) {
      for (int64_t row = 0, groups = (rows + kRows - 1) / kRows; groups > 0; --groups) {
        const int height = GroupHeight(rows - row, groups);
        kByHeight[height - 1](product, row, panel);
        row += height;
      }
    }
  }
}

PHI_INLINE Vector Apply(const GateFunction& f, Vector x) {
  if (f.kind == GateFunction::kSigmoid) return Sigmoid(x);
  if (f.kind == GateFunction::kTanh) return Tanh(x);
  if (f.kind == GateFunction::kRelu) return Larger(Vector{}, x);
  return Clamp(f.alpha * x + f.beta, Vector{}, Splat(1));
}

// One vector of units of a row. `count` lanes of it are units of the layer.
struct Units {
  // From an array of [gates, hidden].
  PHI_INLINE Vector Of(const float* array, int gate) const {
    const float* from = array + gate * cell.hidden + first;
    return count == kLanes ? Load(from) : LoadSome(from, count);
  }
  PHI_INLINE float* SumAt(int gates, int gate) const {
    return row.sums + first * gates + gate * kLanes;
  }
  PHI_INLINE Vector Sum(int gates, int gate) const {
    return Of(row.projected, gate) + Load(SumAt(gates, gate));
  }
  PHI_INLINE Vector Activate(int function, Vector x) const {
    return Apply(cell.functions[function], Clamp(x, Splat(-cell.clip), Splat(cell.clip)));
  }
  PHI_INLINE void Emit(Vector h) const {
    Store(row.next_h + first, h);
    count == kLanes ? Store(row.out + first, h) : StoreSome(row.out + first, h, count);
  }
  PHI_INLINE void EmitBlend(Vector update, Vector content) const {
    Emit((1 - update) * content + update * Load(row.h + first));
  }

  const RecurrentCell& cell;
  const RecurrentRow& row;
  int64_t first, count;
};

// An activation is a long chain of dependent instructions. The processor overlaps the chains of
// neighbouring vectors only if a loop's body is short, so a cell is cut into stages, each a loop.
template <void (*... kStages)(const Units&)>
void InStages(const RecurrentCell& given_cell, const RecurrentRow& given_row, Range units) {
  // Copies, which no store can be taken to change.
  const RecurrentCell cell = given_cell;
  const RecurrentRow row = given_row;
  const auto run = [&](auto stage) __attribute__((always_inline)) {
    int64_t first = units.begin;
    for (; first + kLanes <= units.end; first += kLanes) stage(Units{cell, row, first, kLanes});
    if (first < units.end) stage(Units{cell, row, first, units.end - first});
  };
  (run([](const Units& u) __attribute__((always_inline)) { kStages(u); }), ...);
}

PHI_INLINE void PlainState(const Units& u) { u.Emit(u.Activate(0, u.Sum(1, 0))); }

// These two leave the gate in place of its sum.
template <int kGate>
PHI_INLINE void OpenGruGate(const Units& u) {
  Store(u.SumAt(3, kGate), u.Activate(0, u.Sum(3, kGate)));
}

template <int kGate>
PHI_INLINE void OpenLstmGate(const Units& u) {
  Vector sum = u.Sum(4, kGate);
  if (u.cell.peepholes) sum += u.Of(u.cell.peepholes, kGate) * Load(u.row.memory + u.first);
  Store(u.SumAt(4, kGate), u.Activate(0, sum));
}

PHI_INLINE void LstmMemory(const Units& u) {
  const Vector enter = Load(u.SumAt(4, 0));
  const Vector forget = u.cell.input_forget ? 1 - enter : Load(u.SumAt(4, 2));
  float* memory = u.row.memory + u.first;
  Store(memory, forget * Load(memory) + enter * u.Activate(1, u.Sum(4, 3)));
}

PHI_INLINE void LstmState(const Units& u) {
  u.Emit(Load(u.SumAt(4, 1)) * Apply(u.cell.functions[2], Load(u.row.memory + u.first)));
}

PHI_INLINE void GruState(const Units& u) {
  Vector recalled = Load(u.SumAt(3, 2));
  if (u.cell.reset_bias) recalled += u.Of(u.cell.reset_bias, 0);
  const Vector content = u.Of(u.row.projected, 2) + Load(u.SumAt(3, 1)) * recalled;
  u.EmitBlend(Load(u.SumAt(3, 0)), u.Activate(1, content));
}

PHI_INLINE void GruUpdateGate(const Units& u) {
  Store(u.row.next_h + u.first, u.Activate(0, u.Sum(2, 0)));
}

PHI_INLINE void GruResetState(const Units& u) {
  Store(u.row.memory + u.first, u.Activate(0, u.Sum(2, 1)) * Load(u.row.h + u.first));
}

PHI_INLINE void GruStateAfterReset(const Units& u) {
  const Vector content = u.Of(u.row.projected, 2) + Load(u.SumAt(1, 0));
  u.EmitBlend(Load(u.row.next_h + u.first), u.Activate(1, content));
}

}  // namespace

const RecurrentLoops PHI_SIMD_ISA::kRecurrentLoops = {
    kPanelWidth,
    PanelsOf,
    PackRecurrence,
    Multiply,
    InStages<PlainState>,
    InStages<OpenLstmGate<0>, OpenLstmGate<2>, LstmMemory, OpenLstmGate<1>, LstmState>,
    InStages<OpenGruGate<0>, OpenGruGate<1>, GruState>,
    InStages<GruUpdateGate, GruResetState>,
    InStages<GruStateAfterReset>};

}  // namespace phi::simd
