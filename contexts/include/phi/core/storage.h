#pragma once

#include <memory>

#include "phi/core/place.h"
#include "phi/core/state.h"

namespace phi::inline rt {

// Memory that tensors share. A subclass releases it.
class PHI_API Storage {
 public:
  Storage(void* data, Place place, bool writable)
      : data_(data), place_(place), writable_(writable) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage();

  void* data() const { return data_; }
  Place place() const { return place_; }
  bool writable() const { return writable_; }

  // Promises that the contents never change again. Call it before the storage is shared.
  void Freeze();
  // Where a frozen storage keeps its repacked copies; null if the contents can change.
  StateStore* packed_forms() const { return packed_forms_.get(); }

 private:
  void* data_;
  Place place_;
  bool writable_;
  std::unique_ptr<StateCache> packed_forms_;
};

}  // namespace phi::inline rt
