// Stand-ins for the functions of cuDNN and cuBLASLt that need a GPU. Descriptors are the real
// libraries', which check them and work out the sizes of results. These read them back and compute
// with plain loops. That tests our side of the calls, and says nothing about NVIDIA's kernels.
#include <cublasLt.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "runtime.h"

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace {

#define REQUIRE(condition)                                                                 \
  if (!(condition)) {                                                                      \
    std::fprintf(stderr, "library stand-in: %s:%d: %s\n", __FILE__, __LINE__, #condition); \
    std::abort();                                                                          \
  }
#define REAL(call) REQUIRE((call) == 0)

bool IsAligned(const void* data, uintptr_t bytes) {
  return reinterpret_cast<uintptr_t>(data) % bytes == 0;
}

// With TF32, float32 keeps 10 bits of its fraction.
float Rounded(float value, bool tf32) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  if (tf32) bits &= ~0x1fffu;
  std::memcpy(&value, &bits, sizeof bits);
  return value;
}

struct Memory {
  void* data;
  cudaDataType type;

  float operator[](int64_t at) const {
    if (type == CUDA_R_16F) return static_cast<__half*>(data)[at];
    if (type == CUDA_R_16BF) return static_cast<__nv_bfloat16*>(data)[at];
    return static_cast<float*>(data)[at];
  }
  void Set(int64_t at, float value) const {
    if (type == CUDA_R_16F) static_cast<__half*>(data)[at] = value;
    if (type == CUDA_R_16BF) static_cast<__nv_bfloat16*>(data)[at] = value;
    if (type == CUDA_R_32F) static_cast<float*>(data)[at] = value;
  }
};

struct Scaling {
  Scaling(const void* a, const void* b)
      : alpha(*static_cast<const float*>(a)), beta(*static_cast<const float*>(b)) {}
  float alpha, beta;
};

// cuDNN. Four axes get a fifth, of size 1, at the end. Its getters overwrite that spare entry.

using Index = std::array<int, 3>;

template <typename Visitor>
void ForEach(const int* sizes, Visitor visit) {
  for (int z = 0; z < sizes[0]; ++z) {
    for (int y = 0; y < sizes[1]; ++y) {
      for (int x = 0; x < sizes[2]; ++x) visit(Index{z, y, x});
    }
  }
}

struct Tensor {
  Tensor(cudnnTensorDescriptor_t descriptor, const void* data) {
    cudnnDataType_t type;
    REAL(cudnnGetTensorNdDescriptor(descriptor, 5, &type, &rank, dims, strides));
    if (rank == 4) dims[4] = 1;
    Attach(data, type);
  }
  Tensor(cudnnFilterDescriptor_t descriptor, const void* data) {
    cudnnDataType_t type;
    cudnnTensorFormat_t format;
    REAL(cudnnGetFilterNdDescriptor(descriptor, 5, &type, &format, &rank, dims));
    if (rank == 4) dims[4] = 1;
    int stride = 1;
    for (int axis :
         format == CUDNN_TENSOR_NHWC ? std::array{1, 4, 3, 2, 0} : std::array{4, 3, 2, 1, 0}) {
      strides[axis] = stride;
      stride *= dims[axis];
    }
    Attach(data, type);
  }
  void Attach(const void* data, cudnnDataType_t type) {
    REQUIRE((rank == 4 || rank == 5) && IsAligned(data, 16));
    memory = {const_cast<void*>(data), type == CUDNN_DATA_HALF       ? CUDA_R_16F
                                       : type == CUDNN_DATA_BFLOAT16 ? CUDA_R_16BF
                                                                     : CUDA_R_32F};
  }

  int At(int n, int c, const Index& p = {}) const {
    return n * strides[0] + c * strides[1] + p[0] * strides[2] + p[1] * strides[3] +
           p[2] * strides[4];
  }
  std::vector<double> Zeros() const {
    return std::vector<double>(dims[0] * dims[1] * dims[2] * dims[3] * dims[4]);
  }
  void Blend(const std::vector<double>& values, Scaling by) const {
    for (size_t i = 0; i < values.size(); ++i) {
      memory.Set(i, by.alpha * values[i] + (by.beta == 0 ? 0 : by.beta * memory[i]));
    }
  }

  Memory memory;
  int rank, dims[5] = {1, 1, 1, 1, 1}, strides[5] = {};
};

struct Windows {
  // Calls `visit(tap, input position)` for the real elements of one window.
  template <typename Visitor>
  void ForEachTap(const int* window, const Tensor& input, const Index& out, Visitor visit) const {
    ForEach(window, [&](const Index& tap) {
      Index in;
      for (int a = 0; a < 3; ++a) {
        in[a] = out[a] * strides[a] - pads[a] + tap[a] * dilations[a];
        if (in[a] < 0 || in[a] >= input.dims[a + 2]) return;
      }
      visit(tap, in);
    });
  }

  int rank, pads[3] = {}, strides[3] = {1, 1, 1}, dilations[3] = {1, 1, 1};
};

enum class Result { kOutput, kInput, kFilter };

// Algorithm 0 needs no workspace, 1 needs this much, and the others are out of bounds for us.
constexpr size_t kWorkspaceOfAlgorithmOne = 2 << 20;

cudnnStatus_t Convolve(Result result, cudnnHandle_t handle, Scaling by, cudnnTensorDescriptor_t xd,
                       const void* x_data, cudnnFilterDescriptor_t wd, const void* w_data,
                       cudnnTensorDescriptor_t yd, const void* y_data,
                       cudnnConvolutionDescriptor_t conv, int algorithm, void* workspace,
                       size_t bytes) {
  if (emulator::Fails("cudnnConvolution")) return CUDNN_STATUS_EXECUTION_FAILED;
  const Tensor x(xd, x_data), w(wd, w_data), y(yd, y_data);
  Windows windows;
  cudnnConvolutionMode_t mode;
  cudnnDataType_t compute;
  cudnnMathType_t math;
  int groups, expected[5];
  REAL(cudnnGetConvolutionNdDescriptor(conv, 3, &windows.rank, windows.pads, windows.strides,
                                       windows.dilations, &mode, &compute));
  if (windows.rank == 2) windows.pads[2] = 0;
  REAL(cudnnGetConvolutionGroupCount(conv, &groups));
  REAL(cudnnGetConvolutionMathType(conv, &math));
  REAL(cudnnGetConvolutionNdForwardOutputDim(conv, xd, wd, x.rank, expected));
  REQUIRE(std::equal(expected, expected + x.rank, y.dims) && x.dims[1] == w.dims[1] * groups);
  REQUIRE(mode == CUDNN_CROSS_CORRELATION && compute == CUDNN_DATA_FLOAT);
  REQUIRE(algorithm == 0 || (algorithm == 1 && bytes >= kWorkspaceOfAlgorithmOne));
  const bool tf32 = x.memory.type == CUDA_R_32F && math != CUDNN_FMA_MATH;

  emulator::Enqueue(handle->stream, [=] {
    if (bytes) std::memset(workspace, 0, bytes);
    const Tensor& target = result == Result::kOutput ? y : result == Result::kInput ? x : w;
    std::vector<double> sums = target.Zeros();
    const auto times = [&](float a, float b) {
      return double{Rounded(a, tf32)} * Rounded(b, tf32);
    };
    for (int plane = 0; plane < y.dims[0] * y.dims[1]; ++plane) {
      const int n = plane / y.dims[1], k = plane % y.dims[1];
      const int first_channel = k / (y.dims[1] / groups) * w.dims[1];
      ForEach(y.dims + 2, [&](const Index& out) {
        windows.ForEachTap(w.dims + 2, x, out, [&](const Index& tap, const Index& in) {
          for (int c = 0; c < w.dims[1]; ++c) {
            const int i = x.At(n, first_channel + c, in), f = w.At(k, c, tap), o = y.At(n, k, out);
            if (result == Result::kOutput) sums[o] += times(x.memory[i], w.memory[f]);
            if (result == Result::kInput) sums[i] += times(y.memory[o], w.memory[f]);
            if (result == Result::kFilter) sums[f] += times(x.memory[i], y.memory[o]);
          }
        });
      });
    }
    target.Blend(sums, by);
  });
  return CUDNN_STATUS_SUCCESS;
}

// The heuristic ranks 1 ahead of 0, and timing the other way round. Both rank an FFT first.
template <typename Performance>
cudnnStatus_t Rank(std::array<int, 3> algorithms, int requested, int* count, Performance* ranked) {
  if (emulator::Fails("cudnnRank")) return CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
  *count = std::min<int>(requested, algorithms.size());
  for (int i = 0; i < *count; ++i) {
    ranked[i] = {};
    ranked[i].algo = static_cast<decltype(ranked->algo)>(algorithms[i]);
    ranked[i].mathType = CUDNN_DEFAULT_MATH;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t Pool(bool gradient, cudnnHandle_t handle, cudnnPoolingDescriptor_t pool, Scaling by,
                   cudnnTensorDescriptor_t xd, const void* x_data, cudnnTensorDescriptor_t yd,
                   const void* y_data) {
  const Tensor x(xd, x_data), y(yd, y_data);
  // Paddle sends cuDNN neither bfloat16 nor NDHWC, so we assume the worst.
  if (x.memory.type == CUDA_R_16BF || (x.rank == 5 && x.strides[4] != 1) ||
      emulator::Fails("cudnnPooling")) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  Windows windows;
  Index window{1, 1, 1};
  cudnnPoolingMode_t mode;
  cudnnNanPropagation_t nan;
  int expected[5];
  REAL(cudnnGetPoolingNdDescriptor(pool, 3, &mode, &nan, &windows.rank, window.data(), windows.pads,
                                   windows.strides));
  if (windows.rank == 2) window[2] = 1, windows.pads[2] = 0;
  REAL(cudnnGetPoolingNdForwardOutputDim(pool, xd, x.rank, expected));
  REQUIRE(std::equal(expected, expected + x.rank, y.dims) && nan == CUDNN_PROPAGATE_NAN);
  REQUIRE(!gradient || mode != CUDNN_POOLING_MAX);

  emulator::Enqueue(handle->stream, [=] {
    std::vector<double> results = (gradient ? x : y).Zeros();
    for (int plane = 0; plane < y.dims[0] * y.dims[1]; ++plane) {
      const int n = plane / y.dims[1], c = plane % y.dims[1];
      ForEach(y.dims + 2, [&](const Index& out) {
        std::vector<int> real;
        windows.ForEachTap(window.data(), x, out,
                           [&](const Index&, const Index& in) { real.push_back(x.At(n, c, in)); });
        REQUIRE(!real.empty());
        const double divisor = mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                   ? window[0] * window[1] * window[2]
                                   : real.size();
        const int o = y.At(n, c, out);
        if (mode == CUDNN_POOLING_MAX) results[o] = -FLT_MAX;  // As in the real library.
        for (int i : real) {
          if (gradient) {
            results[i] += y.memory[o] / divisor;
          } else if (mode != CUDNN_POOLING_MAX) {
            results[o] += x.memory[i] / divisor;
          } else if (x.memory[i] > results[o] || std::isnan(x.memory[i])) {
            results[o] = x.memory[i];
          }
        }
      });
    }
    (gradient ? x : y).Blend(results, by);
  });
  return CUDNN_STATUS_SUCCESS;
}

// Calls `compute(offset of a row, its length, results)` for each sample.
template <typename Compute>
cudnnStatus_t MapRows(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                      cudnnSoftmaxMode_t mode, const Tensor& out, Scaling by, Compute compute) {
  REQUIRE(algorithm != CUDNN_SOFTMAX_FAST && mode == CUDNN_SOFTMAX_MODE_INSTANCE);
  emulator::Enqueue(handle->stream, [=] {
    std::vector<double> results = out.Zeros();
    for (int n = 0; n < out.dims[0]; ++n) {
      compute(out.At(n, 0), out.At(n, 0) + results.size() / out.dims[0], results);
    }
    out.Blend(results, by);
  });
  return CUDNN_STATUS_SUCCESS;
}

// cuBLASLt.

template <typename T, typename Getter, typename Descriptor, typename Name>
T Read(Getter get, Descriptor descriptor, Name name) {
  T value;
  size_t written;
  REAL(get(descriptor, name, &value, sizeof value, &written));
  return value;
}

struct Matrices {
  Matrices(cublasLtMatrixLayout_t layout, const void* data, bool swap, uint64_t alignment)
      : transposed(swap) {
    constexpr auto get = cublasLtMatrixLayoutGetAttribute;
    memory = {const_cast<void*>(data),
              Read<cudaDataType>(get, layout, CUBLASLT_MATRIX_LAYOUT_TYPE)};
    rows = Read<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_ROWS);
    columns = Read<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_COLS);
    leading = Read<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_LD);
    batch_stride = Read<int64_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    count = Read<int32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
    REQUIRE(Read<int32_t>(get, layout, CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_COL);
    REQUIRE(leading >= rows && IsAligned(data, alignment));
    if (transposed) std::swap(rows, columns);
  }
  int64_t At(int matrix, int64_t row, int64_t column) const {
    return matrix * batch_stride + (transposed ? row * leading + column : column * leading + row);
  }

  Memory memory;
  bool transposed;
  int64_t rows, columns, leading, batch_stride;
  int count;
};

}  // namespace

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

