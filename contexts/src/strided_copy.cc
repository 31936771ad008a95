// CopyInto. A copy knows no dtype: it moves cells, the longest runs of bytes that are unbroken in
// both tensors, one two-dimensional tile at a time.
#include <cstdlib>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "phi/core/strided.h"
#include "phi/core/threading.h"

namespace phi::inline rt {
namespace {

constexpr int64_t kTileBytes = 1 << 16;
// A transposing tile this many cells on a side stays in the first-level cache.
constexpr int64_t kTransposedSide = 32;
// For ParallelFor, which counts cost in arithmetic operations.
constexpr int64_t kBytesPerOperation = 8;

// `from` and `to` are strides in bytes.
struct Axis {
  int64_t size = 1, from = 0, to = 0;
};

using TileCopy = void (*)(const char* from, char* to, Axis rows, Axis columns, int64_t cell);

// kCell is the length of a cell, or 0 if that is only known at run time.
template <int64_t kCell>
void CopyTile(const char* from, char* to, Axis rows, Axis columns, int64_t cell) {
  for (int64_t row = 0; row < rows.size; ++row) {
    const char* source = from + row * rows.from;
    char* target = to + row * rows.to;
    if constexpr (kCell > 0) {
      // With constant strides, these two loops are vectorised.
      if (columns.to == kCell && columns.from == 0) {
        char value[kCell];
        std::memcpy(value, source, kCell);
        for (int64_t i = 0; i < columns.size; ++i) std::memcpy(target + i * kCell, value, kCell);
        continue;
      }
      if (columns.to == kCell && columns.from == -kCell) {
        for (int64_t i = 0; i < columns.size; ++i) {
          std::memcpy(target + i * kCell, source - i * kCell, kCell);
        }
        continue;
      }
    }
    for (int64_t i = 0; i < columns.size; ++i) {
      std::memcpy(target + i * columns.to, source + i * columns.from, kCell ? kCell : cell);
    }
  }
}

#ifdef __SSE2__
template <int64_t kCell>
void Interleave(__m128i a, __m128i b, __m128i* low, __m128i* high) {
  if constexpr (kCell == 1) {
    *low = _mm_unpacklo_epi8(a, b), *high = _mm_unpackhi_epi8(a, b);
  } else if constexpr (kCell == 2) {
    *low = _mm_unpacklo_epi16(a, b), *high = _mm_unpackhi_epi16(a, b);
  } else if constexpr (kCell == 4) {
    *low = _mm_unpacklo_epi32(a, b), *high = _mm_unpackhi_epi32(a, b);
  } else {
    *low = _mm_unpacklo_epi64(a, b), *high = _mm_unpackhi_epi64(a, b);
  }
}

// For a source that is unbroken along rows, and a target that is unbroken along columns. Riffling
// the two halves of a square of N vectors, log2(N) times, transposes it.
template <int64_t kCell>
void TransposeTile(const char* from, char* to, Axis rows, Axis columns, int64_t) {
  constexpr int kSide = sizeof(__m128i) / kCell;
  const int64_t height = rows.size / kSide * kSide, width = columns.size / kSide * kSide;
  for (int64_t row = 0; row < height; row += kSide) {
    for (int64_t column = 0; column < width; column += kSide) {
      const char* source = from + row * kCell + column * columns.from;
      char* target = to + row * rows.to + column * kCell;
      __m128i lines[kSide], riffled[kSide];
      for (int i = 0; i < kSide; ++i) {
        lines[i] = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(source + i * columns.from));
      }
#pragma GCC unroll 4
      for (int round = 1; round < kSide; round *= 2) {
        for (int i = 0; i < kSide / 2; ++i) {
          Interleave<kCell>(lines[i], lines[i + kSide / 2], &riffled[2 * i], &riffled[2 * i + 1]);
        }
        for (int i = 0; i < kSide; ++i) lines[i] = riffled[i];
      }
      for (int i = 0; i < kSide; ++i) {
        _mm_storeu_si128(reinterpret_cast<__m128i_u*>(target + i * rows.to), lines[i]);
      }
    }
  }
  if (width < columns.size) {
    CopyTile<kCell>(from + width * columns.from, to + width * kCell,
                    {columns.size - width, columns.from, kCell}, {height, kCell, rows.to}, kCell);
  }
  if (height < rows.size) {
    CopyTile<kCell>(from + height * kCell, to + height * rows.to,
                    {rows.size - height, kCell, rows.to}, columns, kCell);
  }
}
#endif

template <int64_t kCell>
TileCopy ChooseTileCopy([[maybe_unused]] Axis rows, [[maybe_unused]] Axis columns) {
#ifdef __SSE2__
  if (rows.from == kCell && columns.to == kCell && columns.from != 0) return TransposeTile<kCell>;
#endif
  return CopyTile<kCell>;
}

TileCopy ChooseTileCopy(int64_t cell, Axis rows, Axis columns) {
  switch (cell) {
    case 1:
      return ChooseTileCopy<1>(rows, columns);
    case 2:
      return ChooseTileCopy<2>(rows, columns);
    case 4:
      return ChooseTileCopy<4>(rows, columns);
    case 8:
      return ChooseTileCopy<8>(rows, columns);
    case 16:
      return CopyTile<16>;
    default:
      return CopyTile<0>;
  }
}

class StridedCopy {
 public:
  StridedCopy(const DenseTensor& source, const DenseTensor& target)
      : from_(static_cast<const char*>(source.raw_data())),
        to_(static_cast<char*>(target.raw_data())),
        cell_(SizeOf(source.dtype())) {
    for (int i = 0; i < source.rank(); ++i) {
      if (source.dims()[i] == 1) continue;
      Insert({source.dims()[i], source.strides()[i] * cell_, target.strides()[i] * cell_});
    }
    MergeAxes();
    if (count_ > 0) ChooseTile();
  }

