// PD_REGISTER_KERNEL inside Paddle. The kernel goes to this library's own list, not to Paddle's
// registry, where it could not stand beside a kernel of the same name.
#pragma once

#include <type_traits>

#include "phi/paddle/call.h"

namespace phi::inline rt {

// One implementation of an operator for one dtype: `kernel` in the body of a registration.
class PluginKernel {
 public:
  using Boxed = void (*)(const DeviceContext& context, const Call& call);
  using WhyNot = std::string (*)(const Call& call);

  struct Key {
    // A field in our registrations, and a method in Paddle's.
    struct {
      DataType value;
      operator DataType() const { return value; }
      DataType operator()() const { return value; }
    } dtype;
  };
  // Paddle's registrations describe arguments. InferMeta does that here, and all are on the host.
  struct ArgDescription {
    ArgDescription SetBackend(auto) const { return {}; }
    ArgDescription SetDataLayout(auto) const { return {}; }
    ArgDescription SetDataType(auto) const { return {}; }
  };

  void SetName(std::string text) { name = std::move(text); }
  void SetWhyNot(WhyNot function) { why_not = function; }
  template <typename... Keys>
  void Honours(const Keys&... keys) {
    (honoured.push_back(&keys), ...);
  }
  void TakesOpaqueLayout() {}
  void WorksInPlace() {}
  ArgDescription InputAt(size_t) const { return {}; }
  ArgDescription OutputAt(size_t) const { return {}; }

  std::string_view kernel_name;
  DataType dtype;
  Boxed boxed;
  std::string name = {};
  WhyNot why_not = nullptr;
  std::vector<const ExtraInfo*> honoured = {};
};

// Everything that the library registers.
struct Module {
  std::vector<const ExtraInfo*> extras;
  std::vector<PluginKernel> kernels;
};

// Static initialisers only queue a function, since the keys that it names may not exist yet.
int QueueRegistration(void (*add)(Module&));
const Module& Registered();

// Whether `Function` has exactly one overload for T, and that one has the spec's type.
template <typename Function, typename Wanted, typename T>
concept MatchesSpec = requires { static_cast<Wanted>(Function::template Address<T>()); };

template <typename Op, typename Function, typename... Ts>
struct PluginRegistrar {
  static constexpr bool kMatches =
      (MatchesSpec<Function, typename Op::template Kernel<CPUContext>, Ts> && ...);

  static void AddAll(Module& module) {
    if constexpr (kMatches) (Add<Ts>(module), ...);
  }

  template <typename T>
  static void Add(Module& module) {
    module.kernels.push_back({Op::kKernelName, kDataTypeOf<T>,
                              &Op::template Boxed<CPUContext, Function::template Address<T>()>});
    Function::Body({{kDataTypeOf<T>}}, &module.kernels.back());
  }
};

}  // namespace phi::inline rt

#define PHI_REGISTER_AS(function, module)                           \
  static void function(::phi::rt::Module&);                         \
  [[maybe_unused]] static const int PHI_CONCAT(function, _queued) = \
      ::phi::QueueRegistration(&function);                          \
  static void function(::phi::rt::Module& module)

#define PHI_REGISTER(module) PHI_REGISTER_AS(PHI_CONCAT(phi_register_, __COUNTER__), module)

// Inputs are always row-major here, which every layout takes, and both backends are Paddle's CPU.
#define PD_REGISTER_KERNEL(name, backend, layout, function, ...) \
  PHI_REGISTER_KERNEL_AS(PHI_CONCAT(phi_kernel_, __COUNTER__), name, function, __VA_ARGS__)

#define PHI_REGISTER_KERNEL_AS(id, name, function, ...)                                     \
  namespace {                                                                               \
  struct id {                                                                               \
    template <typename T>                                                                   \
    static constexpr auto Address() -> decltype(&function<T, ::phi::CPUContext>) {          \
      return &function<T, ::phi::CPUContext>;                                               \
    }                                                                                       \
    static void Body(const ::phi::PluginKernel::Key&, ::phi::PluginKernel*);                \
  };                                                                                        \
  }                                                                                         \
  PHI_REGISTER_AS(PHI_CONCAT(id, _add), module) {                                           \
    using Registrar = ::phi::PluginRegistrar<::phi::ops::name, id, __VA_ARGS__>;            \
    static_assert(Registrar::kMatches,                                                      \
                  #function " differs from the YAML entry of " #name                        \
                            ", which asks for (const Context&, " PHI_SIGNATURE_##name ")"); \
    Registrar::AddAll(module);                                                              \
  }                                                                                         \
  void id::Body([[maybe_unused]] const ::phi::PluginKernel::Key& kernel_key,                \
                [[maybe_unused]] ::phi::PluginKernel* kernel)