// One direction's functions. A and B are its operands, and C its result.
#define DIRECTION(Name, Algo, kFft, A, B, C, ...)                                                \
  cudnnStatus_t cudnnGetConvolution##Name##Algorithm_v7(                                         \
      cudnnHandle_t, A, B, cudnnConvolutionDescriptor_t, C, int requested, int* count,           \
      Algo##Perf_t* ranked) {                                                                    \
    return Rank({kFft, 1, 0}, requested, count, ranked);                                         \
  }                                                                                              \
  cudnnStatus_t cudnnFindConvolution##Name##AlgorithmEx(                                         \
      cudnnHandle_t handle, A, const void*, B, const void*, cudnnConvolutionDescriptor_t, C cd,  \
      void* c, int requested, int* count, Algo##Perf_t* ranked, void*, size_t) {                 \
    emulator::Enqueue(handle->stream, [spoilt = Tensor(cd, c)] { spoilt.memory.Set(0, NAN); });  \
    return Rank({kFft, 0, 1}, requested, count, ranked);                                         \
  }                                                                                              \
  cudnnStatus_t cudnnGetConvolution##Name##WorkspaceSize(                                        \
      cudnnHandle_t, A, B, cudnnConvolutionDescriptor_t, C, Algo##_t algorithm, size_t* bytes) { \
    *bytes = algorithm == 1 ? kWorkspaceOfAlgorithmOne : 0;                                      \
    return CUDNN_STATUS_SUCCESS;                                                                 \
  }                                                                                              \
  cudnnStatus_t cudnnConvolution##Name(                                                          \
      cudnnHandle_t handle, const void* alpha, A ad, const void* a, B bd, const void* b,         \
      cudnnConvolutionDescriptor_t conv, Algo##_t algorithm, void* workspace, size_t bytes,      \
      const void* beta, C cd, void* c) {                                                         \
    return Convolve(k##Name, handle, {alpha, beta}, __VA_ARGS__, conv, algorithm, workspace,     \
                    bytes);                                                                      \
  }

