// The sparse optimisers, for any backend that can push.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/host/sparse_push.h"
#include "phi/ops/sparse_adagrad.h"
#include "phi/ops/sparse_sgd.h"

namespace phi {

// Updates the rows in place, or throws and changes nothing.
template <typename Context>
void PushRows(const Context& dev_ctx, const SparsePush& push);

// In a call in place, the output is the input already.
template <typename Context>
void StartFrom(const Context& dev_ctx, const DenseTensor& input, DenseTensor* out) {
  if (!out->IsSharedWith(input)) *out = Copy(dev_ctx, input, input.dtype(), {0, 1});
}

template <typename T, typename Context>
void SparseSgdKernel(const Context& dev_ctx, const DenseTensor& table, const DenseTensor& keys,
                     const DenseTensor& grads, double learning_rate, int64_t padding_idx,
                     DenseTensor* table_out) {
  StartFrom(dev_ctx, table, table_out);
  if (keys.numel() == 0) return;
  PushRows(dev_ctx, {table_out, nullptr, RowMajor(dev_ctx, keys), RowMajor(dev_ctx, grads),
                     learning_rate, 0, padding_idx});
}

template <typename T, typename Context>
void SparseAdagradKernel(const Context& dev_ctx, const DenseTensor& table, const DenseTensor& keys,
                         const DenseTensor& grads, const DenseTensor& moment, double learning_rate,
                         double epsilon, int64_t padding_idx, DenseTensor* table_out,
                         DenseTensor* moment_out) {
  StartFrom(dev_ctx, table, table_out);
  StartFrom(dev_ctx, moment, moment_out);
  if (keys.numel() == 0) return;
  PushRows(dev_ctx, {table_out, moment_out, RowMajor(dev_ctx, keys), RowMajor(dev_ctx, grads),
                     learning_rate, epsilon, padding_idx});
}

}  // namespace phi
