#include "launch/plan.h"

namespace phi::programs {

void SizedAttribute::Set(std::vector<ArgValue>& args, const Sizes& sizes) const {
  const int64_t value = sizes[size];
  const auto set = [&]<typename T>(T& number) {
    if constexpr (std::is_same_v<T, int>) {
      PHI_CHECK(std::in_range<int>(value), "the size ", value, " is too large for its attribute");
    }
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, Scalar>) {
      number = static_cast<T>(value);
    } else {
      Throw(ErrorCode::kInternal, "an attribute that is no number follows a size");
    }
  };
  const auto set_held = [&]<typename T>(T& held) {
    if constexpr (std::is_same_v<T, IntArray>) {
      std::vector<int64_t> values = held.GetData();
      values.at(element) = value;
      held = IntArray(std::move(values));
    } else if constexpr (requires {
                           requires std::is_arithmetic_v<std::decay_t<decltype(held.at(0))>>;
                         }) {
      set(held.at(element));
    } else {
      set(held);
    }
  };
  std::visit(set_held, args[argument]);
}

void Plan::FindLastReads() {
  std::vector<Step*> last_reader(tensor_count);
  for (Step& step : steps) {
    const auto read = [&](int tensor) {
      if (last_reader[tensor]) last_reader[tensor] = &step;
    };
    for (const auto& tensors : step.arg_tensors) std::ranges::for_each(tensors, read);
    for (const auto& [info, tensor] : step.extra_tensors) read(tensor);
    for (const auto& tensors : step.output_tensors) {
      for (int tensor : tensors) {
        Step* const earlier_use = std::exchange(last_reader[tensor], &step);
        if (earlier_use) earlier_use->last_read.push_back(tensor);
      }
    }
  }
  for (int tensor : outputs) last_reader[tensor] = nullptr;
  for (int tensor = 0; tensor < tensor_count; ++tensor) {
    if (last_reader[tensor]) last_reader[tensor]->last_read.push_back(tensor);
  }
}

}  // namespace phi::programs
