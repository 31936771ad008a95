// Runs one legacy kernel for a test, through ctypes.
#include <algorithm>

#include "paddle/fluid/framework/op_registry.h"

namespace {
paddle::framework::ExecutionContext call;
}

extern "C" {

void start_call() { call = {}; }
void set_bool(const char* name, int value) { call.attributes[name] = value != 0; }
void set_int(const char* name, int value) { call.attributes[name] = value; }
void set_float(const char* name, float value) { call.attributes[name] = value; }
void set_string(const char* name, const char* value) { call.attributes[name] = std::string(value); }
void set_ints(const char* name, const int* values, int count) {
  call.attributes[name] = std::vector<int>(values, values + count);
}

void set_input(const char* name, const int* sizes, int rank, const float* values) {
  auto& tensor = call.inputs[name];
  float* data = tensor.mutable_data<float>(paddle::framework::DDim(sizes, sizes + rank), {});
  std::copy_n(values, tensor.numel(), data);
}

void set_output_shape(const char* name, const int* sizes, int rank) {
  call.outputs[name].Resize(paddle::framework::DDim(sizes, sizes + rank));
}

// Null, or what went wrong.
const char* run_kernel(const char* op) {
  static std::string failure;
  try {
    paddle::framework::kernels.at(op)->Compute(call);
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}

void get_output(const char* name, float* values) {
  const auto& tensor = call.outputs.at(name);
  std::copy_n(tensor.data<float>(), tensor.numel(), values);
}
}