  void Run() const {
    if (count_ == 0) return CopyOneCell();
    int64_t tiles = Tiles(columns_.size, width_) * Tiles(rows_.size, height_);
    for (int i = first_outer_; i < count_; ++i) tiles *= axes_[i].size;
    ParallelFor(tiles, width_ * height_ * (1 + cell_ / kBytesPerOperation),
                [this](int64_t begin, int64_t end) { CopyTiles(begin, end); });
  }

 private:
  static int64_t Tiles(int64_t size, int64_t side) { return (size - 1) / side + 1; }

  // Keeps the axes in the target's order, the innermost first.
  void Insert(Axis axis) {
    int at = count_++;
    for (; at > 0 && std::abs(axes_[at - 1].to) > std::abs(axis.to); --at)
      axes_[at] = axes_[at - 1];
    axes_[at] = axis;
  }

  void MergeAxes() {
    int kept = 0;
    for (int i = 0; i < count_; ++i) {
      const Axis axis = axes_[i];
      Axis* inner = kept > 0 ? &axes_[kept - 1] : nullptr;
      if (!inner && axis.from == cell_ && axis.to == cell_) {
        cell_ *= axis.size;
      } else if (inner && axis.from == inner->from * inner->size &&
                 axis.to == inner->to * inner->size) {
        inner->size *= axis.size;
      } else {
        axes_[kept++] = axis;
      }
    }
    count_ = kept;
  }

  // Columns run along the target's innermost axis, and rows along the source's if that differs.
  void ChooseTile() {
    bool transposes = false;
    int64_t shortest = std::abs(axes_[0].from);
    for (int i = 1; i < count_; ++i) {
      const int64_t stride = std::abs(axes_[i].from);
      if (stride == 0 || stride >= shortest) continue;
      std::rotate(axes_ + 1, axes_ + i, axes_ + i + 1);
      shortest = stride;
      transposes = true;
    }
    columns_ = axes_[0];
    if (count_ > 1) rows_ = axes_[1];
    first_outer_ = std::min(count_, 2);
    int64_t cells = std::max<int64_t>(kTileBytes / cell_, 1);
    if (transposes) cells = std::min(cells, kTransposedSide * kTransposedSide);
    // A short inner loop costs more than stores that are a few cells apart.
    const bool is_narrow = columns_.size < 4 && rows_.size > 4 * columns_.size && cell_ <= 16;
    if (is_narrow) {
      std::swap(rows_, columns_);
      cells = std::min(cells, kTransposedSide * kTransposedSide);
    }
    const int64_t least_height =
        transposes || is_narrow ? std::min(rows_.size, kTransposedSide) : 1;
    width_ = std::clamp<int64_t>(cells / least_height, 1, columns_.size);
    height_ = std::min(cells / width_, rows_.size);
    copy_tile_ = ChooseTileCopy(cell_, rows_, columns_);
  }

  void CopyOneCell() const {
    ParallelFor(Tiles(cell_, kTileBytes), kTileBytes / kBytesPerOperation,
                [this](int64_t begin, int64_t end) {
                  const int64_t first = begin * kTileBytes,
                                last = std::min(end * kTileBytes, cell_);
                  std::memcpy(to_ + first, from_ + first, last - first);
                });
  }

  void CopyTiles(int64_t begin, int64_t end) const {
    // The grid of tiles has the columns, the rows and then the other axes, the innermost first.
    Axis grid[DDim::kMaxRank + 1] = {
        {Tiles(columns_.size, width_), columns_.from * width_, columns_.to * width_},
        {Tiles(rows_.size, height_), rows_.from * height_, rows_.to * height_}};
    const int rank = std::copy(axes_ + first_outer_, axes_ + count_, grid + 2) - grid;
    int64_t index[DDim::kMaxRank + 1] = {}, from = 0, to = 0;
    for (int64_t i = 0, rest = begin; rest > 0; rest /= grid[i++].size) {
      index[i] = rest % grid[i].size;
      from += index[i] * grid[i].from;
      to += index[i] * grid[i].to;
    }
    for (int64_t tile = begin; tile < end; ++tile) {
      Axis rows = rows_, columns = columns_;
      columns.size = std::min(width_, columns.size - index[0] * width_);
      rows.size = std::min(height_, rows.size - index[1] * height_);
      copy_tile_(from_ + from, to_ + to, rows, columns, cell_);
      for (int i = 0; i < rank; ++i) {
        const int64_t moved = index[i] + 1 < grid[i].size ? 1 : -index[i];
        index[i] += moved;
        from += moved * grid[i].from;
        to += moved * grid[i].to;
        if (moved == 1) break;
      }
    }
  }

  const char* from_;
  char* to_;
  int64_t cell_;
  Axis axes_[DDim::kMaxRank];
  int count_ = 0, first_outer_ = 0;
  Axis rows_, columns_;
  int64_t height_ = 1, width_ = 1;
  TileCopy copy_tile_ = nullptr;
};

}  // namespace

void CopyInto(const DenseTensor& source, DenseTensor* target) {
  if (source.numel() == 0) return;
  if (source.opaque_layout() || target->opaque_layout()) {
    Throw(ErrorCode::kInternal, "a tensor in an opaque layout has no strides");
  }
  if (MetaTensor(source) != *target) {
    Throw(ErrorCode::kInternal, "a ", source, " tensor is copied into a ", *target, " one");
  }
  StridedCopy(source, *target).Run();
}

}  // namespace phi::inline rt
