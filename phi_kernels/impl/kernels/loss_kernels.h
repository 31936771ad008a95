// Cross-entropy for the host backends, over their softmax.
#pragma once

#include <cmath>
#include <limits>

#include "impl/blocks/blocks.h"
#include "impl/host/host_cast.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/cross_entropy_with_softmax.h"
#include "phi/ops/cross_entropy_with_softmax_grad.h"

namespace phi {

// Lays scores, labels and losses out with a row for each sample.
class Samples {
 public:
  Samples(const DenseTensor& scores, int axis) : axis_(ResolveAxis(axis, scores.rank())) {
    for (int64_t other : scores.AxisOrder()) {
      if (other != axis_) order_.push_back(other);
    }
    order_.push_back(axis_);
  }

  template <typename T, typename Context>
  DenseTensor ToMatrix(const Context& dev_ctx, DenseTensor x) const {
    if (x.rank() < order_.size()) x = x.Unsqueezed(axis_);
    x = x.dtype() == kDataTypeOf<T> ? InOrder(dev_ctx, x, order_) : HostCast<T>(dev_ctx, x, order_);
    const int64_t length = x.dims()[axis_];
    return x.View({x.numel() / length, length}, {length, 1});
  }
  DenseTensor FromMatrix(const DenseTensor& matrix, const DDim& dims) const {
    return matrix.View(dims, DenseStrides(dims, order_));
  }

 private:
  int axis_;
  DDim order_;
};

inline int64_t CheckedClass(int64_t label, int64_t classes, int ignore_index) {
  PHI_CHECK(label >= 0 && label < classes, "label holds ", label, "; expected 0 to ", classes - 1,
            ", or ignore_index ", ignore_index);
  return label;
}

// -log(softmax(x)[i]) for any i, even where `y`, that softmax, has underflowed.
template <typename T>
auto Surprisals(const T* x, const T* y, int64_t classes) {
  const int64_t best = std::max_element(x, x + classes) - x;
  return [x, largest = double{x[best]}, least = -std::log(double{y[best]})](int64_t i) {
    return largest - x[i] + least;
  };
}

// A class of weight 0 adds nothing, even if its score is masked with -inf.
template <typename T, typename Term>
double WeightedSum(const T* weights, int64_t classes, Term term) {
  double sum = 0;
  for (int64_t i = 0; i < classes; ++i) sum += weights[i] == 0 ? 0 : weights[i] * term(i);
  return sum;
}

template <typename T, typename Context>
void CrossEntropyWithSoftmaxKernel(const Context& dev_ctx, const DenseTensor& input,
                                   const DenseTensor& label, bool soft_label, bool use_softmax,
                                   bool /*numeric_stable_mode*/, int ignore_index, int axis,
                                   DenseTensor* softmax, DenseTensor* loss) {
  const Samples samples(input, axis);
  const DataType dtype = input.dtype();
  const DenseTensor scores = samples.ToMatrix<T>(dev_ctx, input);
  const DenseTensor labels =
      soft_label ? samples.ToMatrix<T>(dev_ctx, label) : samples.ToMatrix<int64_t>(dev_ctx, label);
  const DenseTensor odds = use_softmax ? SoftmaxRows(dev_ctx, SoftmaxKind::kPlain, scores)
                                       : Copy(dev_ctx, scores, dtype, {0, 1});
  const int64_t count = scores.dims()[0], classes = scores.dims()[1];
  DenseTensor losses = dev_ctx.Empty({dtype, {count, 1}});
  const auto loss_of = [&](int64_t row) -> double {
    const T *x = scores.data<T>() + row * classes, *y = odds.data<T>() + row * classes;
    const auto from_odds = [y](int64_t i) { return 0 - std::log(double{y[i]}); };
    if (soft_label) {
      const T* weights = labels.data<T>() + row * classes;
      return use_softmax ? WeightedSum(weights, classes, Surprisals(x, y, classes))
                         : WeightedSum(weights, classes, from_odds);
    }
    const int64_t given = labels.data<int64_t>()[row];
    if (given == ignore_index) return 0;
    const int64_t i = CheckedClass(given, classes, ignore_index);
    constexpr T kLeastPrecise = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
    return use_softmax && y[i] < kLeastPrecise ? Surprisals(x, y, classes)(i) : from_odds(i);
  };
  ParallelFor(count, soft_label ? 4 * classes : 30, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) losses.data<T>()[row] = loss_of(row);
  });
  *softmax = samples.FromMatrix(odds, input.dims());
  *loss = samples.FromMatrix(losses, loss->dims());
}

template <typename T, typename Context>
void CrossEntropyWithSoftmaxGradKernel(const Context& dev_ctx, const DenseTensor& label,
                                       const DenseTensor& softmax, const DenseTensor& loss_grad,
                                       bool soft_label, bool use_softmax,
                                       bool /*numeric_stable_mode*/, int ignore_index, int axis,
                                       DenseTensor* input_grad) {
  const Samples samples(softmax, axis);
  const DenseTensor odds = samples.ToMatrix<T>(dev_ctx, softmax);
  const DenseTensor labels =
      soft_label ? samples.ToMatrix<T>(dev_ctx, label) : samples.ToMatrix<int64_t>(dev_ctx, label);
  const DenseTensor slopes = samples.ToMatrix<T>(dev_ctx, loss_grad);
  DenseTensor result = dev_ctx.Empty(odds);
  const int64_t classes = odds.dims()[1];
  const auto write_row = [&, classes](int64_t row) {
    const T *y = odds.data<T>() + row * classes, slope = slopes.data<T>()[row];
    T* dx = result.data<T>() + row * classes;
    if (soft_label) {
      const T* w = labels.data<T>() + row * classes;
      if (use_softmax) {
        const T total = WeightedSum(w, classes, [](int64_t) { return 1.0; });
        for (int64_t i = 0; i < classes; ++i) dx[i] = slope * (y[i] * total - w[i]);
      } else {
        for (int64_t i = 0; i < classes; ++i) dx[i] = w[i] == 0 ? 0 : -slope * w[i] / y[i];
      }
      return;
    }
    const int64_t given = labels.data<int64_t>()[row];
    if (given == ignore_index || !use_softmax) {
      std::fill_n(dx, classes, T{0});
    } else {
      for (int64_t i = 0; i < classes; ++i) dx[i] = slope * y[i];
    }
    if (given == ignore_index) return;
    const int64_t i = CheckedClass(given, classes, ignore_index);
    dx[i] = use_softmax ? slope * (y[i] - 1) : -slope / y[i];
  };
  ParallelFor(odds.dims()[0], classes, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) write_row(row);
  });
  *input_grad = samples.FromMatrix(result, softmax.dims());
}

}  // namespace phi
