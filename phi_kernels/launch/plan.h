// Calls over numbered tensors, whose attributes may follow the inputs' sizes.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "phi/core/call.h"

namespace phi::programs {

// The registers of a size program, once it has run.
using Sizes = std::vector<int64_t>;

// An attribute, or one element of a list attribute, that takes the value of a register.
struct SizedAttribute {
  // Throws if the attribute's type cannot hold the size.
  void Set(std::vector<ArgValue>& args, const Sizes& sizes) const;

  int argument, element, size;
};

// Its frames only read it. A number may be used again, for a result of the same shape and dtype.
struct Plan {
  struct Step {
    const Operator& op;
    std::string origin;
    std::vector<ArgValue> args;
    CallOptions options;
    std::vector<SizedAttribute> sized_attributes;
    // Whether its shapes depend on data, so that each run must dispatch it.
    bool varies;
    // For each argument, the tensors that it takes.
    std::vector<std::vector<int>> arg_tensors = {};
    std::vector<std::pair<const ExtraInfo*, int>> extra_tensors = {};
    // For each output, the tensors that it gives.
    std::vector<std::vector<int>> output_tensors = {};
    // The results that no later step reads.
    std::vector<int> last_read = {};
  };

  // Sets each step's `last_read`.
  void FindLastReads();

  const Backend& backend;
  int tensor_count;
  std::vector<int> inputs, outputs;
  std::vector<std::pair<int, DenseTensor>> constants = {};
  std::vector<Step> steps = {};
};

}  // namespace phi::programs
