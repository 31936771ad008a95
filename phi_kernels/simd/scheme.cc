#include "simd/scheme.h"

#include <algorithm>
#include <map>
#include <set>

namespace phi::simd {
namespace {

int64_t FloorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0); }

// Along one axis: (the first source less the second) times (the sum of the taps), to each target.
struct AxisProduct {
  std::vector<int64_t> sources, taps, targets;
};

struct AxisScheme {
  Scheme::Axis axis;
  std::vector<AxisProduct> products;

  double Cost() const { return static_cast<double>(axis.tiles) * products.size(); }
};

// A tile of the input's gradient is a stride long, and each tap adds to one of its pixels. So
// nothing is multiplied by the zeros that a transposed convolution would insert.
AxisScheme Plain(Unknown unknown, const ConvGeometry& g, int axis) {
  const int64_t stride = g.strides[axis];
  const bool is_backward = unknown == Unknown::kInputGrad;
  AxisScheme plain{is_backward ? Scheme::Axis{(g.input[axis + 2] - 1) / stride + 1, 1, stride}
                               : Scheme::Axis{g.output[axis + 2], stride, 1},
                   {}};
  for (int64_t tap = 0; tap < g.filter[axis + 2]; ++tap) {
    const int64_t offset = tap * g.dilations[axis] - g.pad_before[axis];
    const int64_t tile = FloorDiv(offset, stride);
    plain.products.push_back(is_backward ? AxisProduct{{-tile}, {tap}, {offset - tile * stride}}
                                         : AxisProduct{{offset}, {tap}, {0}});
  }
  return plain;
}

// With tiles twice as long, unless that saves nothing.
AxisScheme Paired(const AxisScheme& plain) {
  const auto [tiles, source_step, target_step] = plain.axis;
  AxisScheme paired{{(tiles + 1) / 2, 2 * source_step, 2 * target_step}, {}};
  std::vector<AxisProduct> rest = plain.products;
  std::ranges::sort(rest, {}, [](const AxisProduct& product) { return product.sources[0]; });
  while (!rest.empty()) {
    const int64_t d0 = rest[0].sources[0], d1 = d0 + source_step, d2 = d1 + source_step;
    const int64_t a = rest[0].taps[0], y0 = rest[0].targets[0], y1 = y0 + target_step;
    const auto partner = std::ranges::find_if(rest, [&](const AxisProduct& product) {
      return product.sources[0] == d1 && product.targets[0] == y0;
    });
    if (partner == rest.end()) {
      paired.products.push_back({{d0}, {a}, {y0}});
      paired.products.push_back({{d1}, {a}, {y1}});
    } else {
      const int64_t b = partner->taps[0];
      paired.products.push_back({{d0, d1}, {a}, {y0}});
      paired.products.push_back({{d1}, {a, b}, {y0, y1}});
      paired.products.push_back({{d2, d1}, {b}, {y1}});
      rest.erase(partner);
    }
    rest.erase(rest.begin());
  }
  return paired.Cost() < plain.Cost() ? paired : plain;
}

Product Combined(const AxisProduct& down, const AxisProduct& across, int64_t filter_width) {
  Product product{};
  const auto add = [](Sum& sum, Term term) { sum.terms[sum.count++] = term; };
  for (size_t i = 0; i < down.sources.size(); ++i) {
    for (size_t j = 0; j < across.sources.size(); ++j) {
      add(product.source, {down.sources[i], across.sources[j], 0, i != j});
    }
  }
  for (const int64_t y : down.taps) {
    for (const int64_t x : across.taps) add(product.filter, {y * filter_width + x, 0, 0});
  }
  for (const int64_t y : down.targets) {
    for (const int64_t x : across.targets) add(product.target, {y, x, 0});
  }
  return product;
}

