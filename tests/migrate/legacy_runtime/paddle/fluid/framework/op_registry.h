// The least of a fluid-style framework that the legacy test kernels need in order to run.
#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

namespace paddle::platform {

struct Place {};
inline bool is_cpu_place(Place) { return true; }

namespace errors {
template <typename... Values>
std::runtime_error InvalidArgument(const char* format, const Values&...) {
  return std::runtime_error(format);
}
inline std::runtime_error Unimplemented(const char* text) { return std::runtime_error(text); }
}  // namespace errors

}  // namespace paddle::platform

#define PADDLE_THROW(error) throw error
#define PADDLE_ENFORCE_EQ(a, b, error) \
  if ((a) != (b)) throw error

namespace paddle::framework {

using DDim = std::vector<int64_t>;
inline std::vector<int64_t> vectorize(const DDim& dims) { return dims; }
inline std::string GradVarName(const std::string& name) { return name + "@GRAD"; }

class Tensor {
 public:
  const DDim& dims() const { return dims_; }
  void Resize(const DDim& dims) { dims_ = dims; }
  int64_t numel() const {
    return std::accumulate(dims_.begin(), dims_.end(), int64_t{1}, std::multiplies<>());
  }
  template <typename T>
  const T* data() const {
    return values_.data();
  }
  template <typename T>
  T* mutable_data(platform::Place) {
    values_.resize(numel());
    return values_.data();
  }
  template <typename T>
  T* mutable_data(const DDim& dims, platform::Place place) {
    Resize(dims);
    return mutable_data<T>(place);
  }

 private:
  DDim dims_;
  std::vector<float> values_;
};

struct ExecutionContext {
  std::map<std::string, Tensor> inputs;
  mutable std::map<std::string, Tensor> outputs;
  std::map<std::string, std::any> attributes;

  bool HasInput(const std::string& name) const { return inputs.count(name) != 0; }
  bool HasAttr(const std::string& name) const { return attributes.count(name) != 0; }
  template <typename T>
  const T* Input(const std::string& name) const {
    return HasInput(name) ? &inputs.at(name) : nullptr;
  }
  template <typename T>
  T* Output(const std::string& name) const {
    return outputs.count(name) ? &outputs.at(name) : nullptr;
  }
  template <typename T>
  const T& Attr(const std::string& name) const {
    return std::any_cast<const T&>(attributes.at(name));
  }
  platform::Place GetPlace() const { return {}; }
  template <typename Context>
  const Context& device_context() const {
    return Context::tls();
  }
};

template <typename T>
class OpKernel {
 public:
  virtual ~OpKernel() = default;
  virtual void Compute(const ExecutionContext& ctx) const = 0;
};

inline std::map<std::string, std::shared_ptr<OpKernel<float>>> kernels;

}  // namespace paddle::framework

#define REGISTER_OP_KERNEL(op, library, place, kernel)                     \
  static const auto& registered_##op = ::paddle::framework::kernels[#op] = \
      std::make_shared<kernel>()
