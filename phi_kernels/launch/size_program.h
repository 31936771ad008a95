// Decides whether a plan holds for some inputs, and computes the sizes that its steps take.
#pragma once

#include <optional>

#include "bindings/function.h"
#include "launch/plan.h"

namespace phi::programs {

// A straight line of instructions, which ir/sizes.py writes and explains. Each but a guard appends
// its results to the registers. The caller holds the GIL.
class SizeProgram {
 public:
  explicit SizeProgram(const pybind11::list& instructions);

  // Nothing if a guard fails, a size overflows, or an operator refuses its shapes.
  std::optional<Sizes> Evaluate(const std::vector<int64_t>& inputs);

 private:
  enum class Opcode {
    kConstant,
    kInput,
    kInfer,
    kAdd,
    kSubtract,
    kMultiply,
    kFloorDivide,
    kRemainder,
    kMinimum,
    kMaximum,
    // The guards.
    kEqual,
    kUnequal,
    kLess,
    kNotLess,
  };

  struct Instruction {
    Opcode opcode;
    int64_t a, b;
  };

  // An operator's InferMeta, on tensors without data.
  struct Inference {
    // An axis of the input that Call::ForEachInput visits at this position.
    struct SizedAxis {
      int input, axis, size;
    };

    explicit Inference(const pybind11::tuple& instruction);
    bool Run(Sizes& sizes);

    python::ParsedCall call;
    std::vector<SizedAttribute> attributes;
    std::vector<SizedAxis> axes;
    std::vector<int> ranks;  // That the outputs must have.
  };

  static bool Compute(Opcode opcode, int64_t a, int64_t b, Sizes& sizes);

  std::vector<Instruction> instructions_;
  std::vector<Inference> inferences_;
};

// From a list of (argument's name, element, register), for a call with these keyword arguments.
std::vector<SizedAttribute> ParseSizedAttributes(const Operator& op,
                                                 const pybind11::dict& arguments,
                                                 pybind11::handle described);

}  // namespace phi::programs
