// A backend whose kernels are right, but for the one bug that the variable PLANTED_BUG names.
#include <unistd.h>

#include <cmath>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <limits>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "phi/core/registry.h"
#include "phi/infermeta/pool_geometry.h"
#include "phi/ops/cast.h"
#include "phi/ops/conv2d.h"
#include "phi/ops/matmul.h"
#include "phi/ops/multiply_grad.h"
#include "phi/ops/pool2d.h"
#include "phi/ops/relu.h"
#include "phi/ops/softmax.h"
#include "phi/ops/softmax_grad.h"

namespace phi {

struct PlantedContext : DeviceContext {
  static constexpr const char* kBackend = "planted";
  PlantedContext() : DeviceContext(TagOf(kBackend), HostAllocator()) {}
};

}  // namespace phi

namespace {

using phi::DenseTensor;
using Ints = std::vector<int>;

bool Bug(std::string_view name) {
  const char* planted = std::getenv("PLANTED_BUG");
  return planted && planted == name;
}

phi::DeviceContext& Context() {
  thread_local phi::PlantedContext context;
  return context;
}

phi::CallOptions OnCpu() {
  phi::CallOptions options;
  options.backend = &phi::Registry::Current().GetBackend("cpu");
  return options;
}

template <typename T, typename Context>
void Relu(const Context& dev_ctx, const DenseTensor& strided, DenseTensor* out) {
  const int64_t count = strided.numel();
  if (Bug("segfault") && count > 4) std::raise(SIGSEGV);
  if (Bug("exit") && strided.rank() == 3) _exit(0);
  if (Bug("exception") && count % 2 == 0) throw std::runtime_error("an even count");
  while (Bug("hang") && strided.rank() == 1) pause();
  if (Bug("flattened_output")) out->Resize({count});
  if (Bug("wrong_dtype")) {
    std::fill_n(dev_ctx.template Alloc<double>(out), count, 0);
    return;
  }

  const bool as_is = strided.is_contiguous() || (Bug("strides_ignored") && strided.is_dense());
  DenseTensor x = as_is ? strided : dev_ctx.ToRowMajor(strided);
  T* in = x.data<T>();
  T* result = dev_ctx.template Alloc<T>(out);
  if (Bug("alignment_assumed")) in -= reinterpret_cast<uintptr_t>(in) % 32 / sizeof(T);
  int64_t end = count;
  if (Bug("tail_unwritten") && count > 8) end -= count % 8;
  if (Bug("thread_remainder_dropped")) end -= count % phi::NumThreads();
  if (Bug("0d_skipped") && x.rank() == 0) end = 0;
  for (int64_t i = 0; i < end; ++i) result[i] = in[i] < 0 ? 0 : in[i];
  if (Bug("overrun")) std::fill_n(result + count, -count & 3, 0);
  if (Bug("underrun")) result[-1] = 0;
  if (Bug("read_past_the_input")) result[count - 1] += 0 * in[count];
  if (Bug("input_changed")) std::copy_n(result, count, in);
}

// The elements of one row along `axis` are `step` apart. Calls `visit(first, size, step)`.
template <typename Visitor>
void ForEachRow(const DenseTensor& x, int axis, Visitor visit) {
  if (x.rank() == 0) return visit(0, 1, 1);
  axis += axis < 0 ? x.rank() : 0;
  const int64_t size = x.dims()[axis], step = phi::product(x.dims().Slice(axis + 1, x.rank()));
  for (int64_t row = 0; row < x.numel() / size; ++row) {
    visit(row / step * step * size + row % step, size, step);
  }
}

// A race with its worst schedule: the first sum that a new thread stores is overwritten by another
// thread's before it is read back.
double ThroughSharedScratch(double sum) {
  static std::mutex mutex;
  static std::condition_variable stored;
  static double* unread = nullptr;
  thread_local bool is_new = gettid() != getpid();
  std::unique_lock lock(mutex);
  if (unread) *std::exchange(unread, nullptr) = sum;
  stored.notify_all();
  if (std::exchange(is_new, false)) {
    unread = &sum;
    stored.wait(lock, [&] { return unread != &sum; });
  }
  return sum;
}

template <typename T, typename Context>
void Softmax(const Context& dev_ctx, const DenseTensor& x, int axis, DenseTensor* out) {
  const T* in = x.data<T>();
  T* result = dev_ctx.template Alloc<T>(out);
  if (Bug("negative_axis_is_last") && axis < 0) axis = -1;
  ForEachRow(x, axis, [&](int64_t first, int64_t size, int64_t step) {
    const int64_t end = first + size * step;
    T largest = in[first];
    for (int64_t i = first; i < end; i += step) largest = std::max(largest, in[i]);
    if (Bug("exp_overflows")) largest = 0;
    T sum = 0;
    for (int64_t i = first; i < end; i += step) sum += result[i] = std::exp(in[i] - largest);
    if (Bug("scratch_shared_by_threads") && first == 0) sum = ThroughSharedScratch(sum);
    if (Bug("half_precision_sum")) sum = static_cast<float>(phi::float16(static_cast<T>(sum)));
    for (int64_t i = first; i < end; i += step) result[i] /= sum;
  });
}

template <typename T, typename Context>
void SoftmaxGrad(const Context& dev_ctx, const DenseTensor& out, const DenseTensor& out_grad,
                 int axis, DenseTensor* x_grad) {
  const T *y = out.data<T>(), *dy = out_grad.data<T>();
  T* dx = dev_ctx.template Alloc<T>(x_grad);
  ForEachRow(out, axis, [&](int64_t first, int64_t size, int64_t step) {
    const int64_t end = first + size * step;
    T dot = 0;
    for (int64_t i = first; i < end; i += step) dot += y[i] * dy[i];
    for (int64_t i = first; i < end; i += step) {
      dx[i] = y[i] * (dy[i] - (Bug("gradient_of_the_diagonal_only") ? y[i] * dy[i] : dot));
    }
  });
  if (Bug("gradient_off_by_a_thousandth")) {
    for (int64_t i = 0; i < out.numel(); ++i) dx[i] *= 1.001f;
  }
  if (Bug("one_gradient_element_wrong") && out.numel() > 20) dx[17] += 0.1f;
}

template <typename T, typename Context>
void MultiplyGrad(const Context&, const DenseTensor& x, const DenseTensor& y,
                  const DenseTensor& out_grad, int axis, DenseTensor* x_grad, DenseTensor* y_grad) {
  phi::api::multiply_grad(x, y, out_grad, axis, x_grad, y_grad, OnCpu());
  if (Bug("gradients_swapped") && x.dims() == y.dims()) std::swap(*x_grad, *y_grad);
  if (Bug("broadcast_gradient_averaged") && out_grad.numel() > 0) {
    for (int64_t i = 0; i < y.numel(); ++i) y_grad->data<T>()[i] /= out_grad.numel() / y.numel();
  }
}

template <typename T, typename Context>
void Matmul(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y, bool transpose_x,
            bool transpose_y, DenseTensor* out) {
  T* result = dev_ctx.template Alloc<T>(out);
  if (Bug("empty_sum_skipped") && x.numel() == 0) return;
  DenseTensor product;
  phi::api::matmul(x, y, transpose_x, transpose_y, &product, OnCpu());
  product = dev_ctx.ToRowMajor(product);
  for (int64_t i = 0; i < out->numel(); ++i) {
    result[i] = product.data<T>()[i] + (Bug("old_output_times_zero") ? 0 * result[i] : 0);
  }
}

template <typename T, typename Context>
void Pool(const Context& dev_ctx, const DenseTensor& x, const phi::IntArray& kernel_size,
          const Ints& strides, const Ints& paddings, bool ceil_mode, bool exclusive,
          const std::string& data_format, const std::string& pooling_type, bool global_pooling,
          bool adaptive, const std::string& padding_algorithm, DenseTensor* out) {
  phi::PoolGeometry g = phi::ResolvePool(
      x.dims(), {2, kernel_size.GetData(), strides, paddings, ceil_mode, exclusive, data_format,
                 pooling_type, global_pooling, adaptive, padding_algorithm});
  if (Bug("last_attribute_ignored") && !adaptive && !global_pooling) {
    g.pad_before = {paddings[0], paddings[paddings.size() / 2]};
  }
  if (Bug("cache_keyed_by_shapes")) {
    thread_local std::map<std::string, phi::PoolGeometry> cache;
    g = cache.try_emplace(phi::StrCat(x.dims(), out->dims(), data_format), g).first->second;
  }
  const bool last = g.format.channels_last && !Bug("nhwc_read_as_nchw");
  const auto offset = [&](const phi::DDim& dims, int64_t image, int64_t row, int64_t column) {
    const int64_t n = image / dims[1], c = image % dims[1], area = dims[2] * dims[3];
    const int64_t at = row * dims[3] + column;
    return last ? (n * area + at) * dims[1] + c : image * area + at;
  };
  const T* in = x.data<T>();
  T* result = dev_ctx.template Alloc<T>(out);
  const bool off_by_one = Bug("ceil_mode_off_by_one"), drops_nan = Bug("nan_dropped");
  const T start = Bug("max_starts_at_zero") ? 0 : -std::numeric_limits<T>::infinity();
  for (int64_t i = 0; i < out->numel(); ++i) {
    const int64_t column = i % g.output[3], row = i / g.output[3] % g.output[2];
    const int64_t image = i / g.output[3] / g.output[2];
    const bool overhangs = !g.adaptive && g.Overhang(1) && column == g.output[3] - 1;
    const auto rows = g.WindowAt(0, row),
               columns = g.WindowAt(1, column - (off_by_one && overhangs));
    T largest = start, sum = 0;
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      for (int64_t c = columns.begin; c < columns.end; ++c) {
        const T value = in[offset(g.input, image, r, c)];
        if (value > largest || (std::isnan(value) && !drops_nan)) largest = value;
        sum += value;
      }
    }
    T& pooled = result[offset(g.output, image, row, column)];
    if (rows.begin == rows.end || columns.begin == columns.end) {
      pooled = g.is_max ? std::numeric_limits<T>::lowest() : 0;
    } else {
      pooled = g.is_max ? largest : sum / (rows.divisor * columns.divisor);
    }
  }
}

