// PD_REGISTER_KERNEL(softmax, CPU, ALL_LAYOUT, phi::SoftmaxKernel, float, double) {
//   kernel->SetName("mine");
// }
//
// Include the operator's generated header, phi/ops/softmax.h, first. The body runs once a dtype,
// with `kernel_key` and `kernel`. A function that differs from the YAML does not compile.
#pragma once

#include <type_traits>

#include "phi/core/cpu_context.h"
#include "phi/core/module.h"

namespace phi::detail {

// Whether `Function` has exactly one overload for <T, Context>, and that one has the spec's type.
// A definition that differs from the generated declaration makes a second overload.
template <typename Function, typename Wanted, typename T, typename = void>
inline constexpr bool kMatchesSpec = false;
template <typename Function, typename Wanted, typename T>
inline constexpr bool
    kMatchesSpec<Function, Wanted, T, std::void_t<decltype(Function::template Address<T>())>> =
        std::is_convertible_v<decltype(Function::template Address<T>()), Wanted>;

template <typename Op, typename Context, typename Function, typename... Ts>
struct KernelRegistrar {
  using Wanted = typename Op::template Kernel<Context>;
  using Body = void (*)(const KernelKey&, Kernel*);
  static constexpr bool kMatches = (kMatchesSpec<Function, Wanted, Ts> && ...);

  static void AddAll(Module& module, DataLayout layout, Body body) {
    if constexpr (kMatches) (Add<Ts>(module, layout, body), ...);
  }

  template <typename T>
  static void Add(Module& module, DataLayout layout, Body body) {
    module.AddKernel(Op::kKernelName, Op::kSignature, Context::kBackend, layout, kDataTypeOf<T>,
                     &Op::template Boxed<Context, Function::template Address<T>()>, body);
  }
};

}  // namespace phi::detail

#define PD_REGISTER_KERNEL(name, backend, layout, function, ...)                              \
  PHI_REGISTER_KERNEL_AS(PHI_CONCAT(phi_kernel_, __COUNTER__), name, ::phi::backend##Context, \
                         layout, function, __VA_ARGS__)

#define PHI_REGISTER_KERNEL_AS(id, name, Context, layout, function, ...)                          \
  namespace {                                                                                     \
  struct id {                                                                                     \
    template <typename T>                                                                         \
    static constexpr auto Address() -> decltype(&function<T, Context>) {                          \
      return &function<T, Context>;                                                               \
    }                                                                                             \
    static void Body(const ::phi::KernelKey&, ::phi::Kernel*);                                    \
  };                                                                                              \
  }                                                                                               \
  PHI_REGISTER_AS(PHI_CONCAT(id, _add), module) {                                                 \
    using Registrar = ::phi::detail::KernelRegistrar<::phi::ops::name, Context, id, __VA_ARGS__>; \
    static_assert(Registrar::kMatches,                                                            \
                  #function " differs from the YAML entry of " #name                              \
                            ", which asks for (const Context&, " PHI_SIGNATURE_##name ")");       \
    Registrar::AddAll(module, ::phi::DataLayout::layout, &id::Body);                              \
  }                                                                                               \
  void id::Body([[maybe_unused]] const ::phi::KernelKey& kernel_key,                              \
                [[maybe_unused]] ::phi::Kernel* kernel)
