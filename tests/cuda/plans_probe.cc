// Lets test_plans.py call the functions of plans.h. Arguments and answers are text.
#include <sstream>

#include "cuda/libraries/plans.cc"

namespace phi::cuda {
namespace {

// Numbers up to the next semicolon.
DDim ReadList(std::istream& text) {
  std::string part;
  std::getline(text, part, ';');
  std::istringstream numbers(part);
  DDim list;
  for (int64_t number; numbers >> number;) list.push_back(number);
  return list;
}

std::string Show(const TensorPlan& plan) { return StrCat(plan.dims, plan.strides); }

std::string Answer(std::string_view kind, std::istream& text) {
  const DDim a = ReadList(text), b = ReadList(text), c = ReadList(text), d = ReadList(text);
  const DDim flags = ReadList(text);
  const std::vector<int> strides(c.begin(), c.end()), pads(d.begin(), d.end());
  const std::string format = a.size() == 3 ? "NCL" : "NCHW", padding = "EXPLICIT";
  if (kind == "conv") {
    const std::vector<int> dilations(strides.size(), 1);
    const ConvPlan plan = PlanConv(
        ResolveConv(a, b, {c.size(), strides, pads, padding, dilations, 1, format}), flags[0]);
    return StrCat(Show(plan.input), " ", plan.filter.dims, " ", Show(plan.output), " ", plan.pads,
                  plan.strides);
  }
  if (kind == "max" || kind == "avg") {
    const std::string type(kind);
    const PoolGeometry g = ResolvePool(a, {2,
                                           {b.begin(), b.end()},
                                           strides,
                                           pads,
                                           flags[0] != 0,
                                           flags[1] != 0,
                                           format,
                                           type,
                                           false,
                                           flags[2] != 0,
                                           padding});
    const PoolPlan plan = PlanPool(g, false);
    return StrCat(plan.output.dims, " ", plan.window, plan.pads, plan.strides);
  }
  if (kind == "softmax") return Show(PlanSoftmax(a));
  if (kind == "product") return CheckProductSize(a, b[0]), "fits";
  const std::optional<OperandPlan> plan = PlanOperand(a, b);
  if (!plan) return "copy";
  return StrCat(plan->rows, "x", plan->columns, plan->transposed ? "T" : "N", " ld ", plan->leading,
                " batch ", plan->batch_stride, " aligned ",
                AlignmentOf(reinterpret_cast<void*>(c[0]), *plan, sizeof(float)));
}

}  // namespace
}  // namespace phi::cuda

extern "C" PHI_API const char* plan(const char* kind, const char* arguments) {
  static std::string answer;
  std::istringstream text(arguments);
  try {
    answer = phi::cuda::Answer(kind, text);
  } catch (const phi::Error& error) {
    const bool declined = error.code() == phi::ErrorCode::kUnsupported;
    answer = phi::StrCat(declined ? "native: " : "error: ", error.what());
  }
  return answer.c_str();
}
