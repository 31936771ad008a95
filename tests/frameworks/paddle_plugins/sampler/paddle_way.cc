// A kernel and an InferMeta function as Paddle's own are written: out = x y' + 1 + gram_shift.
#include "glog/logging.h"
#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/core/kernel_registry.h"
#include "paddle/phi/kernels/full_kernel.h"
#include "paddle/phi/kernels/funcs/blas/blas.h"
#include "paddle/phi/kernels/funcs/eigen/common.h"

namespace phi {

void GramInferMeta(const MetaTensor& x, const MetaTensor& y, MetaTensor* out) {
  PADDLE_ENFORCE_EQ(x.dims()[1], y.dims()[1],
                    phi::errors::InvalidArgument("x has %d columns, unlike y", x.dims()[1]));
  out->set_dims(common::make_ddim({x.dims()[0], y.dims()[0]}));
  out->set_dtype(x.dtype());
}

template <typename T, typename Context>
void GramKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                DenseTensor* out) {
  VLOG(3) << "gram of " << x.dims();
  dev_ctx.template Alloc<T>(out);
  funcs::GetBlas<Context, T>(dev_ctx).MatMul(x, false, y, true, out);
  const DenseTensor ones = Full<T, Context>(dev_ctx, common::vectorize(out->dims()), 1);
  const T shift = paddle::get<float>(dev_ctx.GetDnnAttr("gram_shift"));
  auto result = EigenVector<T>::Flatten(*out);
  result.device(*dev_ctx.eigen_device()) = result + EigenVector<T>::Flatten(ones) + shift;
}

}  // namespace phi

PD_REGISTER_KERNEL(gram, CPU, ALL_LAYOUT, phi::GramKernel, float, double) {
  kernel->OutputAt(0).SetDataType(kernel_key.dtype());
  kernel->Honours(phi::extra::gram_shift);
}
