// Registers kernels that read the dtype from their tensors, so that one instantiation serves all
// dtypes. As with PD_REGISTER_KERNEL, a function that differs from the YAML does not compile.
#pragma once

#include <span>

#include "phi/core/kernel_registry.h"

namespace phi {

// The T of such a kernel.
struct AnyType;

inline constexpr DataType kFloat32Only[] = {DataType::FLOAT32};
inline constexpr DataType kFloat32And64[] = {DataType::FLOAT32, DataType::FLOAT64};

template <typename Context>
class UntypedKernels {
 public:
  UntypedKernels(Module& module, DataLayout layout, std::span<const DataType> dtypes)
      : module_(module), layout_(layout), dtypes_(dtypes) {}

  template <typename Op, typename Op::template Kernel<Context> kernel>
  void Add() const {
    Add(Op::kKernelName, Op::kSignature, &Op::template Boxed<Context, kernel>);
  }

 private:
  [[gnu::noinline]] void Add(const char* name, const char* signature,
                             void (*boxed)(const DeviceContext&, const Call&)) const {
    for (DataType dtype : dtypes_) {
      module_.AddKernel(name, signature, Context::kBackend, layout_, dtype, boxed,
                        [](const KernelKey&, Kernel*) {});
    }
  }

  Module& module_;
  DataLayout layout_;
  std::span<const DataType> dtypes_;
};

}  // namespace phi

#define PHI_ADD_UNTYPED(kernels, Context, name, function) \
  (kernels).template Add<::phi::ops::name, &function<::phi::AnyType, Context>>()
