#include "onednn/primitives/sgemm.h"

#include <atomic>
#include <bit>

#include "impl/kernels/matmul_kernels.h"
#include "onednn/backend.h"
#include "phi/core/strided.h"

namespace phi::inline rt::onednn {

BlasMatrices::BlasMatrices(const DenseTensor& x) : tensor(x) {
  const int last = x.rank() - 1;
  const auto fits = [&](int inner, int outer) {
    leading = x.dims()[outer] == 1 ? x.dims()[inner] : tensor.strides()[outer];
    return (x.dims()[inner] == 1 || tensor.strides()[inner] == 1) && leading >= x.dims()[inner];
  };
  if (fits(last, last - 1)) return;
  transposed = fits(last - 1, last);
  if (transposed) return;
  tensor = RowMajorCopy(x);
  leading = x.dims()[last];
}

void Sgemm(bool transpose_a, bool transpose_b, int64_t m, int64_t n, int64_t k, const float* a,
           int64_t lda, const float* b, int64_t ldb, float* c, int64_t ldc) {
  // It generates code when it first takes one of its paths, which it chooses by size.
  static std::atomic<uint64_t> sizes_seen = 0;
  const uint64_t size = std::bit_floor<uint64_t>(m * n * k);
  const bool is_new = !(sizes_seen.load(std::memory_order_relaxed) & size);
  if (is_new) RequireRoomForCode();
  const dnnl_status_t status = dnnl_sgemm(transpose_a ? 'T' : 'N', transpose_b ? 'T' : 'N', m, n, k,
                                          1, a, lda, b, ldb, 0, c, ldc);
  if (status != dnnl_success) Throw(ErrorCode::kUnsupported, "oneDNN's sgemm refused the call");
  if (is_new) sizes_seen |= size;
}

DenseTensor MultiplyBySgemm(const OneDNNContext& dev_ctx, const DenseTensor& a,
                            const DenseTensor& b) {
  if (Trace* trace = dev_ctx.trace()) trace->notes.push_back("oneDNN sgemm");
  const DDim dims = ProductDims(a.dims(), b.dims());
  const int last = a.rank() - 1;
  const int64_t m = dims[last - 1], n = dims[last], k = a.dims()[last];
  const auto over_the_batch = [&](const DenseTensor& operand) {
    BlasMatrices matrices(operand);
    DDim whole = dims;
    for (const int axis : {last - 1, last}) whole[axis] = operand.dims()[axis];
    if (whole != operand.dims()) matrices.tensor = matrices.tensor.BroadcastTo(whole);
    return matrices;
  };
  const BlasMatrices left = over_the_batch(a), right = over_the_batch(b);
  const DenseTensor result = dev_ctx.Empty({DataType::FLOAT32, dims});
  const auto some = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      Sgemm(left.transposed, right.transposed, m, n, k, RowOf(left.tensor, i, 0), left.leading,
            RowOf(right.tensor, i, 0), right.leading, RowOf(result, i, 0), n);
    }
  };
  // With too few matrices to go round, sgemm shares each among the threads.
  const int64_t batch = result.numel() / (m * n);
  if (batch < NumThreads()) {
    some(0, batch);
  } else {
    ParallelFor(batch, std::max<int64_t>(m, 8) * n * k / 8, std::cref(some));
  }
  return result;
}

}  // namespace phi::inline rt::onednn
