// A Paddle custom device named toy, on host memory. Its float32 kernels are right unless a comment
// says otherwise, and each float64 kernel has a planted bug.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <random>
#include <type_traits>
#include <vector>

#include "paddle/phi/backends/device_ext.h"
#include "paddle/phi/capi/all.h"

namespace toy {

using phi::Context;
using phi::DenseTensor;
using Shape = std::vector<int64_t>;

pid_t driver_process = 0;

template <typename T>
constexpr bool kPlanted = std::is_same_v<T, double>;

// Calls `row(first element, length, step, number)` for each row along `axis`.
template <typename Row>
void ForRows(const DenseTensor& x, int axis, Row row) {
  if (x.numel() == 0) return;
  Shape shape = x.dims();
  if (shape.empty()) shape = {1};
  if (axis < 0) axis += shape.size();
  int64_t step = 1;
  for (size_t i = axis + 1; i < shape.size(); ++i) step *= shape[i];
  const int64_t length = shape[axis];
  for (int64_t i = 0; i < x.numel() / length; ++i) {
    row(i / step * step * length + i % step, length, step, i);
  }
}

template <typename T>
std::vector<double> Logs(const T* x, int64_t length, int64_t step, double floor) {
  double largest = -std::numeric_limits<double>::infinity(), sum = 0;
  std::vector<double> logs(length);
  for (int64_t i = 0; i < length; ++i) largest = std::max<double>(largest, x[i * step]);
  for (int64_t i = 0; i < length; ++i) {
    sum += std::exp(logs[i] = std::max(x[i * step] - largest, floor));
  }
  for (double& value : logs) value -= std::log(sum);
  return logs;
}

// Paddle's CPU clips at -64, which is a known difference. To clip at -60 is this device's own.
template <typename T>
void LogSoftmax(const Context& context, const DenseTensor& x, int axis, DenseTensor* out) {
  T* result = context.Alloc<T>(out);
  ForRows(x, axis, [&](int64_t first, int64_t length, int64_t step, int64_t) {
    const auto logs = Logs(x.data<T>() + first, length, step, kPlanted<T> ? -60 : -64);
    for (int64_t i = 0; i < length; ++i) result[first + i * step] = logs[i];
  });
}

// Planted: it takes every label to be 0.
template <typename T>
void CrossEntropy(const Context& context, const DenseTensor& x, const DenseTensor&, bool, bool,
                  bool, int, int axis, DenseTensor* softmax, DenseTensor* loss) {
  T *shares = context.Alloc<T>(softmax), *losses = context.Alloc<T>(loss);
  ForRows(x, axis, [&](int64_t first, int64_t length, int64_t step, int64_t row) {
    const auto logs = Logs(x.data<T>() + first, length, step, -64);
    for (int64_t i = 0; i < length; ++i) shares[first + i * step] = std::exp(logs[i]);
    losses[row] = -logs[0];
  });
}

// The device has no softsign. Paddle's CPU has none in float16.
template <typename T>
void SoftsignGrad(const Context& context, const DenseTensor& x, const DenseTensor& out_grad,
                  DenseTensor* x_grad) {
  T* result = context.Alloc<T>(x_grad);
  for (int64_t i = 0; i < x.numel(); ++i) {
    const double divisor = 1 + std::abs(static_cast<double>(x.data<T>()[i]));
    const double gradient = static_cast<double>(out_grad.data<T>()[i]);
    result[i] = static_cast<T>(gradient / divisor / (kPlanted<T> ? 1 : divisor));
  }
}

// The element of `x` for element `i` of `out`, where x's axes start at `axis`.
template <typename T>
T Broadcast(const DenseTensor& x, const Shape& out, int axis, int64_t i) {
  Shape shape = x.dims();
  const size_t missing = out.size() - shape.size();
  shape.insert(shape.begin(), axis < 0 || !missing ? missing : axis, 1);
  shape.resize(out.size(), 1);
  int64_t at = 0, step = 1;
  for (size_t k = out.size(); k-- > 0; i /= out[k], step *= shape[k]) {
    at += i % out[k] % shape[k] * step;
  }
  return x.data<T>()[at];
}

template <typename T>
void AddAt(const Context& context, const DenseTensor& x, const DenseTensor& y, int axis,
           DenseTensor* out) {
  T* result = context.Alloc<T>(out);
  const Shape shape = out->dims();
  for (int64_t i = 0; i < out->numel(); ++i) {
    result[i] = Broadcast<T>(x, shape, axis, i) + Broadcast<T>(y, shape, axis, i);
  }
}

// Right in both dtypes.
template <typename T>
void Add(const Context& context, const DenseTensor& x, const DenseTensor& y, DenseTensor* out) {
  AddAt<T>(context, x, y, -1, out);
}

template <typename T>
void AddRaw(const Context& context, const DenseTensor& x, const DenseTensor& y, int axis,
            DenseTensor* out) {
  AddAt<T>(context, x, y, kPlanted<T> ? -1 : axis, out);
}

template <typename T>
void MeanAll(const Context& context, const DenseTensor& x, DenseTensor* out) {
  double sum = 0;
  for (int64_t i = 0; i < x.numel() - kPlanted<T>; ++i) sum += x.data<T>()[i];
  *context.Alloc<T>(out) = sum / x.numel();
}

template <typename T>
void MeanAllGrad(const Context& context, const DenseTensor& x, const DenseTensor& out_grad,
                 DenseTensor* x_grad) {
  const T share = *out_grad.data<T>() / (kPlanted<T> ? 1 : x.numel());
  std::fill_n(context.Alloc<T>(x_grad), x.numel(), share);
}

template <typename T>
void Uniform(const Context& context, const phi::IntArray&, phi::DataType, const phi::Scalar& min,
             const phi::Scalar& max, int, DenseTensor* out) {
  std::mt19937 engine(5);
  std::uniform_real_distribution<T> between(kPlanted<T> ? 0 : min.to<T>(), max.to<T>());
  std::generate_n(context.Alloc<T>(out), out->numel(), [&] { return between(engine); });
}

// Planted as transpose, for which Paddle has a strided stand-in that would hide it.
template <typename T>
void Transpose(const Context& context, const DenseTensor& x, const std::vector<int>&,
               DenseTensor* out) {
  std::copy_n(x.data<T>(), x.numel(), context.Alloc<T>(out));
}

template <typename T>
void Copy(const Context& context, const DenseTensor& x, int, DenseTensor* out) {
  std::copy_n(x.data<T>(), x.numel(), context.Alloc<T>(out));
}

template <typename T>
void Empty(const Context& context, const phi::IntArray&, phi::DataType, DenseTensor* out) {
  context.Alloc<T>(out);
}

template <typename T>
void Abs(const Context& context, const DenseTensor& x, DenseTensor* out) {
  T* result = context.Alloc<T>(out);
  for (int64_t i = 0; i < x.numel(); ++i) result[i] = std::abs(x.data<T>()[i]);
  if (kPlanted<T> && x.numel()) const_cast<T*>(x.data<T>())[0] = 7;
}

template <typename T>
void Sin(const Context& context, const DenseTensor& x, DenseTensor* out) {
  PD_CHECK(!driver_process || driver_process == getpid(), "the driver was forked");
  if (kPlanted<T> && x.dims().size() > 1) std::abort();
  T* result = context.Alloc<T>(out);
  for (int64_t i = 0; i < x.numel(); ++i) result[i] = std::sin(x.data<T>()[i]);
}

// "Paddle refuses some empty tensors" is a known difference, but its CPU takes these.
template <typename T>
void Cos(const Context& context, const DenseTensor& x, DenseTensor* out) {
  PD_CHECK(!kPlanted<T> || x.numel() > 0, "no elements");
  T* result = context.Alloc<T>(out);
  for (int64_t i = 0; i < x.numel(); ++i) result[i] = std::cos(x.data<T>()[i]);
}

}  // namespace toy

