// The part of the CUDA runtime that the backend calls. Queued work runs as late as it may: only
// when something waits for it. So a missing wait between streams reads stale memory on every run.
#include "runtime.h"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "scheduler.h"

struct CUstream_st {
  void RunUpTo(size_t mark) {
    while (done < mark) {
      const auto work = std::move(queued.front());
      queued.pop_front();
      ++done;
      work();
    }
  }
  size_t mark() const { return done + queued.size(); }

  std::deque<std::function<void()>> queued;
  size_t done = 0;
  bool blocking = false;  // It takes turns with the default stream.
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  size_t mark = 0;
};

namespace emulator {
namespace {

// A small device, so that modest tensors make kernels loop over their grids.
constexpr int kMultiprocessors = 1;
constexpr size_t kMemoryBytes = 256 << 20;
constexpr size_t kAlignment = 256;
constexpr int kUninitialised = 0xff;  // NaN in every floating type.

struct Machine {
  std::recursive_mutex mutex;
  std::deque<CUstream_st> streams{1};  // The first is the default stream.
  std::map<void*, size_t> allocations;
  size_t allocated = 0;
  std::string failing;
};
Machine& machine = *new Machine;
thread_local int current_device = 0;
thread_local bool has_context = false;

CUstream_st& Resolve(cudaStream_t stream) {
  const bool is_default = !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
  return is_default ? machine.streams.front() : *stream;
}

template <typename Body>
cudaError_t Api(const char* function, Body body) {
  const std::lock_guard lock(machine.mutex);
  if (Fails(function)) return cudaErrorUnknown;
  has_context |= !std::string_view(function).starts_with("cudaGet");
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return cudaSuccess;
  } else {
    return body();
  }
}

}  // namespace

void Enqueue(cudaStream_t stream, std::function<void()> work) {
  const std::lock_guard lock(machine.mutex);
  CUstream_st &own = Resolve(stream), &legacy = machine.streams.front();
  for (CUstream_st& other : machine.streams) {
    const bool takes_turns = &own == &legacy ? other.blocking : own.blocking && &other == &legacy;
    if (takes_turns) own.queued.push_back([&other, mark = other.mark()] { other.RunUpTo(mark); });
  }
  own.queued.push_back(std::move(work));
}

bool HasContext() { return has_context; }

bool Fails(const char* function) {
  const std::lock_guard lock(machine.mutex);
  if (machine.failing != function) return false;
  machine.failing.clear();
  return true;
}

cudaError_t QueueKernel(const cudaLaunchConfig_t& config, const void* closure, size_t bytes,
                        Entry entry) {
  return Api("cudaLaunchKernelEx", [&] {
    const dim3 grid = config.gridDim, block = config.blockDim;
    if (grid.x == 0 || grid.y == 0 || grid.y > 65535 || block.x == 0 || block.x > 1024) {
      return cudaErrorInvalidConfiguration;
    }
    const auto* first = static_cast<const char*>(closure);
    Enqueue(config.stream, [=, copy = std::vector<char>(first, first + bytes)] {
      RunGrid(grid, block, entry, copy.data());
    });
    return cudaSuccess;
  });
}

}  // namespace emulator

using emulator::Api, emulator::machine, emulator::Resolve;

extern "C" {

// For tests: the next call of this function fails.
void emulator_fail(const char* function) {
  Api(__func__, [&] { machine.failing = function; });
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "an emulated failure"; }

cudaError_t cudaDriverGetVersion(int* version) {
  return Api(__func__, [&] { *version = CUDART_VERSION; });
}

cudaError_t cudaGetDeviceCount(int* count) {
  return Api(__func__, [&] { *count = 1; });
}

cudaError_t cudaGetDevice(int* device) {
  return Api(__func__, [&] { *device = emulator::current_device; });
}

cudaError_t cudaSetDevice(int device) {
  return Api(__func__, [&] { emulator::current_device = device; });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return Api(__func__, [&] {
    *properties = {};
    std::strcpy(properties->name, "an emulator");
    properties->major = 8;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int) {
  *value = emulator::kMultiprocessors;
  return name == cudaDevAttrMultiProcessorCount ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return Api(__func__, [&] {
    *stream = &machine.streams.emplace_back();
    (*stream)->blocking = flags != cudaStreamNonBlocking;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return Api(__func__, [&] { Resolve(stream).RunUpTo(Resolve(stream).mark()); });
}

cudaError_t cudaDeviceSynchronize() {
  return Api(__func__, [&] {
    for (CUstream_st& stream : machine.streams) stream.RunUpTo(stream.mark());
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return Api(__func__, [&] { *event = new CUevent_st; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return Api(__func__, [&] { *event = {&Resolve(stream), Resolve(stream).mark()}; });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return Api(__func__, [&] {
    emulator::Enqueue(stream, [recorded = *event] { recorded.stream->RunUpTo(recorded.mark); });
  });
}

// Of the exact size, so that AddressSanitizer sees one byte too many.
cudaError_t cudaMalloc(void** data, size_t bytes) {
  return Api(__func__, [&] {
    if (bytes > emulator::kMemoryBytes - machine.allocated ||
        posix_memalign(data, emulator::kAlignment, bytes) != 0) {
      return cudaErrorMemoryAllocation;
    }
    std::memset(*data, emulator::kUninitialised, bytes);
    machine.allocated += machine.allocations[*data] = bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaFree(void* data) {
  return Api(__func__, [&] {
    const auto allocation = machine.allocations.extract(data);
    if (!allocation) return cudaErrorInvalidValue;
    machine.allocated -= allocation.mapped();
    std::free(data);
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  return Api(__func__,
             [&] { emulator::Enqueue(stream, [=] { std::memcpy(target, source, bytes); }); });
}

}  // extern "C"
