// The loss and the optimisers.
#include "impl/kernels/loss_kernels.h"
#include "impl/kernels/optimizer_kernels.h"
#include "impl/kernels/sparse_kernels.h"

namespace phi {

template <>
void PushRows(const CPUContext& dev_ctx, const SparsePush& push) {
  PushOnHost(dev_ctx, push);
}

}  // namespace phi

PD_REGISTER_KERNEL(cross_entropy_with_softmax, CPU, STRIDED, phi::CrossEntropyWithSoftmaxKernel,
                   float, double) {}
PD_REGISTER_KERNEL(cross_entropy_with_softmax_grad, CPU, STRIDED,
                   phi::CrossEntropyWithSoftmaxGradKernel, float, double) {}
PD_REGISTER_KERNEL(momentum, CPU, STRIDED, phi::MomentumKernel, float, double) {}
PD_REGISTER_KERNEL(adam, CPU, STRIDED, phi::AdamKernel, float, double) {}
PD_REGISTER_KERNEL(sparse_sgd, CPU, STRIDED, phi::SparseSgdKernel, float, double) {
  kernel->WorksInPlace();
}
PD_REGISTER_KERNEL(sparse_adagrad, CPU, STRIDED, phi::SparseAdagradKernel, float, double) {
  kernel->WorksInPlace();
}
