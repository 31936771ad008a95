#pragma once

#include "phi/core/device_context.h"

namespace phi {

struct SparsePush {
  // Of any strides. With a moment the step is Adagrad's, and without one SGD's.
  DenseTensor *table, *moment;
  // Row-major and not empty. The keys are of any integer dtype.
  DenseTensor keys, grads;
  double learning_rate, epsilon;
  int64_t padding_idx;

  [[noreturn]] void RefuseKey(int64_t key) const {
    Throw(ErrorCode::kInvalidArgument, "keys holds ", key, "; expected 0 to ", table->dims()[0] - 1,
          ", a row of table ", table->dims());
  }
};

PHI_API void PushOnHost(const DeviceContext& dev_ctx, const SparsePush& push);

}  // namespace phi
