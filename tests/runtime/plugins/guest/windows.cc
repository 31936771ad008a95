#include "phi/ops/windows.h"

namespace phi {

void WindowsInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor* weight, int width,
                      MetaTensor* sums, MetaTensor* first) {
  PHI_CHECK(x.rank() == 2 && width > 0 && width <= x.dims()[1], "no window fits ", x.dims());
  PHI_CHECK(!weight || (weight->numel() == 1 && weight->dtype() == x.dtype()), "a wrong weight");
  *sums = {x.dtype(), {x.dims()[0], (x.dims()[1] - width) / 2 + 1}};
  *first = x;
}

template <typename T, typename Context>
void WindowsKernel(const Context& dev_ctx, const DenseTensor& x,
                   const optional<DenseTensor>& weight, int width, DenseTensor* sums,
                   DenseTensor* first) {
  T* out = dev_ctx.template Alloc<T>(sums);
  const int64_t count = sums->dims()[1];
  for (int64_t i = 0; i < sums->numel(); ++i) {
    const T* window = x.data<T>() + i / count * x.dims()[1] + i % count * 2;
    T sum = 0;
    for (int k = 0; k < width; ++k) sum += window[k];
    out[i] = weight ? sum * *weight->data<T>() : sum;
  }
  *first = x;
}

}  // namespace phi

PD_REGISTER_KERNEL(windows, CPU, ALL_LAYOUT, phi::WindowsKernel, float, double) {}
