#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "phi/core/allocator.h"
#include "phi/core/call.h"
#include "phi/core/threading.h"

namespace phi::inline rt {

// Tells context classes apart without RTTI, and is the same number in every library.
enum class TypeTag : uint64_t {};

constexpr TypeTag TagOf(std::string_view backend) {
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (char c : backend) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return TypeTag{hash};
}

// A kernel's view of its backend and of the running call. Each thread has its own.
class PHI_API DeviceContext {
 public:
  // Makes `options` the context's for as long as it lives.
  class CallScope {
   public:
    CallScope(DeviceContext& context, const CallOptions& options)
        : context_(context), outer_(std::exchange(context.options_, &options)) {}
    CallScope(const CallScope&) = delete;
    ~CallScope() { context_.options_ = outer_; }

   private:
    DeviceContext& context_;
    const CallOptions* outer_;
  };

  DeviceContext(TypeTag tag, Allocator& allocator);
  DeviceContext(const DeviceContext&) = delete;
  virtual ~DeviceContext();

  TypeTag tag() const { return tag_; }
  Place GetPlace() const { return allocator_.place(); }
  // The running call's, or else the context's own.
  Allocator& allocator() const { return options_->allocator ? *options_->allocator : allocator_; }

  // Gives `tensor` row-major memory for its shape, which InferMeta has set on an output. As in
  // Paddle, a second call returns the same memory.
  template <typename T>
  T* Alloc(DenseTensor* tensor) const {
    if (!tensor->initialized() || tensor->dtype() != kDataTypeOf<T> || !tensor->is_contiguous()) {
      MetaTensor meta = *tensor;
      meta.set_dtype(kDataTypeOf<T>);
      *tensor = Empty(meta);
    }
    return tensor->data<T>();
  }
  // Uninitialised; `order` lists the axes from the outermost in memory to the innermost.
  DenseTensor Empty(const MetaTensor& meta, const DDim& order) const;
  DenseTensor Empty(const MetaTensor& meta) const { return Empty(meta, DDim::Axes(meta.rank())); }
  // How the dispatcher transforms an input whose layout a kernel does not take.
  virtual DenseTensor ToRowMajor(const DenseTensor& tensor) const;

  const CallOptions& options() const { return *options_; }
  const Extras& extras() const { return options_->extras; }
  template <typename T>
  bool HasDnnAttr(const Extra<T>& key) const {
    return extras().Find(key) != nullptr;
  }
  // The value, or the spec's default.
  template <typename T>
  const T& GetDnnAttr(const Extra<T>& key) const {
    return extras().Get(key);
  }
  bool HasDnnInput(const Extra<DenseTensor>& key) const { return HasDnnAttr(key); }
  // Null if it was not given.
  const DenseTensor* GetDnnInput(const Extra<DenseTensor>& key) const { return extras().Find(key); }

  // The same by name or alias, as Paddle's kernels spell it. Slower.
  bool HasDnnAttr(std::string_view name) const { return extras().Find(name) != nullptr; }
  const Attribute& GetDnnAttr(std::string_view name) const;
  bool HasDnnInput(std::string_view name) const { return GetDnnInput(name) != nullptr; }
  const DenseTensor* GetDnnInput(std::string_view name) const {
    return std::get_if<DenseTensor>(extras().Find(name));
  }

  // The state that `make()` built for an earlier call with this key and thread count, or a new one.
  template <typename Make>
  auto State(StateKey key, Make&& make) const {
    key.Add(NumThreads());
    StateStore& store = options_->state ? *options_->state : EagerStateCache();
    return store.FindOrMake(key, std::forward<Make>(make));
  }

  // Where a kernel reports to `explain`; null in an ordinary call.
  Trace* trace() const { return options_->trace; }

 private:
  TypeTag tag_;
  Allocator& allocator_;
  const CallOptions* options_;
};

}  // namespace phi::inline rt
