// Registers the backend and its device, or says what this machine lacks.
#include <cstring>

#include "check.h"
#include "memory.h"
#include "native/blocks.h"
#include "phi/core/device.h"
#include "phi/core/strided.h"

namespace phi::cuda {
namespace {

// Strides survive a transfer, unless the gaps would make it this many times as long.
constexpr int64_t kMostSparseness = 8;
constexpr int kOldestArchitecture = 8;

// The elements from the lowest address of a tensor to its highest.
struct Extent {
  explicit Extent(const DenseTensor& tensor) {
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      const int64_t reach = (tensor.dims()[axis] - 1) * tensor.strides()[axis];
      count += std::abs(reach);
      if (reach < 0) before_first -= reach;
    }
  }

  int64_t count = 1, before_first = 0;
};

DenseTensor Transfer(const DenseTensor& tensor, void* address, const DeviceContext& target,
                     cudaMemcpyKind kind) {
  const Extent extent(tensor);
  const size_t item = SizeOf(tensor.dtype()), lead = extent.before_first * item;
  const DenseTensor copy = target.Empty({tensor.dtype(), {extent.count}});
  const cudaStream_t stream = GPUContext::ForThisThread().stream();
  PHI_CUDA_CHECK(cudaMemcpyAsync(copy.raw_data(), static_cast<char*>(address) - lead,
                                 extent.count * item, kind, stream));
  PHI_CUDA_CHECK(cudaStreamSynchronize(stream));
  return {tensor, copy.storage(), static_cast<char*>(copy.raw_data()) + lead, tensor.strides()};
}

class Gpu final : public Device {
 public:
  Allocator& allocator() override { return CachingAllocator::Instance(); }

  DenseTensor Upload(const DenseTensor& tensor) override {
    const GPUContext& context = GPUContext::ForThisThread();
    if (tensor.numel() == 0) return context.Empty(tensor);
    if (tensor.numel() == 1) {  // As in `t * 2`, which should not wait for the stream.
      uint64_t bits = 0;
      std::memcpy(&bits, tensor.raw_data(), SizeOf(tensor.dtype()));
      return FullOfBits(context, tensor, bits);
    }
    const bool sparse = Extent(tensor).count / kMostSparseness > tensor.numel();
    const DenseTensor source = sparse ? RowMajorCopy(tensor) : tensor;
    return Transfer(source, source.raw_data(), context, cudaMemcpyHostToDevice);
  }

  DenseTensor Download(const DenseTensor& tensor) override {
    const CPUContext& host = CPUContext::ForThisThread();
    if (tensor.numel() == 0) return host.Empty(tensor);
    const DenseTensor source = tensor.is_dense() ? tensor : Clone(tensor);
    return Transfer(source, GPUContext::ForThisThread().Address(source), host,
                    cudaMemcpyDeviceToHost);
  }

  DenseTensor Clone(const DenseTensor& tensor) override {
    return GPUContext::ForThisThread().ToRowMajor(tensor);
  }

  void CopyInto(const DenseTensor& source, const DenseTensor& target) override {
    if (!target.is_dense()) {
      Throw(ErrorCode::kUnsupported, "on cuda, a tensor that is written in place must have no ",
            "gaps, and this one has ", DescribeLayout(target));
    }
    const GPUContext& context = GPUContext::ForThisThread();
    context.AddressToOverwrite(target);
    CopyInOrder(context, source, target, target.AxisOrder());
  }

  void Synchronize() override {
    PHI_CUDA_CHECK(cudaStreamSynchronize(Stream::OfThisThread().handle()));
  }

  StreamId stream() override { return reinterpret_cast<StreamId>(Stream::OfThisThread().handle()); }

  std::shared_ptr<Storage> Borrow(std::shared_ptr<Storage> foreign) override {
    return CachingAllocator::Instance().Borrow(std::move(foreign), Stream::OfThisThread());
  }

  void Lend(const DenseTensor& tensor, std::optional<StreamId> consumer) override {
    Stream& own = Stream::OfThisThread();
    CachingAllocator::Instance().Use(*tensor.storage(), own);
    CachingAllocator::Instance().MarkLent(*tensor.storage());
    if (consumer) PHI_CUDA_CHECK(own.Precede(reinterpret_cast<cudaStream_t>(*consumer)));
  }
};

std::string VersionText(int version) { return StrCat(version / 1000, ".", version % 1000 / 10); }

// Describes the device, or throws.
std::string FindDevice() {
  int driver = 0, count = 0;
  PHI_CUDA_CHECK(cudaDriverGetVersion(&driver));
  if (driver == 0) Throw(ErrorCode::kPlugin, "there is no NVIDIA driver (libcuda.so.1)");
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (!Succeeded(status) || count == 0) {
    Throw(ErrorCode::kPlugin, "the NVIDIA driver, for CUDA ", VersionText(driver),
          ", offers no GPU to this build for CUDA ", VersionText(CUDART_VERSION), ": ",
          cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
  }
  cudaDeviceProp device;
  PHI_CUDA_CHECK(cudaGetDeviceProperties(&device, kPlace.device));
  const std::string name = StrCat(device.name, " (sm_", device.major, device.minor, ")");
  if (device.major < kOldestArchitecture) {
    Throw(ErrorCode::kPlugin, "the GPU is ", name, "; expected sm_80 or later");
  }
  return StrCat(name, ", CUDA ", VersionText(CUDART_VERSION));
}

}  // namespace
}  // namespace phi::cuda

PHI_REGISTER(module) {
  module.backends.push_back({
      .name = phi::GPUContext::kBackend,
      .place = phi::AllocationType::GPU,
      .context = []() -> phi::DeviceContext& { return phi::GPUContext::ForThisThread(); },
      .priority = -1,
      .description = phi::cuda::FindDevice(),
  });
  phi::SetGpuDevice(new phi::cuda::Gpu);
}
