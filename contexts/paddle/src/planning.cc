// Shapes and dtypes in a static graph.
#include "owned_call.h"

namespace phi::inline rt {
namespace {

struct PlannedOutput {
  DataType dtype;
  Sizes sizes;  // -1 where it depends on a size that the graph leaves open
};

std::vector<PlannedOutput> ParsePlanned(const std::vector<paddle::any>& attributes) {
  std::vector<PlannedOutput> outputs;
  for (std::string_view text : SplitAfter(TextsOf(attributes).back(), ';')) {
    PlannedOutput& output = outputs.emplace_back();
    Parse(text.substr(0, text.find(' ')), &output.dtype);
    Parse(text.substr(text.find(' ') + 1), &output.sizes);
  }
  return outputs;
}

}  // namespace

void CheckPlanned(PaddleContext* context) {
  if (!TextsOf(context->Attrs()).back().ends_with('?')) return;
  size_t index = 0;
  for (const PlannedOutput& planned : ParsePlanned(context->Attrs())) {
    const DDim dims = context->MutableOutputAt(index++)->dims();
    const auto fits = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
    PHI_CHECK(std::ranges::equal(planned.sizes, dims, fits), "an output has shape ", dims,
              ", but the graph was built for ", planned.sizes, "; give its inputs fixed sizes");
  }
}

std::vector<Sizes> PlannedShapes(const std::vector<Sizes>&, const std::vector<std::vector<Sizes>>&,
                                 const std::vector<paddle::any>& attributes) {
  std::vector<Sizes> shapes;
  for (const PlannedOutput& output : ParsePlanned(attributes)) shapes.push_back(output.sizes);
  return shapes;
}

std::vector<DataType> PlannedDataTypes(const std::vector<DataType>&,
                                       const std::vector<std::vector<DataType>>&,
                                       const std::vector<paddle::any>& attributes) {
  std::vector<DataType> dtypes;
  for (const PlannedOutput& output : ParsePlanned(attributes)) dtypes.push_back(output.dtype);
  return dtypes;
}

const char* Plan(const Operator& op, const char* request) {
  thread_local std::string answer;
  answer.clear();
  try {
    const std::vector<std::string_view> lines = SplitAfter(request, '\n');
    OwnedCall owned(op, lines, [&](size_t index) {
      Slot tensors;
      for (std::string_view text : SplitAfter(lines.at(CountAttributes(op) + 2 + index), ';')) {
        MetaTensor meta;
        Parse(text, &meta);
        tensors.emplace_back(meta);
      }
      return tensors;
    });
    owned.Infer();
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      for (const DenseTensor* out : owned.Output(i)) {
        answer += StrCat(out->dtype(), " ");
        for (int64_t size : out->dims()) answer += StrCat(size, " ");
        answer += ";";
      }
      answer += "\n";
    }
  } catch (const Error& error) {
    answer = StrCat("!", static_cast<int>(error.code()), error.what());
  } catch (const std::exception& error) {
    answer = StrCat("!", static_cast<int>(ErrorCode::kInvalidArgument), error.what());
  }
  return answer.c_str();
}

const char* ListDataTypes(const Operator& op) {
  thread_local std::string answer;
  answer.clear();
  for (const PluginKernel& kernel : Registered().kernels) {
    if (kernel.kernel_name == op.kernel_name) answer += StrCat(kernel.dtype, " ");
  }
  return answer.c_str();
}

}  // namespace phi::inline rt
