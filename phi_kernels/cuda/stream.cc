#include "stream.h"

#include <algorithm>

#include "check.h"
#include "per_thread.h"

namespace phi::cuda {

Stream::Stream() {
  // CUDA keeps a blocking stream in order with the legacy default stream, on which PyTorch works.
  // DLPack orders the two only at an exchange, and memory stays shared after that.
  PHI_CUDA_CHECK(cudaStreamCreateWithFlags(&handle_, cudaStreamDefault));
  PHI_CUDA_CHECK(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming));
}

Stream& Stream::OfThisThread() {
  int current;
  PHI_CUDA_CHECK(cudaGetDevice(&current));
  PHI_CHECK(current == kPlace.device, "this thread's current CUDA device is ", current,
            "; expected ", kPlace.device, ". CUDA_VISIBLE_DEVICES chooses which GPU that is");
  // A new thread has no current context, which cuBLASLt needs and cudaGetDevice does not give it.
  thread_local bool has_context = false;
  if (!has_context) PHI_CUDA_CHECK(cudaSetDevice(current));
  has_context = true;
  return *PerThread([] { return new Stream; });
}

cudaError_t Stream::Precede(cudaStream_t other) {
  if (other == handle_) return cudaSuccess;
  const Lock lock(event_mutex_);
  const cudaError_t status = cudaEventRecord(event_, handle_);
  return status == cudaSuccess ? cudaStreamWaitEvent(other, event_, 0) : status;
}

void Usage::Add(Stream& reader) {
  if (&reader == owner_ || std::ranges::count(readers_, &reader)) return;
  PHI_CUDA_CHECK(owner_->Precede(reader.handle()));
  readers_.push_back(&reader);
}

cudaError_t Usage::Precede(const Stream& writer) const {
  for (Stream* reader : readers_) {
    if (const cudaError_t status = reader->Precede(writer.handle())) return status;
  }
  return owner_->Precede(writer.handle());
}

cudaError_t SynchronizeDevice() {
  // Memory is also freed on threads that use another device.
  int current;
  if (const cudaError_t status = cudaGetDevice(&current)) return status;
  if (current == kPlace.device) return cudaDeviceSynchronize();
  if (const cudaError_t status = cudaSetDevice(kPlace.device)) return status;
  const cudaError_t waited = cudaDeviceSynchronize(), restored = cudaSetDevice(current);
  return waited != cudaSuccess ? waited : restored;
}

}  // namespace phi::cuda
