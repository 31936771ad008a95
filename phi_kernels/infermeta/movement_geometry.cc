#include "phi/infermeta/movement_geometry.h"

namespace phi::inline rt {
namespace {

void CheckOneForEachAxis(const char* name, const IntArray& values, size_t count) {
  PHI_CHECK(values.size() == count, name, " is ", values.GetData(), "; expected ", count,
            " values, one for each of axes");
}

void PadAxis(int axis, int64_t before, int64_t after, PadGeometry* g) {
  constexpr int64_t kMost = MetaTensor::kMaxElements;
  const int64_t size = g->input[axis], least = std::min(before, after);
  const int64_t most = std::max(before, after);
  const auto check = [&](bool fits, const char* expected) {
    PHI_CHECK(fits, "paddings has ", before, " and ", after, " for axis ", axis, " of x ", g->input,
              "; expected ", expected);
  };
  check(most <= kMost && least >= -kMost, "widths up to 2^56");
  check(size + before + after >= 0, "no more to be cropped than there is");
  if (g->mode != PadMode::kConstant) {
    check(least >= 0, "no negative width unless mode is constant");
    check(most == 0 || size > 0, "mode constant for an empty axis");
    check(most == 0 || most < size || g->mode != PadMode::kReflect,
          "widths below the size for mode reflect");
  }
  g->before[axis] = before;
  g->output[axis] = size + before + after;
}

PadMode ParsePadMode(const std::string& mode) {
  if (mode == "constant") return PadMode::kConstant;
  if (mode == "reflect") return PadMode::kReflect;
  if (mode == "replicate") return PadMode::kReplicate;
  PHI_CHECK(mode == "circular", "mode is '", mode,
            "'; expected constant, reflect, replicate or circular");
  return PadMode::kCircular;
}

}  // namespace

DDim ResolveAxes(const char* name, const std::vector<int64_t>& axes, int rank) {
  DDim resolved;
  for (int64_t axis : axes) {
    if (axis < 0) axis += rank;
    PHI_CHECK(axis >= 0 && axis < rank && !std::ranges::count(resolved, axis), name, " is ", axes,
              "; expected different axes of a ", rank, "-d tensor");
    resolved.push_back(axis);
  }
  return resolved;
}

DDim WithoutUnitAxes(const char* name, const DDim& dims, const std::vector<int64_t>& axes) {
  const DDim dropped = ResolveAxes(name, axes, dims.size());
  DDim kept;
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (!std::ranges::count(dropped, axis)) {
      kept.push_back(dims[axis]);
      continue;
    }
    PHI_CHECK(dims[axis] == 1, name, " is ", axes, "; expected axes of size 1 in ", dims);
  }
  return kept;
}

SliceGeometry ResolveSlice(const DDim& dims, const std::vector<int64_t>& axes,
                           const IntArray& starts, const IntArray& ends, const IntArray* steps) {
  const DDim resolved = ResolveAxes("axes", axes, dims.size());
  CheckOneForEachAxis("starts", starts, axes.size());
  CheckOneForEachAxis("ends", ends, axes.size());
  if (steps) CheckOneForEachAxis("strides", *steps, axes.size());
  SliceGeometry g{DDim::Filled(dims.size(), 0), dims, DDim::Filled(dims.size(), 1)};
  for (int i = 0; i < resolved.size(); ++i) {
    const int axis = resolved[i];
    const int64_t size = dims[axis];
    // Any longer step selects the same single element, and could overflow.
    const int64_t step = steps ? std::clamp((*steps)[i], -size - 1, size + 1) : 1;
    PHI_CHECK(step != 0, "strides is ", steps->GetData(), "; expected no zero");
    const int64_t lowest = step > 0 ? 0 : -1;
    const auto bound = [&](int64_t position) {
      return std::clamp(position < 0 ? position + size : position, lowest, size + lowest);
    };
    const int64_t start = bound(starts[i]), span = (bound(ends[i]) - start) * (step > 0 ? 1 : -1);
    g.sizes[axis] = span > 0 ? (span - 1) / std::abs(step) + 1 : 0;
    g.starts[axis] = span > 0 ? start : 0;
    g.steps[axis] = step;
  }
  return g;
}

SliceGeometry ResolveSlice(const DDim& dims, const std::vector<int64_t>& axes,
                           const IntArray& starts, const IntArray& ends,
                           const std::vector<int64_t>& infer_flags,
                           const std::vector<int64_t>& decrease_axis) {
  SliceGeometry g = ResolveSlice(dims, axes, starts, ends, nullptr);
  const DDim dropped = ResolveAxes("decrease_axis", decrease_axis, dims.size());
  for (size_t i = 0; i < std::min(axes.size(), infer_flags.size()); ++i) {
    const int axis = axes[i] < 0 ? axes[i] + dims.size() : axes[i];
    const bool is_last_element = starts[i] == -1 && ends[i] == 0 && infer_flags[i] == -1;
    if (is_last_element && dims[axis] > 0 && std::ranges::count(dropped, axis)) {
      g.starts[axis] = dims[axis] - 1;
      g.sizes[axis] = 1;
    }
  }
  return g;
}

PadGeometry ResolvePad(const DDim& dims, const std::vector<int>& paddings) {
  PHI_CHECK(std::ssize(paddings) == 2 * dims.size(), "paddings is ", paddings,
            "; expected two widths for each axis of x ", dims);
  PadGeometry g{PadMode::kConstant, dims, DDim::Filled(dims.size(), 0), dims};
  for (int axis = 0; axis < dims.size(); ++axis) {
    PadAxis(axis, paddings[2 * axis], paddings[2 * axis + 1], &g);
  }
  return g;
}

PadGeometry ResolvePad3d(const DDim& dims, const IntArray& paddings, const std::string& mode,
                         const std::string& data_format) {
  PHI_CHECK(dims.size() == 5, "x has shape ", dims, "; expected 5 axes");
  PHI_CHECK(paddings.size() == 6, "paddings is ", paddings.GetData(),
            "; expected [left, right, top, bottom, front, back]");
  PHI_CHECK(data_format == "NCDHW" || data_format == "NDHWC", "data_format is '", data_format,
            "'; expected NCDHW or NDHWC");
  PadGeometry g{ParsePadMode(mode), dims, DDim::Filled(5, 0), dims};
  const int width_axis = data_format == "NCDHW" ? 4 : 3;
  for (int i = 0; i < 3; ++i) PadAxis(width_axis - i, paddings[2 * i], paddings[2 * i + 1], &g);
  return g;
}

}  // namespace phi::inline rt