template <typename T>
DenseTensor WithoutNaN(const DenseTensor& x) {
  DenseTensor copy;
  phi::api::cast(x, x.dtype(), &copy, OnCpu());
  T* values = copy.data<T>();
  std::replace_if(values, values + copy.numel(), [](T value) { return value != value; }, T{0});
  return copy;
}

template <typename T, typename Context>
void Conv(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& given_filter,
          const Ints& strides, const Ints& paddings, const std::string& padding_algorithm,
          const Ints& dilations, int groups, const std::string& data_format, DenseTensor* out) {
  namespace extra = phi::extra;
  phi::CallOptions options = OnCpu();
  options.extras = dev_ctx.extras();
  if (Bug("extra_ignored")) options.extras.Set(extra::fuse_activation, std::string());
  if (Bug("activation_swallows_nan") && dev_ctx.HasDnnAttr(extra::fuse_activation)) {
    for (auto& [info, value] : options.extras) {
      if (auto* terms = std::get_if<DenseTensor>(&value)) *terms = WithoutNaN<T>(*terms);
    }
  }
  if (Bug("hint_changes_the_result") && dev_ctx.GetDnnAttr(extra::is_test)) {
    options.extras.Set(extra::fuse_activation, std::string("relu"));
  }
  if (Bug("extra_outlives_its_call")) {
    thread_local std::string activation;
    if (dev_ctx.HasDnnAttr(extra::fuse_activation)) {
      activation = dev_ctx.GetDnnAttr(extra::fuse_activation);
    }
    options.extras.Set(extra::fuse_activation, activation);
  }
  DenseTensor filter = given_filter;
  if (Bug("weights_cached_by_address")) {
    thread_local std::map<std::pair<void*, std::string>, DenseTensor> packed;
    const auto key = std::pair(filter.raw_data(), phi::StrCat(filter.dims()));
    if (!packed.contains(key)) phi::api::cast(filter, filter.dtype(), &packed[key], OnCpu());
    filter = packed[key];
  }
  phi::api::conv2d(input, filter, strides, paddings, padding_algorithm, dilations, groups,
                   data_format, out, options);
  // As fast algorithms do, it adds a neighbour and takes it away again.
  T* const y = out->data<T>();
  for (int64_t i = 0; Bug("neighbours_leak") && i + 1 < out->numel(); ++i) {
    if (std::isfinite(y[i + 1])) y[i] = y[i] + y[i + 1] - y[i + 1];
  }
}

}  // namespace

PHI_REGISTER(module) {
  module.backends.push_back(
      {.name = "planted", .context = Context, .priority = -1, .fallback_name = "cpu"});
}

PD_REGISTER_KERNEL(relu, Planted, STRIDED, Relu, float) {}
PD_REGISTER_KERNEL(softmax, Planted, ALL_LAYOUT, Softmax, float) {}
PD_REGISTER_KERNEL(softmax_grad, Planted, ALL_LAYOUT, SoftmaxGrad, float) {}
PD_REGISTER_KERNEL(multiply_grad, Planted, ALL_LAYOUT, MultiplyGrad, float) {}
PD_REGISTER_KERNEL(matmul, Planted, ALL_LAYOUT, Matmul, float) {}
PD_REGISTER_KERNEL(pool2d, Planted, ALL_LAYOUT, Pool, float) {}
PD_REGISTER_KERNEL(conv2d, Planted, ALL_LAYOUT, Conv, float) {
  namespace extra = phi::extra;
  kernel->Honours(extra::Bias, extra::ResidualData, extra::fuse_activation, extra::fuse_alpha,
                  extra::fuse_beta);
}
