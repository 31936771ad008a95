// The loss and the optimisers.
#include "impl/kernels/loss_kernels.h"
#include "impl/kernels/optimizer_kernels.h"
#include "impl/kernels/sparse_kernels.h"
#include "phi/onednn/onednn_context.h"

namespace phi {

template <>
void PushRows(const OneDNNContext& dev_ctx, const SparsePush& push) {
  PushOnHost(dev_ctx, push);
}

}  // namespace phi

PD_REGISTER_KERNEL(cross_entropy_with_softmax, OneDNN, STRIDED, phi::CrossEntropyWithSoftmaxKernel,
                   float) {}
PD_REGISTER_KERNEL(cross_entropy_with_softmax_grad, OneDNN, STRIDED,
                   phi::CrossEntropyWithSoftmaxGradKernel, float) {}
PD_REGISTER_KERNEL(momentum, OneDNN, STRIDED, phi::MomentumKernel, float) {}
PD_REGISTER_KERNEL(adam, OneDNN, STRIDED, phi::AdamKernel, float) {}
PD_REGISTER_KERNEL(sparse_sgd, OneDNN, STRIDED, phi::SparseSgdKernel, float) {
  kernel->WorksInPlace();
}
PD_REGISTER_KERNEL(sparse_adagrad, OneDNN, STRIDED, phi::SparseAdagradKernel, float) {
  kernel->WorksInPlace();
}
