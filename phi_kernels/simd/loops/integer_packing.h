// Packs int8 weights as [panel, run, four bytes of the run, channel, those four].
//
// Without VNNI, the fast instruction sums two products in 16 bits, and saturates. As inputs reach
// 255, that is safe if the two weights' positive parts sum to at most 128, and so do their negative
// parts. Weights of trained networks seldom break that bound, so the excess is taken out, and kept
// as a short list of "rests" that the product adds afterwards. Where even four weights seldom break
// it, two such sums are added in 16 bits, which saves a quarter of the multiplications.
#pragma once

#include "simd/loops/integer_finishing.h"

namespace phi::simd {
namespace {

constexpr int RunUnit(Dot dot) { return dot == Dot::kPairs ? 8 : 4; }

// Where a panel is, and how large.
template <Dot kDot>
struct PanelShape {
  PanelShape(int64_t runs, int64_t run_size, int64_t channels, int64_t panel)
      : quads_per_run((run_size + RunUnit(kDot) - 1) / RunUnit(kDot) * (RunUnit(kDot) / 4)),
        quads(runs * quads_per_run),
        count(Min(kTileWidth, channels - panel * kTileWidth)),
        vectors((count + kLanes - 1) / kLanes),
        offset(panel * quads * 4 * kTileWidth) {}

  int64_t quads_per_run, quads, count, vectors, offset;
};

// What is left of the bound on the weights that meet in 16 bits.
class Room {
 public:
  // Leaves in `weights` what fits, and returns the excess.
  PHI_INLINE Integers Take(Integers& weights) {
    const Shorts even = EvenWeights(weights), odd = OddWeights(weights);
    const Shorts kept_even = Take(even), kept_odd = Take(odd);
    weights = JoinWeights(kept_even, kept_odd);
    return JoinWeights(even - kept_even, odd - kept_odd);
  }

 private:
  PHI_INLINE Shorts Take(Shorts weights) {
    const Shorts raised = weights < below_ ? below_ : weights;
    const Shorts kept = raised > above_ ? above_ : raised;
    above_ -= kept > 0 ? kept : Shorts{};
    below_ -= kept < 0 ? kept : Shorts{};
    return kept;
  }

