// Packs a matrix into panels. As in a filter, the last vector of columns is moved back if it would
// stick out, and any vectors after it are zeros.
#pragma once

#include "simd/loops/weight_formats.h"

namespace phi::simd {
namespace {

// Calls `use(k, step)` for each of the depths.
template <typename Use>
PHI_INLINE void ForEachStep(const MatrixView& matrix, Range depths, int64_t panel, Use use) {
  const int64_t first = panel * kPanelWidth;
  const int used = UsedVectors(panel, matrix.columns);
  int64_t k = depths.begin;
  // A transposed matrix is turned in squares.
  for (; matrix.depth_stride == 1 && matrix.columns >= kLanes && k + kLanes <= depths.end;
       k += kLanes) {
    Step steps[kLanes];
    for (int j = 0; j < kPanelVectors; ++j) {
      Vector square[kLanes] = {};
      if (j < used) {
        const int64_t column = VectorStart(first + j * kLanes, matrix.columns);
        PHI_UNROLL for (int i = 0; i < kLanes; ++i) {
          square[i] = Load(matrix.data + (column + i) * matrix.column_stride + k);
        }
        Transpose(square);
      }
      PHI_UNROLL for (int i = 0; i < kLanes; ++i) steps[i][j] = square[i];
    }
    for (int i = 0; i < kLanes; ++i) use(k + i, steps[i]);
  }
  const FilterView filter{matrix.data,
                          matrix.columns,
                          matrix.depth,
                          1,
                          1,
                          matrix.column_stride,
                          matrix.depth_stride,
                          0,
                          0};
  for (; k < depths.end; ++k) {
    Step step;
    PHI_UNROLL for (int j = 0; j < kPanelVectors; ++j) {
      step[j] = j < used ? GatherWeights(filter, first + j * kLanes, k, 0, 0) : Vector{};
    }
    use(k, step);
  }
}

// Collects the bits that a format would change.
template <WeightFormat kFormat>
class Losses {
 public:
  PHI_INLINE void Add(const Step& step) {
    for (const Vector x : step) {
      if constexpr (kFormat == kBf16) lost_ |= Bits(x) & ~kHighHalf;
      if constexpr (kFormat == kF16) lost_ |= Bits(x) ^ Bits(FromFloat16(ToFloat16(x)));
    }
  }

  PHI_INLINE bool AreNone() const {
    uint32_t any = 0;
    for (int lane = 0; lane < kLanes; ++lane) any |= lost_[lane];
    return any == 0;
  }

 private:
  Bits lost_ = {};
};

template <WeightFormat kFormat>
bool PackFloatsAs(const MatrixView matrix, Range depths, Range panels, char* packed) {
  Losses<kFormat> losses;
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    ForEachStep(matrix, depths, panel, [&](int64_t k, const Step& step) {
      losses.Add(step);
      WriteFloats<kFormat>(packed + (panel * matrix.depth + k) * StepBytes(kFormat), step);
    });
  }
  return losses.AreNone();
}

bool PackFloats(const MatrixView& matrix, WeightFormat format, Range depths, Range panels,
                void* packed) {
  const auto pack = format == kBf16  ? PackFloatsAs<kBf16>
                    : format == kF16 ? PackFloatsAs<kF16>
                                     : PackFloatsAs<kF32>;
  return pack(matrix, depths, panels, static_cast<char*>(packed));
}

template <WeightFormat kFormat>
void PackIntegersAs(const IntegerMatrixView matrix, Range panels, char* packed) {
  constexpr int kPerByte = 8 / kBits<kFormat>, kMask = (1 << kBits<kFormat>)-1;
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    // Columns that do not exist repeat the last, and get a scale of 0.
    const uint8_t* columns[kPanelWidth];
    for (int i = 0; i < kPanelWidth; ++i) {
      const int64_t start = VectorStart(panel * kPanelWidth + i / kLanes * kLanes, matrix.columns);
      columns[i] = matrix.data + Min(start + i % kLanes, matrix.columns - 1) * matrix.column_bytes;
    }
    char* to = packed + panel * matrix.depth * StepBytes(kFormat);
    for (int64_t k = 0; k < matrix.depth; k += kPerByte) {
      uint8_t bytes[kPanelWidth], integers[kPanelWidth];
      for (int i = 0; i < kPanelWidth; ++i) bytes[i] = columns[i][k / kPerByte];
      PHI_UNROLL for (int part = 0; part < kPerByte; ++part) {
        if (k + part >= matrix.depth) break;
        for (int i = 0; i < kPanelWidth; ++i)
          integers[i] = bytes[i] >> part * kBits<kFormat> & kMask;
        WriteIntegers<kFormat>(to, integers);
        to += StepBytes(kFormat);
      }
    }
  }
}

void PackIntegers(const IntegerMatrixView& matrix, WeightFormat format, Range panels,
                  void* packed) {
  const auto pack = format == kU8   ? PackIntegersAs<kU8>
                    : format == kU4 ? PackIntegersAs<kU4>
                                    : PackIntegersAs<kU2>;
  pack(matrix, panels, static_cast<char*>(packed));
}

}  // namespace
}  // namespace phi::simd