constexpr Result kForward = Result::kOutput, kBackwardData = Result::kInput,
                 kBackwardFilter = Result::kFilter;

DIRECTION(Forward, cudnnConvolutionFwdAlgo, CUDNN_CONVOLUTION_FWD_ALGO_FFT, cudnnTensorDescriptor_t,
          cudnnFilterDescriptor_t, cudnnTensorDescriptor_t, ad, a, bd, b, cd, c)
DIRECTION(BackwardData, cudnnConvolutionBwdDataAlgo, CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT,
          cudnnFilterDescriptor_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cd, c, ad, a,
          bd, b)
DIRECTION(BackwardFilter, cudnnConvolutionBwdFilterAlgo, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT,
          cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t, ad, a, cd, c,
          bd, b)

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pool,
                                  const void* alpha, cudnnTensorDescriptor_t xd, const void* x,
                                  const void* beta, cudnnTensorDescriptor_t yd, void* y) {
  return Pool(false, handle, pool, {alpha, beta}, xd, x, yd, y);
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pool,
                                   const void* alpha, cudnnTensorDescriptor_t, const void*,
                                   cudnnTensorDescriptor_t dyd, const void* dy,
                                   cudnnTensorDescriptor_t, const void*, const void* beta,
                                   cudnnTensorDescriptor_t dxd, void* dx) {
  return Pool(true, handle, pool, {alpha, beta}, dxd, dx, dyd, dy);
}

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                  cudnnSoftmaxMode_t mode, const void* alpha,
                                  cudnnTensorDescriptor_t xd, const void* x_data, const void* beta,
                                  cudnnTensorDescriptor_t yd, void* y) {
  const Memory x = Tensor(xd, x_data).memory;
  return MapRows(handle, algorithm, mode, {yd, y}, {alpha, beta},
                 [=](int begin, int end, auto& out) {
                   double largest = -INFINITY, sum = 0;
                   for (int i = begin; i < end; ++i) largest = std::fmax(largest, x[i]);
                   for (int i = begin; i < end; ++i) sum += std::exp(x[i] - largest);
                   for (int i = begin; i < end; ++i) {
                     out[i] = x[i] - largest - std::log(sum);
                     if (algorithm != CUDNN_SOFTMAX_LOG) out[i] = std::exp(out[i]);
                   }
                 });
}

