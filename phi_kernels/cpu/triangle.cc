#include <algorithm>
#include <cstring>

#include "impl/blocks/blocks.h"
#include "impl/kernels/untyped_kernels.h"
#include "phi/ops/tril.h"
#include "phi/ops/tril_grad.h"
#include "phi/ops/triu.h"
#include "phi/ops/triu_grad.h"

namespace phi {
namespace {

void KeepTriangle(const CPUContext& dev_ctx, const DenseTensor& x, int64_t diagonal, bool is_lower,
                  DenseTensor* out) {
  *out = dev_ctx.Empty(x);
  const int64_t height = x.dims()[x.rank() - 2], width = x.dims()[x.rank() - 1];
  const int64_t size = SizeOf(x.dtype()), length = width * size;
  ParallelFor(x.numel() / width, 1 + length / 8, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const char* from = static_cast<const char*>(x.raw_data()) + row * length;
      char* to = static_cast<char*>(out->raw_data()) + row * length;
      const int64_t cut = std::clamp<int64_t>(row % height + diagonal + is_lower, 0, width) * size;
      if (is_lower) {
        std::memcpy(to, from, cut);
        std::memset(to + cut, 0, length - cut);
      } else {
        std::memset(to, 0, cut);
        std::memcpy(to + cut, from + cut, length - cut);
      }
    }
  });
}

}  // namespace

template <typename T, typename Context>
void TrilKernel(const Context& dev_ctx, const DenseTensor& x, int diagonal, DenseTensor* out) {
  KeepTriangle(dev_ctx, x, diagonal, true, out);
}

template <typename T, typename Context>
void TriuKernel(const Context& dev_ctx, const DenseTensor& x, int diagonal, DenseTensor* out) {
  KeepTriangle(dev_ctx, x, diagonal, false, out);
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  const UntypedKernels<CPUContext> any(module, DataLayout::ALL_LAYOUT, kDataTypes);
  PHI_ADD_UNTYPED(any, CPUContext, tril, TrilKernel);
  PHI_ADD_UNTYPED(any, CPUContext, tril_grad, TrilKernel);
  PHI_ADD_UNTYPED(any, CPUContext, triu, TriuKernel);
  PHI_ADD_UNTYPED(any, CPUContext, triu_grad, TriuKernel);
}
