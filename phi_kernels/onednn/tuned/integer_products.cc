// 8-bit convolutions and matrix products, by our own loops: oneDNN's saturate without VNNI, round
// their sums to float32, and are compiled anew for each shape.
//
// The loops read uint8 images that are channels-last and have their padding written out, so that
// every window is the same set of runs of bytes. A matrix is an image with a pixel for each row.
#include <cstring>

#include "impl/host/simd.h"
#include "impl/kernels/quantized_kernels.h"
#include "onednn/backend.h"
#include "onednn/tuned/integer_finishing.h"
#include "onednn/tuned/integer_weights.h"
#include "onednn/tuned/jobs.h"
#include "phi/core/strided.h"

namespace phi {
namespace simd {
namespace {

// What the loops add to an int8 input, and subtract from uint8 weights.
constexpr int kShift = 128;

uint8_t* Bytes(const DenseTensor& x) { return static_cast<uint8_t*>(x.raw_data()); }

// A view of `x` [N, C, ...] with its padding, as the loops read it. `over_reads` if they need room
// after its end.
DenseTensor ImageFor(const OneDNNContext& dev_ctx, const DenseTensor& x, int zero,
                     const DDim& before, const DDim& after, bool over_reads) {
  const DDim order = ChannelsLastOrder(x.rank());
  DDim dims = x.dims();
  double size = dims[0] * dims[1];
  for (int axis = 2; axis < x.rank(); ++axis)
    size *= dims[axis] += before[axis - 2] + after[axis - 2];
  const bool is_padded = dims != x.dims(), is_signed = x.dtype() == DataType::INT8;
  if (!is_padded && !is_signed && !over_reads && x.IsDenseIn(order)) return x;
  if (size > 64.0 * x.numel() + (1 << 26)) {
    Throw(ErrorCode::kUnsupported, "the padding is too large to be written out");
  }

  DDim strides = dims;
  int64_t bytes = 1, first = 0;
  for (int i = x.rank() - 1; i >= 0; --i)
    strides[order[i]] = std::exchange(bytes, bytes * dims[order[i]]);
  for (int axis = 2; axis < x.rank(); ++axis) first += before[axis - 2] * strides[axis];
  const DenseTensor memory = dev_ctx.Empty({x.dtype(), {bytes + kOverRead}});
  uint8_t* const image = Bytes(memory);
  const int64_t filled = is_padded ? 0 : bytes;
  std::memset(image + filled, zero, bytes + kOverRead - filled);
  DenseTensor inside(x, memory.storage(), image + first, strides);
  CopyInto(x, &inside);
  if (is_signed) {
    ParallelFor(bytes, 1, [=](int64_t begin, int64_t end) {
      std::transform(image + begin, image + end, image + begin,
                     [](uint8_t q) { return q ^ kShift; });
    });
  }
  return memory.View(dims, strides);
}

void CheckFitsInt32(const IntegerOperands& operands, int64_t depth) {
  const int lowest = operands.weights.dtype() == DataType::INT8 ? INT8_MIN : 0;
  int largest = operands.weight_zeros.empty() ? std::max(-lowest, lowest + UINT8_MAX) : 0;
  for (int zero : operands.weight_zeros) {
    largest = std::max({largest, zero - lowest, lowest + UINT8_MAX - zero});
  }
  if (depth > INT32_MAX / (UINT8_MAX * largest)) {
    Throw(ErrorCode::kUnsupported, "a sum of ", depth, " products could overflow int32");
  }
}

int InputZero(const IntegerOperands& operands) {
  return operands.x_zero + (operands.x.dtype() == DataType::INT8 ? kShift : 0);
}

void Note(const OneDNNContext& dev_ctx, const char* what, const char* how) {
  if (Trace* trace = dev_ctx.trace()) {
    trace->notes.push_back(StrCat("our exact ", what, ", in ", NameOf(BestIsa()), " ", how));
  }
}

// Threads split the pixels or the panels, whichever lets each read less.
void Share(const IntegerProductLoops& loops, const IntegerProduct& product, int64_t pixels) {
  const int64_t panels = CeilDiv(product.channels, loops.panel_width);
  const int64_t panel_cost = CeilDiv(product.windows.runs * product.windows.run_size, 2) + 16;
  if (pixels < product.channels && panels >= NumThreads()) {
    ParallelFor(panels, std::max<int64_t>(pixels, 8) * panel_cost,
                [&](int64_t begin, int64_t end) { loops.run(product, {0, pixels}, {begin, end}); });
    return;
  }
  constexpr int64_t kGroupsPerJob = 64, kWorthSharing = 1 << 15;
  const int64_t groups = CeilDiv(pixels, loops.rows), cost = pixels * panels * panel_cost;
  const int64_t workers = cost < kWorthSharing ? 1 : WorkersFor(groups);
  const int64_t jobs = CeilDiv(groups, kGroupsPerJob * workers) * workers;
  ForEachJob(jobs, cost, [&](int64_t job, int64_t) {
    loops.run(product, Part(pixels, loops.rows, jobs, job), {0, panels});
  });
}

// `filter` is a view of the weights as [channels, inputs of a group, window...].
void Multiply(const OneDNNContext& dev_ctx, const IntegerOperands& operands, Windows windows,
              int64_t pixels, const DenseTensor& filter, int64_t groups,
              const Finishing& finishing) {
  const IntegerPanels panels = PanelsOf(dev_ctx, filter, groups, windows.runs);
  const int64_t channels = filter.dims()[0], per_group = channels / groups;
  std::vector<int32_t> zeros = operands.weight_zeros, starts(channels + kMaxLanes);
  zeros.resize(starts.size());
  const int shift = filter.dtype() == DataType::UINT8 ? kShift : 0;
  const uint32_t depth = windows.runs * windows.run_size, x_zero = InputZero(operands);
  const int32_t* const sums = panels.channel_sums();
  int32_t any_zero = 0;
  for (int64_t c = 0; c < channels; ++c) {
    any_zero |= zeros[c] -= shift;
    starts[c] = x_zero * (depth * zeros[c] - sums[c]);
  }
  const uint8_t* const image = windows.image;
  const auto group_product = [&](int64_t group) {
    Windows moved = windows;
    moved.image = image + group * filter.dims()[1];
    const int64_t first = group * per_group;
    return IntegerProduct{moved,     panels.OfGroup(group), per_group,
                          first,     &starts[first],        any_zero ? &zeros[first] : nullptr,
                          &finishing};
  };
  const IntegerProductLoops& loops = ProductLoops();
  if (groups == 1) return Share(loops, group_product(0), pixels);
  // A block of pixels stays in the cache for all groups.
  constexpr int64_t kPixelsPerJob = 96;
  const int64_t jobs = CeilDiv(pixels, kPixelsPerJob);
  ForEachJob(jobs, pixels * filter.numel() / 16, [&](int64_t job, int64_t) {
    for (int64_t group = 0; group < groups; ++group) {
      loops.run(group_product(group), Part(pixels, loops.rows, jobs, job),
                {0, CeilDiv(per_group, loops.panel_width)});
    }
  });
}

void MultiplyDepthwise(const OneDNNContext& dev_ctx, const IntegerOperands& operands,
                       const Windows& windows, int64_t pixels, const Finishing& finishing) {
  const DenseTensor packed = DepthwiseIntegers(dev_ctx, operands.weights, operands.weight_zeros);
  const int32_t* const weights = packed.data<int32_t>();
  const int64_t channels = finishing.channels;
  const int x_zero = InputZero(operands);
  std::vector<int32_t> starts(channels + kMaxLanes);
  for (int64_t run = 0; run < windows.runs; ++run) {
    for (int64_t c = 0; c < channels; ++c) starts[c] += weights[run * channels + c];
  }
  for (int32_t& start : starts) start *= -x_zero;
  const IntegerProduct product{windows, {}, channels, 0, starts.data(), nullptr, &finishing};
  ParallelFor(pixels, channels * windows.runs / 4 + 1, [&](int64_t begin, int64_t end) {
    BestLoops().integer->run_depthwise(product, weights, {begin, end});
  });
}

}  // namespace
}  // namespace simd

template <>
DenseTensor IntegerConv(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                        const IntegerOperands& operands, const Rescaling& rescaling) {
  const int rank = g.spatial_rank();
  const DenseTensor& filter = operands.weights;
  simd::CheckFitsInt32(operands, filter.numel() / g.filter[0]);
  const bool is_depthwise = g.groups > 1 && g.filter[1] == 1 && g.filter[0] == g.groups;
  // Where a row of the window lies in one piece, that is a run; otherwise each pixel has its own.
  DDim window = g.filter.Slice(2, rank + 2);
  int64_t run_size = g.filter[1];
  if (g.groups == 1 && g.dilations[rank - 1] == 1) run_size *= std::exchange(window[rank - 1], 1);
  const bool over_reads = is_depthwise ? g.groups % simd::kMaxLanes : run_size % 8;
  const DenseTensor image =
      simd::ImageFor(dev_ctx, operands.x, operands.x_zero, g.pad_before, g.pad_after, over_reads);

  simd::Windows windows{simd::Bytes(image), nullptr, product(window), run_size, {1, 1, 1}, {}};
  windows.steps[0] = image.strides()[0];
  DDim spacing;
  for (int axis = 0; axis < rank; ++axis) {
    spacing.push_back(window[axis] > 1 ? image.strides()[axis + 2] * g.dilations[axis] : 0);
    windows.sizes[3 - rank + axis] = g.output[axis + 2];
    if (g.output[axis + 2] > 1) {
      windows.steps[4 - rank + axis] = image.strides()[axis + 2] * g.strides[axis];
    }
  }
  std::vector<int64_t> offsets;
  ForEachOffset<1>(window, {spacing}, [&](auto at) { offsets.push_back(at[0]); });
  windows.offsets = offsets.data();

  DenseTensor result = dev_ctx.Empty({rescaling.dtype, g.output}, ChannelsLastOrder(rank + 2));
  const simd::LoopRescaling finishing(rescaling, result);
  const int64_t pixels = result.numel() / g.output[1];
  if (is_depthwise) {
    simd::Note(dev_ctx, "depthwise convolution", "without VNNI");
    simd::MultiplyDepthwise(dev_ctx, operands, windows, pixels, finishing.loops);
  } else {
    simd::Note(dev_ctx, "integer convolution", simd::ProductLoops().name);
    simd::Multiply(dev_ctx, operands, windows, pixels, filter, g.groups, finishing.loops);
  }
  return result;
}

template <>
DenseTensor IntegerMatMul(const OneDNNContext& dev_ctx, const IntegerOperands& operands,
                          const Rescaling& rescaling) {
  const DenseTensor& b = operands.weights;
  const int batch_rank = b.rank() - 2;
  const int64_t depth = b.dims()[batch_rank], columns = b.dims()[batch_rank + 1];
  simd::CheckFitsInt32(operands, depth);
  simd::Note(dev_ctx, "integer product", simd::ProductLoops().name);
  const DDim dims = ProductDims(operands.x.dims(), b.dims());
  DenseTensor result = dev_ctx.Empty({rescaling.dtype, dims});
  const DenseTensor a = RowMajor(dev_ctx, operands.x);
  const DenseTensor image = simd::ImageFor(dev_ctx, a.Reshaped({a.numel() / depth, depth}),
                                           operands.x_zero, {}, {}, depth % 8);

  // Rows that meet the same weights make one tall matrix.
  const DDim batch = b.numel() == depth * columns ? DDim() : dims.Slice(0, batch_rank);
  const int64_t rows = result.numel() / product(batch) / columns, no_offset = 0;
  const auto steps = [&](const DenseTensor& x) {
    const int rank = batch.size();
    return x.View(x.dims().Slice(0, rank), x.strides().Slice(0, rank)).BroadcastTo(batch).strides();
  };
  const auto from = [](const DenseTensor& x, int64_t offset, const DDim& dims,
                       const DDim& strides) {
    return DenseTensor({x.dtype(), dims}, x.storage(), simd::Bytes(x) + offset * SizeOf(x.dtype()),
                       strides);
  };
  const auto multiply = [&](int64_t in_a, int64_t in_b, const Rescaling& own, DenseTensor& part) {
    const simd::Windows windows{simd::Bytes(image) + in_a, &no_offset, 1, depth, {1, 1, rows},
                                {0, 0, 0, depth}};
    const DenseTensor filter =
        from(b, in_b, {columns, depth}, {b.strides()[batch_rank + 1], b.strides()[batch_rank]});
    simd::Multiply(dev_ctx, operands, windows, rows, filter, 1,
                   simd::LoopRescaling(own, part).loops);
  };
  if (batch.size() == 0) {
    multiply(0, 0, rescaling, result);
    return result;
  }
  Rescaling own = rescaling;
  ForEachOffset<3>(batch, {steps(a), steps(b), steps(result)}, [&](auto at) {
    DenseTensor part = from(result, at[2], {rows * columns}, {1});
    if (own.residual.initialized())
      own.residual = from(rescaling.residual, at[2], part.dims(), {1});
    multiply(at[0], at[1], own, part);
  });
  return result;
}

template <>
DenseTensor RescaledIntegers(const OneDNNContext& dev_ctx, const DenseTensor& x,
                             const Rescaling& rescaling) {
  DenseTensor result = dev_ctx.Empty({rescaling.dtype, x.dims()}, x.AxisOrder());
  const simd::LoopRescaling finishing(rescaling, result);
  const int64_t width = rescaling.channels();
  ParallelFor(simd::CeilDiv(x.numel(), width), width, [&](int64_t begin, int64_t end) {
    simd::BestLoops().integer->finish_bytes(finishing.loops, simd::Bytes(x),
                                            x.dtype() == DataType::INT8,
                                            {begin * width, std::min(end * width, x.numel())});
  });
  return result;
}

}  // namespace phi

PHI_REGISTER(module) {
  phi::RegisterQuantizedKernels<phi::OneDNNContext>(module, phi::DataLayout::ONEDNN);
}
