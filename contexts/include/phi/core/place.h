#pragma once

#include <string>

#include "phi/core/text.h"

namespace phi::inline rt {

// UNDEFINED is only for a Place argument, which then leaves the choice to the call's tensors.
enum class AllocationType { CPU, GPU, UNDEFINED };

// Whose memory a tensor is in.
struct Place {
  AllocationType type = AllocationType::CPU;
  int device = 0;

  AllocationType GetType() const { return type; }

  friend bool operator==(Place a, Place b) { return a.type == b.type && a.device == b.device; }
  friend bool operator!=(Place a, Place b) { return !(a == b); }
};

inline Place CPUPlace() { return {}; }

inline void AppendText(std::string& text, Place place) {
  if (place.type == AllocationType::UNDEFINED) return void(text += "undefined");
  text += place.type == AllocationType::CPU ? "cpu" : StrCat("cuda:", place.device);
}

}  // namespace phi::inline rt
