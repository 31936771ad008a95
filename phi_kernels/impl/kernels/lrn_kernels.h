// lrn, for host backends. oneDNN's primitive does not give mid_out, so both run these loops.
#pragma once

#include <cmath>

#include "impl/blocks/blocks.h"
#include "phi/infermeta/norm_geometry.h"
#include "phi/ops/lrn.h"
#include "phi/ops/lrn_grad.h"

namespace phi {

// Walks tensors of one shape along their channels, channels-last or row-major as `model` is.
class ChannelWindows {
 public:
  ChannelWindows(const DenseTensor& model, const std::string& data_format)
      : format_(LrnFormat(data_format)), image_(format_.ToChannelsFirst(model)) {
    const bool last = image_.IsDenseIn(ChannelsLastOrder(model.rank()));
    order_ = ChannelFormat{last}.CallOrder(model.rank());
    step_ = last ? 1 : product(image_.dims().Slice(2, model.rank()));
  }

  template <typename Context>
  DenseTensor Arrange(const Context& dev_ctx, const DenseTensor& tensor) const {
    return InOrder(dev_ctx, format_.ToChannelsFirst(tensor), order_);
  }
  DenseTensor Empty(const DeviceContext& dev_ctx) const {
    return format_.ToCall(dev_ctx.Empty(image_, order_));
  }

  // Calls `store(offset, sum)` for each element, with the sum of `term(offset)` over its own
  // channel, `before` earlier ones and `after` later ones.
  template <typename Term, typename Store>
  void ForEach(int64_t before, int64_t after, Term term, Store store) const {
    const int64_t channels = image_.dims()[1];
    ParallelFor(image_.numel() / step_, step_ * 20, [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin, c = begin % channels; plane < end; ++plane) {
        const int64_t first = -std::min(before, c), last = std::min(after, channels - 1 - c);
        for (int64_t at = plane * step_; at < (plane + 1) * step_; ++at) {
          double sum = 0;
          for (int64_t i = first; i <= last; ++i) sum += term(at + i * step_);
          store(at, sum);
        }
        if (++c == channels) c = 0;
      }
    });
  }

 private:
  ChannelFormat format_;
  DenseTensor image_;
  DDim order_;
  int64_t step_;
};

// Two roots cost much less than pow, and nearly every model has this beta.
template <typename T>
T LrnDivisor(T mid, double beta) {
  return beta == 0.75 ? std::sqrt(mid) * std::sqrt(std::sqrt(mid)) : std::pow(double{mid}, beta);
}

template <typename T, typename Context>
void LrnKernel(const Context& dev_ctx, const DenseTensor& x, int n, double k, double alpha,
               double beta, const std::string& data_format, DenseTensor* out,
               DenseTensor* mid_out) {
  const ChannelWindows windows(x, data_format);
  const DenseTensor source = windows.Arrange(dev_ctx, x);
  *out = windows.Empty(dev_ctx);
  *mid_out = windows.Empty(dev_ctx);
  const T* values = source.data<T>();
  T *result = out->data<T>(), *mid = mid_out->data<T>();
  windows.ForEach((n - 1) / 2, n / 2, [=](int64_t at) { return double{values[at]} * values[at]; },
                  [=](int64_t at, double squares) {
                    mid[at] = k + alpha * squares;
                    result[at] = values[at] / LrnDivisor(mid[at], beta);
                  });
}

template <typename T, typename Context>
void LrnGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out,
                   const DenseTensor& mid_out, const DenseTensor& out_grad, int n, double /*k*/,
                   double alpha, double beta, const std::string& data_format, DenseTensor* x_grad) {
  const ChannelWindows windows(x, data_format);
  const DenseTensor source = windows.Arrange(dev_ctx, x), result = windows.Arrange(dev_ctx, out);
  const DenseTensor base = windows.Arrange(dev_ctx, mid_out);
  const DenseTensor grad = windows.Arrange(dev_ctx, out_grad);
  const T *values = source.data<T>(), *y = result.data<T>();
  const T *mid = base.data<T>(), *dy = grad.data<T>();
  *x_grad = windows.Empty(dev_ctx);
  T* dx = x_grad->data<T>();
  // The windows that hold a channel are its own window, mirrored.
  windows.ForEach(
      n / 2, (n - 1) / 2, [=](int64_t at) { return double{dy[at]} * y[at] / mid[at]; },
      [=](int64_t at, double sum) {
        dx[at] = dy[at] / LrnDivisor(mid[at], beta) - 2 * alpha * beta * values[at] * sum;
      });
}

}  // namespace phi
