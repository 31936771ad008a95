#include "cuda/kernels/sparse.h"

#include <bit>

#include "blocks.h"
#include "impl/kernels/sparse_kernels.h"
#include "phi/core/device.h"

namespace phi {
namespace {

DenseTensor EmptyWords(const GPUContext& dev_ctx, int64_t count) {
  return dev_ctx.Empty({DataType::INT64, {count}});
}

// Waits for the stream.
int64_t ReadWord(const DenseTensor& word) { return *ToPlace(word, CPUPlace()).data<int64_t>(); }

// Replaces each value with the sum of those before it, and returns a tensor with the sum of all.
DenseTensor SumPrefixes(const GPUContext& dev_ctx, DenseTensor& values) {
  DenseTensor totals = EmptyWords(dev_ctx, cuda::CeilDiv(values.numel(), cuda::kScanStripe));
  cuda::ScanArgs args{values.data<int64_t>(), values.numel(), totals.data<int64_t>()};
  PHI_CUDA_CHECK(cuda::LaunchSumStripes(dev_ctx.queue(), args));
  const bool is_top = totals.numel() == 1;
  const DenseTensor total = is_top ? totals : SumPrefixes(dev_ctx, totals);
  if (is_top) args.totals = nullptr;
  PHI_CUDA_CHECK(cuda::LaunchScanStripes(dev_ctx.queue(), args));
  return total;
}

// The entries of the keys that are not padding, in order. Throws if a key is out of range.
DenseTensor SortKeys(const GPUContext& dev_ctx, const SparsePush& push, int position_bits) {
  const int64_t rows = push.table->dims()[0];
  const DenseTensor keys =
      push.keys.dtype() == DataType::INT64
          ? push.keys
          : Copy(dev_ctx, push.keys, DataType::INT64, DDim::Axes(push.keys.rank()));
  int64_t count = keys.numel();
  DenseTensor from = EmptyWords(dev_ctx, count), to = EmptyWords(dev_ctx, count);
  DenseTensor bad_key = cuda::FullOfBits(dev_ctx, {DataType::INT64, {1}}, 0);
  PHI_CUDA_CHECK(cuda::LaunchPackKeys(
      dev_ctx.queue(),
      {static_cast<const int64_t*>(dev_ctx.Address(keys)), count, rows, push.padding_idx,
       position_bits, from.data<int64_t>(), bad_key.data<int64_t>()}));
  const int key_bits = std::bit_width<uint64_t>((rows - 1) | 1);
  for (int bit = 0; bit < key_bits && count > 0; bit += cuda::kDigitBits) {
    const int64_t stripes = cuda::CeilDiv(count, cuda::kSortStripe);
    DenseTensor offsets = EmptyWords(dev_ctx, cuda::kDigits * stripes);
    const cuda::SortPassArgs args{from.data<int64_t>(), to.data<int64_t>(),     count, stripes,
                                  position_bits + bit,  offsets.data<int64_t>()};
    PHI_CUDA_CHECK(cuda::LaunchCountDigits(dev_ctx.queue(), args));
    const DenseTensor kept = SumPrefixes(dev_ctx, offsets);
    PHI_CUDA_CHECK(cuda::LaunchScatterByDigit(dev_ctx.queue(), args));
    std::swap(from, to);
    if (bit > 0) continue;
    if (const int64_t key = ReadWord(bad_key)) push.RefuseKey(key);
    count = ReadWord(kept);
  }
  return from.View({count}, {1});
}

cuda::StridedRows RowsToUpdate(const GPUContext& dev_ctx, const DenseTensor* matrix) {
  if (!matrix) return {};
  return {static_cast<float*>(dev_ctx.AddressToOverwrite(*matrix)), matrix->strides()[0],
          matrix->strides()[1]};
}

}  // namespace

template <>
void PushRows(const GPUContext& dev_ctx, const SparsePush& push) {
  const int position_bits = std::bit_width<uint64_t>(push.keys.numel());
  const int64_t width = push.table->dims()[1];
  // Every level is allocated before the first row changes.
  std::vector<DenseTensor> entries{SortKeys(dev_ctx, push, position_bits)}, grads{push.grads};
  while (entries.back().numel() > cuda::kMergeChunk) {
    const int64_t count = 2 * cuda::CeilDiv(entries.back().numel(), cuda::kMergeChunk);
    entries.push_back(EmptyWords(dev_ctx, count));
    grads.push_back(dev_ctx.Empty({DataType::FLOAT32, {count, width}}));
  }
  const cuda::StridedRows table = RowsToUpdate(dev_ctx, push.table);
  const cuda::StridedRows moment = RowsToUpdate(dev_ctx, push.moment);
  for (size_t level = 0; level < entries.size(); ++level) {
    const bool is_last = level + 1 == entries.size();
    PHI_CUDA_CHECK(cuda::LaunchMerge(
        dev_ctx.queue(),
        {entries[level].data<int64_t>(), static_cast<const float*>(dev_ctx.Address(grads[level])),
         entries[level].numel(), width, position_bits,
         is_last ? nullptr : entries[level + 1].data<int64_t>(),
         is_last ? nullptr : grads[level + 1].data<float>(), table, moment,
         static_cast<float>(push.learning_rate), static_cast<float>(push.epsilon)}));
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(sparse_sgd, GPU, STRIDED, phi::SparseSgdKernel, float) {
  phi::cuda::NameNative(kernel);
  kernel->WorksInPlace();
}
PD_REGISTER_KERNEL(sparse_adagrad, GPU, STRIDED, phi::SparseAdagradKernel, float) {
  phi::cuda::NameNative(kernel);
  kernel->WorksInPlace();
}
