// One kernel for several operators that give their arguments the same names, such as pool2d and
// pool3d. It reads them from the operator's generated Args, so no signature is written out:
//
//   template <typename C>
//   struct Pool {
//     using Context = C;
//     template <typename T>
//     static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs);
//   };
#pragma once

#include <type_traits>

#include "phi/core/kernel_registry.h"

namespace phi {

template <typename Family, typename T, typename Op>
void RunFamily(const DeviceContext& dev_ctx, const Call& call) {
  Family::template Run<T>(static_cast<const typename Family::Context&>(dev_ctx), Op::Unbox(call),
                          call.outputs);
}

// Registers the family's kernel for each of `Ops` and `Ts`. `describe` does what the body of a
// PD_REGISTER_KERNEL does. It takes the Kernel*, and may take an Op before it.
template <typename Family, typename... Ts, typename Describe, typename... Ops>
void RegisterFamily(Module& module, DataLayout layout, Describe describe, Ops... operators) {
  const auto add = [&]<typename Op>([[maybe_unused]] Op op) {
    for (const auto& [dtype, run] : {std::pair(kDataTypeOf<Ts>, &RunFamily<Family, Ts, Op>)...}) {
      module.AddKernel(Op::kKernelName, Op::kSignature, Family::Context::kBackend, layout, dtype,
                       run, [](const KernelKey&, Kernel*) {});
      if constexpr (std::is_invocable_v<Describe, Kernel*>) {
        describe(&module.kernels.back());
      } else {
        describe(op, &module.kernels.back());
      }
    }
  };
  (add(operators), ...);
}

inline void KeepDefaults(Kernel*) {}

}  // namespace phi
