#include "phi/core/tiles.h"

#include <cstring>

#include "phi/core/threading.h"

namespace phi::inline rt {
namespace {

// Strides count bytes.
struct TileAxis {
  int64_t size;
  int64_t strides[Tile::kMaxInputs];
};

template <size_t kBytes>
void Gather(const char* from, int64_t height, int64_t row_stride, int64_t width, int64_t stride,
            char* __restrict to) {
  for (int64_t row = 0; row < height; ++row, to += width * kBytes) {
    const char* first = from + row * row_stride;
    if (stride == kBytes) {
      std::memcpy(to, first, width * kBytes);
    } else if (stride == 0) {
      for (int64_t i = 0; i < width; ++i) std::memcpy(to + i * kBytes, first, kBytes);
    } else {
      for (int64_t i = 0; i < width; ++i) std::memcpy(to + i * kBytes, first + i * stride, kBytes);
    }
  }
}

// A tile is part of one long row of the result, or several short rows.
class Tiling {
 public:
  Tiling(std::span<const DenseTensor* const> inputs, const DenseTensor& out, const DDim& order)
      : inputs_(inputs), out_(static_cast<char*>(out.raw_data())), out_bytes_(SizeOf(out.dtype())) {
    for (size_t t = 0; t < inputs.size(); ++t) bytes_[t] = SizeOf(inputs[t]->dtype());
    for (int i = out.rank() - 1; i >= 0; --i) AddAxis(out.dims()[order[i]], out.rank() - order[i]);
    while (rank_ < 2) axes_[rank_++] = {1, {}};
    width_ = std::min(axes_[0].size, Tile::kMaxCount);
    height_ = std::min(axes_[1].size, Tile::kMaxCount / width_);
    for (int axis = 0; axis < rank_; ++axis) count_ *= TilesAlong(axis);
  }

  int64_t count() const { return count_; }
  int64_t elements_each() const { return width_ * height_; }

  void Visit(int64_t begin, int64_t end, const std::function<void(const Tile&)>& visit) const {
    Buffer buffers[Tile::kMaxInputs];
    // Where the tile starts along each axis. Counting on saves several divisions a tile.
    int64_t at[DDim::kMaxRank], first = 0;
    for (int64_t axis = 0, rest = begin, stride = 1; axis < rank_; stride *= axes_[axis++].size) {
      at[axis] = rest % TilesAlong(axis) * Extent(axis);
      rest /= TilesAlong(axis);
      first += at[axis] * stride;
    }
    for (int64_t index = begin; index < end; ++index) {
      const int64_t width = std::min(width_, axes_[0].size - at[0]);
      const int64_t height = std::min(height_, axes_[1].size - at[1]);
      Tile tile{{}, out_ + first * out_bytes_, width * height};
      for (size_t t = 0; t < inputs_.size(); ++t) {
        int64_t offset = 0;
        for (int axis = 0; axis < rank_; ++axis) offset += at[axis] * axes_[axis].strides[t];
        tile.inputs[t] = Read(t, offset, height, width, buffers[t]);
      }
      visit(tile);
      first += tile.count;
      for (int axis = 0; axis < rank_ && (at[axis] += Extent(axis)) >= axes_[axis].size; ++axis) {
        at[axis] = 0;
      }
    }
  }

 private:
  struct Buffer {
    alignas(64) char data[Tile::kMaxCount * sizeof(int64_t)];
    int64_t offset = 0, count = 0;
  };

  int64_t Extent(int axis) const { return axis == 0 ? width_ : axis == 1 ? height_ : 1; }
  int64_t TilesAlong(int axis) const { return (axes_[axis].size - 1) / Extent(axis) + 1; }

  // Joins the axis to the one inside it, if every input crosses from one to the other in step.
  void AddAxis(int64_t size, int from_last) {
    if (size == 1) return;
    TileAxis axis{size, {}};
    bool joins = rank_ > 0;
    for (size_t t = 0; t < inputs_.size(); ++t) {
      const DenseTensor& input = *inputs_[t];
      const int own = input.rank() - from_last;
      if (own >= 0 && input.dims()[own] != 1) axis.strides[t] = input.strides()[own] * bytes_[t];
      joins = joins && axis.strides[t] == axes_[rank_ - 1].strides[t] * axes_[rank_ - 1].size;
    }
    if (joins) {
      axes_[rank_ - 1].size *= size;
    } else {
      axes_[rank_++] = axis;
    }
  }

  // The input's own memory if the tile lies there without gaps, or else a copy in `buffer`. An
  // operand that repeats, such as a bias, is thus copied once for many tiles.
  const void* Read(size_t t, int64_t offset, int64_t height, int64_t width, Buffer& buffer) const {
    const char* first = static_cast<const char*>(inputs_[t]->raw_data()) + offset;
    const int64_t bytes = bytes_[t], stride = axes_[0].strides[t], row_stride = axes_[1].strides[t];
    if ((width == 1 || stride == bytes) && (height == 1 || row_stride == width * bytes)) {
      return first;
    }
    if (buffer.offset != offset || buffer.count < height * width) {
      const auto gather = bytes == 4   ? Gather<4>
                          : bytes == 8 ? Gather<8>
                          : bytes == 2 ? Gather<2>
                                       : Gather<1>;
      gather(first, height, row_stride, width, stride, buffer.data);
      buffer.offset = offset;
      buffer.count = height * width;
    }
    return buffer.data;
  }

  std::span<const DenseTensor* const> inputs_;
  char* out_;
  int64_t out_bytes_, bytes_[Tile::kMaxInputs];
  // From the innermost on.
  TileAxis axes_[DDim::kMaxRank];
  int rank_ = 0;
  int64_t width_, height_, count_ = 1;
};

}  // namespace

DDim ElementwiseOrder(std::span<const DenseTensor* const> inputs, const DDim& dims) {
  const DenseTensor* first = nullptr;
  for (const DenseTensor* input : inputs) {
    bool broadcasts = input->dims() != dims;
    for (int axis = 0; axis < dims.size() && !broadcasts; ++axis) {
      broadcasts = dims[axis] > 1 && input->strides()[axis] == 0;
    }
    if (broadcasts) continue;
    // Or a row-major image on a skip path would make each block of a network transpose.
    const bool is_channels_last = dims.size() >= 4 && dims[1] > 1 && input->strides()[1] == 1;
    if (is_channels_last) return input->AxisOrder();
    if (!first) first = input;
  }
  return first ? first->AxisOrder() : DDim::Axes(dims.size());
}

void ForEachTile(std::span<const DenseTensor* const> inputs, const DenseTensor& out,
                 const DDim& order, int64_t cost_each,
                 const std::function<void(const Tile&)>& visit) {
  if (inputs.size() > Tile::kMaxInputs) Throw(ErrorCode::kInternal, "too many inputs for a tile");
  if (out.numel() == 0) return;
  const Tiling tiling(inputs, out, order);
  ParallelFor(tiling.count(), tiling.elements_each() * cost_each,
              [&](int64_t begin, int64_t end) { tiling.Visit(begin, end, visit); });
}

}  // namespace phi::inline rt
