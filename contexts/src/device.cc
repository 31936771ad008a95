#include "phi/core/device.h"

#include <atomic>

#include "phi/core/strided.h"

namespace phi::inline rt {
namespace {

std::atomic<Device*> gpu{nullptr};

Device& DeviceAt(Place place) {
  Device* device = GpuDevice();
  if (!device || device->allocator().place() != place) {
    Throw(ErrorCode::kUnsupported, "no backend runs on ", place);
  }
  return *device;
}

}  // namespace

Device::~Device() = default;

void Device::CopyInto(const DenseTensor&, const DenseTensor& target) {
  Throw(ErrorCode::kUnsupported, "the backend on ", target.place(), " has no calls in place");
}

Device* GpuDevice() { return gpu.load(); }
void SetGpuDevice(Device* device) { gpu.store(device); }

DenseTensor ToPlace(const DenseTensor& tensor, Place place) {
  if (tensor.place() == place) return tensor;
  if (place == CPUPlace()) return DeviceAt(tensor.place()).Download(tensor);
  return DeviceAt(place).Upload(WithStrides(ToPlace(tensor, CPUPlace())));
}

DenseTensor Clone(const DenseTensor& tensor) {
  if (tensor.place() == CPUPlace()) return RowMajorCopy(tensor);
  return DeviceAt(tensor.place()).Clone(tensor);
}

}  // namespace phi::inline rt
