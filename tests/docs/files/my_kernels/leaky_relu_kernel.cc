template <typename T, typename Context>
void LeakyReluKernel(const Context& dev_ctx, const phi::DenseTensor& x, double alpha,
                     phi::DenseTensor* out) {}

PD_REGISTER_PLUGIN_KERNEL(leaky_relu, npu, ALL_LAYOUT, LeakyReluKernel, float, double) {}
