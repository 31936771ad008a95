#pragma once

#include <string>

#include "phi/core/text.h"

namespace phi::inline rt {

enum class AllocationType { CPU, GPU };

// Whose memory a tensor is in.
struct Place {
  AllocationType type = AllocationType::CPU;
  int device = 0;

  friend bool operator==(Place a, Place b) { return a.type == b.type && a.device == b.device; }
  friend bool operator!=(Place a, Place b) { return !(a == b); }
};

inline Place CPUPlace() { return {}; }

inline void AppendText(std::string& text, Place place) {
  text += place.type == AllocationType::CPU ? "cpu" : StrCat("cuda:", place.device);
}

}  // namespace phi::inline rt
