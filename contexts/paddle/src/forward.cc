#include <mutex>
#include <set>

#include "owned_call.h"
#include "phi/core/warnings.h"

namespace phi::inline rt {
namespace {

void WarnOnce(const std::string& message) {
  constexpr size_t kMostRemembered = 256;
  static std::mutex mutex;
  static std::set<std::string> shown;
  const std::lock_guard lock(mutex);
  if (shown.size() < kMostRemembered && shown.insert(message).second) Warn(message);
}

// Gives an output that overwrites an input that input's values, as Paddle's in-place kernels
// expect. Returns whether it shares the memory too.
bool StartFromInput(OwnedCall& owned, size_t index) {
  const Operator& op = owned.call.op;
  const int source = op.outputs[index].overwrites;
  if (source < 0 || !owned.input(source) || owned.in_place.empty()) return false;
  const bool shares = owned.in_place == "write";
  const Slot& inputs = *owned.input(source);
  const std::vector<DenseTensor*> outputs = owned.Output(index);
  const auto same = [](const DenseTensor& a, const DenseTensor* b) { return MetaTensor(a) == *b; };
  PHI_CHECK(std::ranges::equal(inputs, outputs, same), op.args[source].name,
            " cannot be overwritten, since ", op.outputs[index].name,
            " has another shape or dtype");
  for (size_t i = 0; i < inputs.size(); ++i) {
    *outputs[i] = shares ? inputs[i] : RowMajorCopy(inputs[i]);
  }
  return shares;
}

}  // namespace

void RunReadBack(PaddleContext* context) {
  AsPaddleErrors("an in-place call",
                 [&] { WriteOutput(context, 0, ReadRequiredInput(context, 1)); });
}

void RunForward(const Operator& op, PaddleContext* context) {
  AsPaddleErrors(op.name, [&] {
    OwnedCall owned(op, TextsOf(context->Attrs()),
                    [&](size_t index) { return ReadOperand(op, context, index); });
    for (const std::string& warning : owned.Infer()) WarnOnce(StrCat(op.name, ": ", warning));
    std::vector<bool> shares;
    for (size_t i = 0; i < op.outputs.size(); ++i) shares.push_back(StartFromInput(owned, i));
    Execute(owned.call);
    for (size_t i = 0, slot = 0; i < op.outputs.size(); ++i) {
      Slot results = owned.TakeOutput(i);
      for (size_t j = 0; shares[i] && j < results.size(); ++j) {
        // The kernel may have assigned the output another tensor.
        DenseTensor target = (*owned.input(op.outputs[i].overwrites))[j];
        if (results[j].raw_data() != target.raw_data()) CopyInto(results[j], &target);
      }
      if (op.outputs[i].is_list) results = Pack(shares[i] ? Slot() : results);
      if (results.empty()) results.push_back(Zeros({DataType::FLOAT32, {1}}));
      for (DenseTensor& result : results) {
        Slot one;
        one.push_back(std::exchange(result, {}));
        WriteOutput(context, slot++, std::move(one), shares[i]);
      }
    }
    CheckPlanned(context);
  });
}

}  // namespace phi::inline rt
