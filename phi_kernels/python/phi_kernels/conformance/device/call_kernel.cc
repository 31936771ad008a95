// Calls one registered kernel of Paddle's by name, as its executors do. forms.py compiles this
// against the installed Paddle, for kernels that no eager operator calls.

#include <cstdint>
#include <cstring>
#include <deque>
#include <stdexcept>
#include <string>
#include <vector>

#include "paddle/phi/backends/context_pool.h"
#include "paddle/phi/core/compat/convert_utils.h"
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/kernel_context.h"
#include "paddle/phi/core/kernel_factory.h"
#include "paddle/phi/core/tensor_utils.h"

namespace {

struct Argument {
  const char* type;     // as the YAML spells it; an output is "Tensor*"
  const int64_t* ints;  // a tensor's shape, or an attribute's whole numbers
  int64_t count;
  double real;
  int64_t dtype;
  void* data;  // on the host: a tensor's elements, or text. Null for an absent tensor

  std::vector<int64_t> Ints() const { return {ints, ints + count}; }
  phi::DenseTensorMeta Meta() const {
    return {static_cast<phi::DataType>(dtype), common::make_ddim(Ints())};
  }
};

phi::Place PlaceOf(const std::string& type, int id) {
  if (type == "cpu") return phi::CPUPlace();
  if (type == "gpu") return phi::GPUPlace(id);
  if (type == "xpu") return phi::XPUPlace(id);
  return phi::CustomPlace(type, id);
}

phi::Attribute AttributeOf(const Argument& given) {
  const std::string type = given.type;
  if (type == "bool") return given.ints[0] != 0;
  if (type == "int") return static_cast<int>(given.ints[0]);
  if (type == "int64_t") return given.ints[0];
  if (type == "float") return static_cast<float>(given.real);
  if (type == "double") return given.real;
  if (type == "Scalar") return given.count ? phi::Scalar(given.ints[0]) : phi::Scalar(given.real);
  if (type == "DataType") return static_cast<phi::DataType>(given.dtype);
  if (type == "IntArray") return phi::IntArray(given.Ints());
  if (type == "int[]") return std::vector<int>(given.ints, given.ints + given.count);
  if (type == "int64_t[]") return given.Ints();
  return std::string(static_cast<const char*>(given.data));
}

void Describe(const Argument& given, phi::DenseTensor* tensor) {
  const phi::DenseTensorMeta meta = given.Meta();
  tensor->set_meta(meta);  // The overload for temporaries takes only a tensor without any.
}

size_t Bytes(const phi::DenseTensor& tensor) {
  return tensor.numel() * phi::SizeOf(tensor.dtype());
}

// Copies every tensor back, inputs too. Returns what is wrong with an output, or nothing.
std::string Call(const char* name, const phi::Place& place, phi::DataType dtype,
                 const std::vector<Argument>& arguments) {
  const phi::Kernel& kernel = phi::KernelFactory::Instance().SelectKernel(
      name, {phi::TransToPhiBackend(place), phi::DataLayout::ALL_LAYOUT, dtype});
  if (!kernel.IsValid()) throw std::runtime_error("the kernel is not registered for every layout");
  phi::DeviceContext& device = *phi::DeviceContextPool::Instance().Get(place);
  phi::KernelContext context(&device);
  std::deque<std::pair<const Argument*, phi::DenseTensor>> tensors;
  for (const Argument& given : arguments) {
    const std::string type = given.type;
    if (type == "Tensor*") {
      phi::DenseTensor& out = tensors.emplace_back(&given, phi::DenseTensor()).second;
      if (given.data) Describe(given, &out);
      context.EmplaceBackOutput(&out);
    } else if (type != "Tensor") {
      context.EmplaceBackAttr(AttributeOf(given));
    } else if (!given.data) {
      context.EmplaceBackInput(nullptr);
    } else {
      phi::DenseTensor host, &input = tensors.emplace_back(&given, phi::DenseTensor()).second;
      Describe(given, &host);
      std::memcpy(host.mutable_data(phi::CPUPlace(), host.dtype()), given.data, Bytes(host));
      const bool stays = kernel.InputAt(context.InputsSize()).backend == phi::Backend::CPU;
      if (stays) {
        input = host;
      } else {
        phi::Copy(device, host, place, true, &input);
      }
      context.EmplaceBackInput(&input);
    }
  }
  kernel(&context);
  device.Wait();
  for (const auto& [given, tensor] : tensors) {
    if (!given->data) continue;
    const phi::DenseTensorMeta expected = given->Meta();
    if (tensor.dims() != expected.dims || tensor.dtype() != expected.dtype) {
      return "a tensor became " + phi::DataTypeToString(tensor.dtype()) + "[" +
             tensor.dims().to_str() + "]; expected " + phi::DataTypeToString(expected.dtype) + "[" +
             expected.dims.to_str() + "]";
    }
    if (tensor.numel() == 0) continue;
    if (!tensor.initialized()) return "an output has no memory";
    phi::DenseTensor host = tensor;
    if (tensor.place() != phi::CPUPlace()) {
      host = phi::DenseTensor();
      phi::Copy(device, tensor, phi::CPUPlace(), true, &host);
    }
    std::memcpy(given->data, host.data(), Bytes(host));
  }
  return "";
}

}  // namespace

// Returns 0, or 1 for a wrong shape or dtype, or 2 for an error. `problem` holds until the next
// call.
extern "C" int CallKernel(const char* name, const char* device_type, int device_id, int dtype,
                          const Argument* arguments, int count, const char** problem) {
  static std::string text;
  int status = 2;
  try {
    text = Call(name, PlaceOf(device_type, device_id), static_cast<phi::DataType>(dtype),
                {arguments, arguments + count});
    status = text.empty() ? 0 : 1;
  } catch (const std::exception& error) {
    text = error.what();
  }
  *problem = text.c_str();
  return status;
}
