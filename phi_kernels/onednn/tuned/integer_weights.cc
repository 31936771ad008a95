#include "onednn/tuned/integer_weights.h"

#include <span>

#include "impl/host/simd.h"
#include "onednn/packing.h"
#include "onednn/tuned/jobs.h"
#include "phi/core/strided.h"
#include "phi/infermeta/channels.h"

namespace phi::simd {
namespace {

template <typename T>
DenseTensor RoomFor(const OneDNNContext& dev_ctx, int64_t count) {
  return dev_ctx.Empty({DataType::UINT8, {count * int64_t{sizeof(T)}}});
}

template <typename T>
T* As(const DenseTensor& tensor) {
  return static_cast<T*>(tensor.raw_data());
}

// Where the weights of one channel lie, with the inputs innermost.
std::vector<int64_t> OffsetsOf(const DenseTensor& filter) {
  const DDim order = ChannelsLastOrder(filter.rank()).Slice(1, filter.rank());
  DDim dims, strides;
  for (int64_t axis : order) {
    dims.push_back(filter.dims()[axis]);
    strides.push_back(filter.strides()[axis]);
  }
  std::vector<int64_t> offsets;
  offsets.reserve(product(dims));
  ForEachOffset<1>(dims, {strides}, [&](auto at) { offsets.push_back(at[0]); });
  return offsets;
}

}  // namespace

const IntegerProductLoops& ProductLoops() {
  const IntegerLoops& loops = *BestLoops().integer;
  return *(HasVnni() ? loops.vnni : loops.plain);
}

IntegerPanels::IntegerPanels(const OneDNNContext& dev_ctx, const DenseTensor& filter,
                             int64_t groups, int64_t runs) {
  const IntegerProductLoops& loops = ProductLoops();
  const std::vector<int64_t> offsets = OffsetsOf(filter);
  const int64_t lanes = BestLoops().lanes, run_size = std::ssize(offsets) / runs;
  const int64_t depth = runs * CeilDiv(run_size, loops.run_unit) * loops.run_unit;
  channels_ = filter.dims()[0] / groups;
  panels_ = CeilDiv(channels_, loops.panel_width);
  bytes_ = CeilDiv(channels_, lanes) * lanes * depth;
  weights_ = RoomFor<int8_t>(dev_ctx, groups * bytes_);
  headers_ = RoomFor<Panel>(dev_ctx, groups * panels_);
  sums_ = dev_ctx.Empty({DataType::INT32, {groups * channels_}});

  const auto for_each_panel = [&](auto step) {
    ParallelFor(groups * panels_, depth * loops.panel_width, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t group = index / panels_, stride = filter.strides()[0];
        step({As<uint8_t>(filter) + group * channels_ * stride, offsets.data(), runs, run_size,
              channels_, stride, filter.dtype() == DataType::INT8},
             index % panels_, OfGroup(group));
      }
    });
  };
  for_each_panel(loops.pack);
  int64_t rests = 0;
  for (Panel& panel : std::span(As<Panel>(headers_), groups * panels_)) {
    for (int64_t& index : panel.rests) index += rests;
    rests = std::end(panel.rests)[-1];
  }
  if (rests == 0) return;
  rests_ = RoomFor<Rest>(dev_ctx, rests);
  rest_weights_ = RoomFor<int32_t>(dev_ctx, rests * lanes);
  for_each_panel(loops.set_apart);
}

PackedPanels IntegerPanels::OfGroup(int64_t group) const {
  return {As<int8_t>(weights_) + group * bytes_, As<Panel>(headers_) + group * panels_,
          As<int32_t>(sums_) + group * channels_, As<Rest>(rests_), As<int8_t>(rest_weights_)};
}

IntegerPanels PanelsOf(const OneDNNContext& dev_ctx, const DenseTensor& filter, int64_t groups,
                       int64_t runs) {
  const StateKey key(filter.dtype(), filter.dims(), filter.strides(), groups, runs);
  return onednn::KeptOrPacked(dev_ctx, filter, key,
                              [&] { return IntegerPanels(dev_ctx, filter, groups, runs); });
}

DenseTensor DepthwiseIntegers(const OneDNNContext& dev_ctx, const DenseTensor& filter,
                              const std::vector<int32_t>& zeros) {
  const int64_t channels = filter.dims()[0], size = filter.numel() + kMaxLanes;
  const StateKey key(filter.dtype(), filter.dims(), filter.strides());
  const DenseTensor kept = onednn::KeptOrPacked(dev_ctx, filter, key, [&] {
    DenseTensor packed = dev_ctx.Empty({DataType::INT32, {size}});
    int32_t* to = packed.data<int32_t>();
    for (int64_t offset : OffsetsOf(filter)) {
      for (int64_t c = 0; c < channels; ++c) {
        const uint8_t byte = As<uint8_t>(filter)[offset + c * filter.strides()[0]];
        *to++ = filter.dtype() == DataType::INT8 ? static_cast<int8_t>(byte) : byte;
      }
    }
    std::fill_n(to, kMaxLanes, 0);
    return packed;
  });
  if (zeros.empty()) return kept;
  DenseTensor centred = RowMajorCopy(kept);
  for (int64_t first = 0; first < filter.numel(); first += channels) {
    int32_t* const weights = centred.data<int32_t>() + first;
    for (int64_t c = 0; c < channels; ++c) weights[c] -= zeros[c];
  }
  return centred;
}

}  // namespace phi::simd
