#pragma once

#include <string>
#include <utility>

#include "phi/core/call.h"

namespace phi::inline rt {

// What an InferMeta function knows about its call, besides the arguments.
class InferContext {
 public:
  explicit InferContext(Call& call) : call_(call) {}

  const Extras& extras() const { return call_.options.extras; }
  void Warn(std::string message) const { call_.warnings.push_back(std::move(message)); }

  // The name under which this call got `input`, since operators share InferMeta functions.
  std::string NameOf(const MetaTensor& input) const {
    std::string found;
    call_.ForEachInput([&](const std::string& name, const MetaTensor& tensor) {
      if (&tensor == &input && found.empty()) found = name;
    });
    return found;
  }

  // For the generated code, around a call of an InferMeta function with a Tensor[].
  static std::vector<const MetaTensor*> Metas(const std::vector<const DenseTensor*>& tensors) {
    return {tensors.begin(), tensors.end()};
  }
  void SetListOutput(size_t index, const std::vector<MetaTensor>& metas) const {
    call_.list_outputs[index] = std::vector<DenseTensor>(metas.begin(), metas.end());
  }

  // Refuses the call unless all its inputs have one dtype.
  void CheckOneDataType() const {
    const MetaTensor* first = nullptr;
    call_.ForEachInput([&](const std::string& name, const MetaTensor& tensor) {
      if (!first) first = &tensor;
      if (tensor.dtype() == first->dtype()) return;
      Throw(ErrorCode::kWrongType, name, " is ", tensor.dtype(), " but ", NameOf(*first), " is ",
            first->dtype(), "; cast them to one dtype");
    });
  }

  void CheckShape(const MetaTensor& input, const DDim& wanted, const char* meaning) const {
    PHI_CHECK(input.dims() == wanted, NameOf(input), " has shape ", input.dims(), "; expected ",
              wanted, ", ", meaning);
  }

 private:
  Call& call_;
};

}  // namespace phi::inline rt
