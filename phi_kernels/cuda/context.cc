#include "context.h"

#include "check.h"
#include "memory.h"
#include "native/blocks.h"

namespace phi::inline rt {
namespace {

constexpr int kBlocksPerMultiprocessor = 32;

int CountMultiprocessors() {
  int count;
  PHI_CUDA_CHECK(
      cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, cuda::kPlace.device));
  return count;
}

}  // namespace

GPUContext::GPUContext() : DeviceContext(kTag, cuda::CachingAllocator::Instance()) {}

GPUContext& GPUContext::ForThisThread() {
  thread_local GPUDNNContext context;
  return context;
}

cudaStream_t GPUContext::stream() const { return cuda::Stream::OfThisThread().handle(); }

cuda::Queue GPUContext::queue() const {
  static const int multiprocessors = CountMultiprocessors();
  return {stream(), multiprocessors * kBlocksPerMultiprocessor};
}

void* GPUContext::Address(const DenseTensor& tensor) const {
  if (tensor.place() != cuda::kPlace) {
    Throw(ErrorCode::kInternal, "a kernel on ", cuda::kPlace, " got a tensor on ", tensor.place());
  }
  cuda::CachingAllocator::Instance().Use(*tensor.storage(), cuda::Stream::OfThisThread());
  return tensor.raw_data();
}

void* GPUContext::AddressToOverwrite(const DenseTensor& tensor) const {
  void* address = Address(tensor);
  cuda::CachingAllocator::Instance().Overwrite(*tensor.storage(), cuda::Stream::OfThisThread());
  return address;
}

cuda::Buffer GPUContext::BufferOf(const DenseTensor& tensor) const {
  return {Address(tensor), cuda::ElementOf(tensor.dtype())};
}

DenseTensor GPUContext::ToRowMajor(const DenseTensor& tensor) const {
  return Copy(*this, tensor, tensor.dtype(), DDim::Axes(tensor.rank()));
}

}  // namespace phi::inline rt