// Replaces the one product of a 1x1 filter.
void ApplyStrassen(int64_t source_channels, int64_t target_channels, Scheme& scheme) {
  // Blocks of C = A B by row and column, negative if subtracted, and 0 for none. In this order,
  // each block of C and of B is added to before it is subtracted from.
  static constexpr int kBlocks[7][3][2] = {
      {{11, 22}, {11, 22}, {11, 22}}, {{21, 22}, {11, 0}, {21, -22}},
      {{11, 0}, {12, -22}, {12, 22}}, {{22, 0}, {21, -11}, {11, 21}},
      {{11, 12}, {22, 0}, {12, -11}}, {{21, -11}, {11, 12}, {22, 0}},
      {{12, -22}, {21, 22}, {11, 0}}};
  const auto sum_of = [](const int (&blocks)[2], Term term, int64_t column_step, int64_t half) {
    Sum sum{};
    for (const int block : blocks) {
      if (block == 0) continue;
      sum.terms[sum.count++] = {term.row, term.column + (std::abs(block) / 10 - 1) * column_step,
                                (std::abs(block) % 10 - 1) * half, block < 0};
    }
    return sum;
  };
  const Product plain = scheme.products[0];
  const auto [tiles, source_step, target_step] = scheme.axes[1];
  scheme.axes[1] = {(tiles + 1) / 2, 2 * source_step, 2 * target_step};
  scheme.runs = 2;
  scheme.products.clear();
  for (const auto& [a, b, c] : kBlocks) {
    scheme.products.push_back(
        {sum_of(a, plain.source.terms[0], source_step, source_channels / 2),
         sum_of(b, plain.filter.terms[0], source_channels / 2, target_channels / 2),
         sum_of(c, plain.target.terms[0], target_step, target_channels / 2)});
  }
}

using Place = std::array<int64_t, 3>;

Place PlaceOf(const Term& term) { return {term.row, term.column, term.channel}; }

std::vector<std::pair<Place, bool>> KeyOf(const Sum& sum) {
  std::vector<std::pair<Place, bool>> key;
  for (int t = 0; t < sum.count; ++t) {
    key.emplace_back(PlaceOf(sum.terms[t]), sum.terms[t].is_negative);
  }
  return key;
}

// Notes what each product shares with the ones before it.
void MarkRepeats(Scheme& scheme) {
  std::map<decltype(KeyOf({})), int64_t> matrices;
  std::set<Place> targets, taps;
  const auto mark_first = [](Sum& sum, std::set<Place>& seen) {
    for (int t = 0; t < sum.count; ++t) {
      sum.terms[t].is_first = seen.insert(PlaceOf(sum.terms[t])).second;
    }
  };
  const Product* last = nullptr;
  for (Product& product : scheme.products) {
    const auto [known, is_new] = matrices.try_emplace(KeyOf(product.filter), matrices.size());
    if (is_new) scheme.matrices.push_back(product.filter);
    product.matrix = known->second;
    product.repeats_source = last && KeyOf(last->source) == KeyOf(product.source);
    product.repeats_target = last && KeyOf(last->target) == KeyOf(product.target);
    mark_first(product.target, targets);
    mark_first(product.filter, taps);
    last = &product;
  }
  scheme.fills_target =
      std::ssize(targets) / scheme.runs / scheme.axes[0].target_step == scheme.axes[1].target_step;
}

}  // namespace

std::string_view NameOf(Method method) {
  return method == Method::kDirect     ? "direct"
         : method == Method::kTapPairs ? "winograd2"
                                       : "strassen";
}

ConvGeometry Flattened(ConvGeometry g) {
  const DDim ones{1, 1};
  if (g.filter.Slice(2, 4) != ones || g.strides != ones ||
      g.input.Slice(2, 4) != g.output.Slice(2, 4)) {
    return g;
  }
  g.input[3] = g.output[3] = g.input[2] * g.input[3];
  g.input[2] = g.output[2] = 1;
  return g;
}

double ShareWithTapPairs(Unknown unknown, const ConvGeometry& g) {
  double share = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const AxisScheme plain = Plain(unknown, g, axis);
    share *= Paired(plain).Cost() / plain.Cost();
  }
  return share;
}

Scheme MakeScheme(Method method, Unknown unknown, const ConvGeometry& g) {
  AxisScheme down = Plain(unknown, g, 0), across = Plain(unknown, g, 1);
  if (method == Method::kTapPairs) down = Paired(down), across = Paired(across);
  Scheme scheme{.products = {}, .axes = {down.axis, across.axis}};
  for (const AxisProduct& row : down.products) {
    for (const AxisProduct& column : across.products) {
      scheme.products.push_back(Combined(row, column, g.filter[3]));
    }
  }
  // Products that read the same sum follow each other, so that it is made once.
  std::ranges::stable_sort(scheme.products, {}, [&](const Product& product) {
    return KeyOf(unknown == Unknown::kFilterGrad ? product.target : product.source);
  });
  if (method == Method::kStrassen) {
    const bool is_backward = unknown == Unknown::kInputGrad;
    ApplyStrassen(g.filter[is_backward ? 0 : 1], g.filter[is_backward ? 1 : 0], scheme);
  }
  MarkRepeats(scheme);
  return scheme;
}

}  // namespace phi::simd
