#pragma once

#include <string>

#include "phi/core/device_context.h"

namespace phi::inline rt {

// Why a call cannot be served, or an empty string if it can.
using WhyNot = std::string (*)(const Call& call);

struct Backend {
  std::string name;
  AllocationType place = AllocationType::CPU;
  // The calling thread's context.
  DeviceContext& (*context)() = nullptr;
  // The highest is the default backend of its place.
  int priority = 0;
  // The name of the backend that gets the calls that this one cannot serve.
  std::string fallback_name = {};
  // A bool extra: True picks this backend and False its fallback.
  const ExtraInfo* schedule_extra = nullptr;
  // Limits that hold for all the backend's kernels.
  WhyNot why_not = nullptr;
  // Such as the version of its library.
  std::string description = {};

  // Set at registration.
  const Backend* fallback = nullptr;
};

}  // namespace phi::inline rt