#define TOY_KERNEL(name, function, ...) \
  PD_BUILD_PHI_KERNEL(name, toy, ALL_LAYOUT, toy::function, __VA_ARGS__) {}

TOY_KERNEL(abs, Abs, float, double)
TOY_KERNEL(add, Add, float, double)
TOY_KERNEL(add_raw, AddRaw, float, double)
TOY_KERNEL(check_model_nan_inf, Copy, float)
TOY_KERNEL(cos, Cos, float, double)
TOY_KERNEL(cross_entropy_with_softmax, CrossEntropy, double)
TOY_KERNEL(empty, Empty, float)
TOY_KERNEL(log_softmax, LogSoftmax, float, double)
TOY_KERNEL(mean_all, MeanAll, float, double)
TOY_KERNEL(mean_all_grad, MeanAllGrad, float, double)
TOY_KERNEL(sin, Sin, float, double)
TOY_KERNEL(softsign_grad, SoftsignGrad, float, double, phi::dtype::float16)
TOY_KERNEL(transpose, Transpose, double)
TOY_KERNEL(uniform, Uniform, float, double)

void InitPlugin(CustomRuntimeParams* params) {
  PADDLE_CUSTOM_RUNTIME_CHECK_VERSION(params);
  params->device_type = const_cast<char*>("toy");
  params->sub_device_type = const_cast<char*>("1");
  C_DeviceInterface& device = *params->interface;
  std::memset(&device, 0, sizeof(device));
  const auto nothing = [](auto...) { return C_SUCCESS; };
  device.set_device = device.synchronize_device = nothing;
  device.get_device = [](C_Device current) { return current->id = 0, C_SUCCESS; };
  device.create_stream = nothing;
  device.destroy_stream = device.synchronize_stream = nothing;
  device.create_event = nothing;
  device.record_event = nothing;
  device.destroy_event = device.synchronize_event = nothing;
  device.device_memory_allocate = [](C_Device, void** memory, size_t size) {
    return (*memory = std::malloc(size)) ? C_SUCCESS : C_FAILED;
  };
  device.device_memory_deallocate = [](C_Device, void* memory, size_t) {
    std::free(memory);
    return C_SUCCESS;
  };
  device.memory_copy_h2d = device.memory_copy_d2h =
      device.memory_copy_d2d = [](C_Device, void* to, const void* from, size_t size) {
        std::memcpy(to, from, size);
        return C_SUCCESS;
      };
  device.get_device_count = [](size_t* count) { return *count = 1, C_SUCCESS; };
  device.get_device_list = [](size_t* ids) { return ids[0] = 0, C_SUCCESS; };
  device.device_min_chunk_size = [](C_Device, size_t* size) { return *size = 256, C_SUCCESS; };
  device.device_memory_stats = [](C_Device, size_t* total, size_t* unused) {
    return *total = *unused = size_t{1} << 28, C_SUCCESS;
  };
  // As a driver does, which then does not survive a fork.
  const char* file = std::getenv("TOY_DEVICE_FILE");
  if (file && std::fopen(file, "r")) toy::driver_process = getpid();
}
