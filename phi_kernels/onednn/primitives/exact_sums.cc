// oneDNN's fast int8 kernels are inexact in three ways. Without VNNI, they saturate each pair of
// products at 16 bits, and they halve the weights if the input is signed. And all round their sums
// to float32. None of that happens to an unsigned input that is small enough, so we cut the input
// into such digits, and add up their results.
#include <atomic>
#include <bit>
#include <optional>

#include "impl/host/simd.h"
#include "onednn/primitives/low_precision.h"

namespace phi::inline rt {
namespace onednn {
namespace {

// float32 holds every integer below this.
constexpr int32_t kExactBelow = 1 << 24;
constexpr int32_t kLargestWeight = 128;

const simd::QuantizationLoops& Loops() { return *simd::BestLoops().quantization; }

// Returns whether any is not 0.
bool ExtractDigits(const DenseTensor& input, simd::Digit digit, DenseTensor& digits) {
  std::atomic<bool> found = false;
  ParallelFor(input.numel(), 1, [&](int64_t begin, int64_t end) {
    uint8_t* to = digits.data<uint8_t>() + begin;
    const bool any =
        input.dtype() == DataType::INT8
            ? Loops().int8.extract_digit(input.data<int8_t>() + begin, end - begin, digit, to)
            : Loops().uint8.extract_digit(input.data<uint8_t>() + begin, end - begin, digit, to);
    if (any) found = true;
  });
  return found;
}

bool MayBeRounded(const DenseTensor& sums) {
  return Loops().magnitude_bits(sums.data<int32_t>(), sums.numel()) >= kExactBelow;
}

void AddTimes(const DenseTensor& terms, int32_t factor, DenseTensor& total) {
  ParallelFor(total.numel(), 1, [&](int64_t begin, int64_t end) {
    Loops().add_times(total.data<int32_t>() + begin, end - begin, terms.data<int32_t>() + begin,
                      factor);
  });
}

bool UsesVnni(const Primitive& primitive) {
  const std::string_view name = primitive.desc().impl_info_str();
  return name.ends_with("_vnni") || name.ends_with("_amx");
}

}  // namespace

void CheckIntegerProduct(const DenseTensor& weights, int64_t depth) {
  if (weights.dtype() != DataType::INT8) {
    Throw(ErrorCode::kUnsupported, "oneDNN has no ", weights.dtype(), " weights");
  }
  if (depth > INT32_MAX / (UINT8_MAX * kLargestWeight)) {
    Throw(ErrorCode::kUnsupported, "a sum of ", depth, " products could overflow oneDNN's int32");
  }
}

bool SumsAreExactInFloat32(int64_t depth) {
  return depth * UINT8_MAX * kLargestWeight <= kExactBelow;
}

DenseTensor ExactSums(const OneDNNContext& dev_ctx, const Primitive& primitive,
                      const DenseTensor& input, const DenseTensor& weights, int64_t depth,
                      const DDim& dims, const DDim& order) {
  const bool is_signed = input.dtype() == DataType::INT8;
  // At least 1, since CheckIntegerProduct bounds the depth.
  const uint64_t largest_exact_digit = (kExactBelow - 1) / kLargestWeight / depth;
  const int always_exact_bits = std::bit_width(largest_exact_digit + 1) - 1;
  const auto note = [&](const auto&... parts) {
    if (Trace* trace = dev_ctx.trace()) trace->notes.push_back(StrCat(parts...));
  };

  // Gives nothing if digits of this width may have had their sums rounded.
  const auto sum_digits = [&](int bits) -> std::optional<DenseTensor> {
    const bool whole = bits == 8 && !is_signed;
    DenseTensor total, digits = whole ? input : dev_ctx.Empty({DataType::UINT8, {input.numel()}});
    for (int sign = 1; sign >= (is_signed ? -1 : 1); sign -= 2) {
      for (int shift = 0; shift < 8; shift += bits) {
        const bool any = whole || ExtractDigits(input, {sign, shift, (1 << bits) - 1}, digits);
        if (!any && total.initialized()) continue;
        const DenseTensor sums = dev_ctx.Empty({DataType::INT32, dims}, order);
        primitive.Run(
            dev_ctx,
            {{DNNL_ARG_SRC, &digits}, {DNNL_ARG_WEIGHTS, &weights}, {DNNL_ARG_DST, &sums}});
        if (bits > always_exact_bits && MayBeRounded(sums)) return std::nullopt;
        if (total.initialized()) {
          AddTimes(sums, sign * (1 << shift), total);
        } else {
          total = sums;
        }
      }
    }
    return total;
  };

  // Two products of a weight and a magnitude up to 128 fit in 16 bits.
  const bool splits_top_bit = !is_signed && !UsesVnni(primitive);
  if (is_signed) note("exact: the positive and the negative inputs are summed apart");
  if (splits_top_bit) note("exact without VNNI: the inputs' top bit is summed apart");
  if (auto total = sum_digits(splits_top_bit ? 7 : 8)) return *total;
  note("exact beyond 2^24: summed again, ", always_exact_bits, " bits of the inputs at a time");
  return *sum_digits(always_exact_bits);
}

}  // namespace onednn
}  // namespace phi::inline rt