cudnnStatus_t cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                   cudnnSoftmaxMode_t mode, const void* alpha,
                                   cudnnTensorDescriptor_t yd, const void* y_data,
                                   cudnnTensorDescriptor_t dyd, const void* dy_data,
                                   const void* beta, cudnnTensorDescriptor_t dxd, void* dx) {
  const Memory y = Tensor(yd, y_data).memory, dy = Tensor(dyd, dy_data).memory;
  const bool log = algorithm == CUDNN_SOFTMAX_LOG;
  return MapRows(handle, algorithm, mode, {dxd, dx}, {alpha, beta},
                 [=](int begin, int end, auto& out) {
                   double sum = 0;
                   for (int i = begin; i < end; ++i) sum += log ? dy[i] : double{y[i]} * dy[i];
                   for (int i = begin; i < end; ++i) {
                     out[i] = log ? dy[i] - std::exp(double{y[i]}) * sum : y[i] * (dy[i] - sum);
                   }
                 });
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  static char token;
  *handle = reinterpret_cast<cublasLtHandle_t>(&token);
  return CUBLAS_STATUS_SUCCESS;
}

// The algorithm relies on the alignments that it was promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t found[], int* count) {
  found[0] = {};
  uint64_t* promised = found[0].algo.data;
  for (auto name :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    *promised++ = Read<uint32_t>(cublasLtMatmulPreferenceGetAttribute, preference, name);
  }
  *count = !emulator::Fails(__func__);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a_data, cublasLtMatrixLayout_t ad, const void* b_data,
                              cublasLtMatrixLayout_t bd, const void* beta, const void* c_data,
                              cublasLtMatrixLayout_t cd, void* d_data, cublasLtMatrixLayout_t dd,
                              const cublasLtMatmulAlgo_t* algorithm, void*, size_t,
                              cudaStream_t stream) {
  // Some of the real kernels are launched through the driver, which makes no context current.
  if (emulator::Fails(__func__) || !emulator::HasContext()) return CUBLAS_STATUS_EXECUTION_FAILED;
  if (emulator::Fails("cublasLtArguments")) return CUBLAS_STATUS_INVALID_VALUE;
  constexpr auto get = cublasLtMatmulDescGetAttribute;
  const auto code = [&](auto name) { return Read<int32_t>(get, operation, name); };
  const Matrices a(ad, a_data, code(CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T,
                   algorithm->data[0]),
      b(bd, b_data, code(CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T, algorithm->data[1]),
      c(cd, c_data, false, algorithm->data[2]), d(dd, d_data, false, algorithm->data[3]);
  REQUIRE(a.rows == d.rows && b.columns == d.columns && a.columns == b.rows);
  REQUIRE(a.count == d.count && b.count == d.count);
  REQUIRE(code(CUBLASLT_MATMUL_DESC_SCALE_TYPE) == CUDA_R_32F);
  const bool tf32 = code(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) == CUBLAS_COMPUTE_32F_FAST_TF32;
  const int epilogue = code(CUBLASLT_MATMUL_DESC_EPILOGUE);
  const Memory bias{Read<void*>(get, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER), d.memory.type};

  emulator::Enqueue(stream, [=, by = Scaling(alpha, beta)] {
    for (int64_t at = 0; at < d.count * d.rows * d.columns; ++at) {
      const int64_t i = at % d.rows, j = at / d.rows % d.columns, m = at / d.rows / d.columns;
      double sum = 0;
      for (int64_t k = 0; k < a.columns; ++k) {
        sum +=
            double{Rounded(a.memory[a.At(m, i, k)], tf32)} * Rounded(b.memory[b.At(m, k, j)], tf32);
      }
      sum = by.alpha * sum + (by.beta == 0 ? 0 : by.beta * c.memory[c.At(m, i, j)]);
      if (epilogue & CUBLASLT_EPILOGUE_BIAS) sum += bias[i];
      // As in the real library, relu turns NaN into 0.
      d.memory.Set(d.At(m, i, j), epilogue & CUBLASLT_EPILOGUE_RELU ? std::fmax(sum, 0) : sum);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