  Shorts above_ = Shorts{} + 128, below_ = Shorts{} - 128;
};

PHI_INLINE bool HasAny(Integers x) {
  return LanesWithout(x, SplatInteger(-1)) != (1u << kLanes) - 1;
}

// Calls `put(quad, weights)` for each rest of one vector of channels; with `takes`, removes them.
template <typename Put>
void ForEachRest(int8_t* weights, const PanelShape<Dot::kPairs>& shape, int64_t vector,
                 bool joins_pairs, bool takes, Put put) {
  Room room;
  for (int64_t quad = 0; quad < shape.quads; ++quad) {
    if (!joins_pairs || quad % 2 == 0) room = {};
    int8_t* const at = weights + (quad * shape.vectors + vector) * kVectorBytes;
    Integers kept = LoadAs<Integers>(at), excess = room.Take(kept);
    if (takes) StoreAs(at, kept);
    while (HasAny(excess)) {
      kept = excess;
      excess = Room().Take(kept);
      put(quad, kept);
    }
  }
}

[[maybe_unused]] void CountRests(int8_t* weights, const PanelShape<Dot::kPairs>& shape,
                                 Panel& panel) {
  const auto counted = [&](bool joins_pairs) {
    Panel found{joins_pairs, {}};
    for (int64_t j = 0; j < kTileVectors; ++j) {
      int64_t& end = found.rests[j + 1] = found.rests[j];
      if (j < shape.vectors) {
        ForEachRest(weights, shape, j, joins_pairs, false, [&](int64_t, Integers) { ++end; });
      }
    }
    return found;
  };
  // Joining saves half an instruction of three for each vector, and a rest costs about five.
  const int64_t affordable = shape.quads * shape.vectors / 10;
  panel = counted(true);
  if (panel.rests[kTileVectors] <= affordable) return;
  const Panel apart = counted(false);
  if (panel.rests[kTileVectors] > apart.rests[kTileVectors] + affordable) panel = apart;
}

// Four weights of each of `count` channels, of which the first `used` are real.
PHI_INLINE void PackQuad(const WeightView& view, const uint8_t* first, const int64_t* offsets,
                         int64_t used, int64_t count, int8_t* __restrict to) {
  const uint32_t mask = used >= 4 ? ~0u : (1u << 8 * used) - 1;
  const uint32_t flip = view.is_signed ? 0 : 0x80808080;
  const uint8_t* from[4];
  for (int k = 0; k < 4; ++k) from[k] = first + offsets[k < used ? k : 0];
  const auto gather = [&](int64_t stride) __attribute__((always_inline)) {
    for (int64_t c = 0, at = 0; c < count; ++c, at += stride) {
      const uint32_t quad = from[0][at] | uint32_t{from[1][at]} << 8 | uint32_t{from[2][at]} << 16 |
                            uint32_t{from[3][at]} << 24;
      StoreAs(to + 4 * c, (quad ^ flip) & mask);
    }
  };
  // With a constant, the compiler shuffles whole vectors.
  view.channel_stride == 1 ? gather(1) : gather(view.channel_stride);
}

template <Dot kDot>
void PackPanel(const WeightView& view, int64_t panel, const PackedPanels& packed) {
  const PanelShape<kDot> shape(view.runs, view.run_size, view.channels, panel);
  const uint8_t* const first = view.data + panel * kTileWidth * view.channel_stride;
  const int64_t quad_bytes = shape.vectors * kVectorBytes;
  int8_t *const weights = packed.weights + shape.offset, *to = weights;
  Integers sums[kTileVectors] = {};
  for (int64_t run = 0; run < view.runs; ++run) {
    for (int64_t k = 0; k < 4 * shape.quads_per_run; k += 4, to += quad_bytes) {
      const int64_t used = view.run_size - k;
      if (used <= 0 || shape.count % kLanes) __builtin_memset(to, 0, quad_bytes);
      if (used <= 0) continue;
      PackQuad(view, first, view.offsets + run * view.run_size + k, used, shape.count, to);
      for (int64_t j = 0; j < shape.vectors; ++j) {
        const Integers quads = LoadAs<Integers>(to + j * kVectorBytes);
        AddPairs(sums[j], EvenWeights(quads) + OddWeights(quads));
      }
    }
  }
  __builtin_memcpy(packed.channel_sums + panel * kTileWidth, sums, shape.count * sizeof(int32_t));
  packed.panels[panel] = {};
  if constexpr (kDot == Dot::kPairs) CountRests(weights, shape, packed.panels[panel]);
  for (int j = kTileVectors; j < 4; ++j) {
    packed.panels[panel].rests[j + 1] = packed.panels[panel].rests[j];
  }
}

void SetRestsApart(const WeightView& view, int64_t panel, const PackedPanels& packed) {
  const PanelShape<Dot::kPairs> shape(view.runs, view.run_size, view.channels, panel);
  const Panel& header = packed.panels[panel];
  for (int64_t j = 0; j < shape.vectors; ++j) {
    int64_t next = header.rests[j];
    if (next == header.rests[j + 1]) continue;
    ForEachRest(packed.weights + shape.offset, shape, j, header.joins_pairs, true,
                [&](int64_t quad, Integers weights) {
                  packed.rests[next] = {static_cast<int32_t>(quad / shape.quads_per_run),
                                        static_cast<int32_t>(quad % shape.quads_per_run * 4)};
                  StoreAs(packed.rest_weights + next++ * kVectorBytes, weights);
                });
  }
}

}  // namespace
}  // namespace phi::simd
