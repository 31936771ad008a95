#include "launch/frame.h"

#include <forward_list>

#include "phi/core/bound_call.h"
#include "phi/core/dispatch.h"

namespace phi::programs {
namespace {

// Reading the clock takes about as long as a tiny kernel, so small steps seldom do.
constexpr int64_t kElementsOfALargeStep = 1 << 12;
constexpr size_t kStepsBetweenClockReadings = 64;

// The states of one step, found without a lock or a hash.
class StepStates final : public StateStore {
 public:
  StepStates(StateStore& shared, const Arena& arena) : shared_(shared), arena_(arena) {}

  std::shared_ptr<const void> Find(const StateKey& key) override {
    if (!arena_.IsRunningThread()) return shared_.Find(key);
    for (const auto& [words, state] : own_) {
      if (std::ranges::equal(words, key)) return state;
    }
    std::shared_ptr<const void> state = shared_.Find(key);
    if (state) Keep(key, state);
    return state;
  }

  void Insert(const StateKey& key, std::shared_ptr<const void> state) override {
    if (arena_.IsRunningThread()) Keep(key, state);
    shared_.Insert(key, std::move(state));
  }

  void Clear() { own_.clear(); }

 private:
  static constexpr size_t kCapacity = 16;

  void Keep(const StateKey& key, const std::shared_ptr<const void>& state) {
    if (own_.size() < kCapacity) own_.emplace_back(std::vector(key.begin(), key.end()), state);
  }

  StateStore& shared_;
  const Arena& arena_;
  std::vector<std::pair<std::vector<int64_t>, std::shared_ptr<const void>>> own_;
};

// A move takes the storage, and leaves the shape and dtype as InferMeta does.
void DropData(DenseTensor& tensor) { const DenseTensor taken = std::move(tensor); }

// DDim's == calls memcmp, which shows in a chain of tiny steps.
bool HasStrides(const DenseTensor& tensor, const DDim& strides) {
  int64_t difference = 0;
  for (int i = 0; i < strides.size(); ++i) difference |= tensor.strides()[i] ^ strides[i];
  return difference == 0;
}

}  // namespace

struct Frame::BoundStep {
  struct Link {
    DenseTensor *in_call, *in_frame;
  };
  struct Layout {
    const DenseTensor* output;
    const OpaqueLayout* opaque;
    DDim strides;
  };

  BoundStep(Frame& frame, const Plan::Step& plan, StateStore& shared_states);

  void Resize(const Sizes& sizes) {
    for (const SizedAttribute& attribute : plan.sized_attributes) attribute.Set(sized_args, sizes);
    states.Clear();
    is_large = false;
  }

  // What every warm run reads comes first.
  const Kernel* kernel = nullptr;
  bool varies;
  bool needs_no_preparation = false, is_large = false, has_list_output = false;
  std::vector<Link> extra_inputs;
  // As the recorded run left them. The later steps' kernels were chosen for these.
  std::vector<Layout> layouts;
  std::vector<DenseTensor*> last_read;
  std::vector<const void*> args;
  std::vector<DenseTensor*> outputs;
  std::vector<std::vector<DenseTensor>> list_outputs;
  Call call;

  const Plan::Step& plan;
  std::vector<ArgValue> sized_args;  // Empty unless an attribute follows a size.
  std::vector<std::vector<const DenseTensor*>> lists;
  std::forward_list<DenseTensor> absent_outputs;
  StepStates states;
};

Frame::BoundStep::BoundStep(Frame& frame, const Plan::Step& plan, StateStore& shared_states)
    : varies(plan.varies),
      args(plan.args.size()),
      outputs(plan.op.outputs.size()),
      list_outputs(outputs.size()),
      call{plan.op, args.data(), outputs.data(), plan.options, list_outputs.data()},
      plan(plan),
      lists(args.size()),
      states(shared_states, frame.arena_) {
  const auto tensor = [&](int number) { return &*frame.tensors_[number]; };
  if (!plan.sized_attributes.empty()) sized_args = plan.args;
  for (size_t i = 0; i < args.size(); ++i) {
    const std::vector<int>& numbers = plan.arg_tensors[i];
    const ArgKind kind = plan.op.args[i].kind;
    if (kind == ArgKind::kTensorList) {
      for (int number : numbers) lists[i].push_back(tensor(number));
      args[i] = &lists[i];
    } else if (numbers.empty()) {
      args[i] = Box(sized_args.empty() ? plan.args[i] : sized_args[i]);
    } else if (kind == ArgKind::kTensor) {
      args[i] = tensor(numbers[0]);
    } else {
      args[i] = &frame.tensors_[numbers[0]];
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    has_list_output |= plan.op.outputs[i].is_list;
    if (plan.op.outputs[i].is_list) continue;
    const std::vector<int>& numbers = plan.output_tensors[i];
    outputs[i] = numbers.empty() ? &absent_outputs.emplace_front() : tensor(numbers[0]);
  }
  for (auto& [info, value] : call.options.extras) {
    for (const auto& [wanted, number] : plan.extra_tensors) {
      if (wanted == info) extra_inputs.push_back({&std::get<DenseTensor>(value), tensor(number)});
    }
  }
  for (int number : plan.last_read) last_read.push_back(tensor(number));
  call.options.state = &states;
  call.options.allocator = &frame.arena_;
}

Frame::Frame(const Plan& plan, StateStore& states)
    : plan_(plan),
      heap_(plan.backend.context().allocator(), std::make_shared<ByteCounts>()),
      arena_(heap_, static_cast<int>(plan.steps.size())),
      tensors_(plan.tensor_count, DenseTensor()) {
  for (const auto& [number, constant] : plan.constants) *tensors_[number] = constant;
  for (const Plan::Step& step : plan.steps) {
    steps_.push_back(std::make_unique<BoundStep>(*this, step, states));
  }
}

Frame::~Frame() = default;

void Frame::Start(const std::vector<DenseTensor>& inputs, const std::shared_ptr<const Sizes>& sizes,
                  size_t arena_limit, Measurement* measurement) {
  PHI_CHECK(inputs.size() == plan_.inputs.size(), "the plan takes other inputs");
  next_ = 0;
  measurement_ = measurement;
  const bool repeats_shapes = sizes_ == sizes || (sizes_ && *sizes_ == *sizes);
  if (sizes_ != sizes) sizes_ = sizes;
  if (!repeats_shapes) {
    for (const auto& step : steps_) step->Resize(*sizes);
  }
  arena_.BeginRun(repeats_shapes, arena_limit);
  block_bytes_ = arena_.block_bytes();
  live_before_ = heap_.counts().RestartPeak();
  for (size_t i = 0; i < inputs.size(); ++i) {
    // The kernels were chosen for row-major inputs.
    *tensors_[plan_.inputs[i]] =
        inputs[i].is_contiguous() ? inputs[i] : plan_.backend.context().ToRowMajor(inputs[i]);
  }
}

bool Frame::Advance(Clock::duration slice) {
  const WithoutThreadExecutor unobserved;
  const KernelRegion region;
  const Clock::time_point deadline = Clock::now() + slice;
  while (next_ < steps_.size()) {
    BoundStep& step = *steps_[next_];
    arena_.BeginStep(static_cast<int>(next_));
    try {
      Run(step);
    } catch (const Error& error) {
      Throw(error.code(), step.plan.origin, ": ", error.what());
    }
    Release(step);
    arena_.EndStep();
    const bool reads_clock = ++next_ % kStepsBetweenClockReadings == 0 || step.is_large;
    if (reads_clock && Clock::now() > deadline) break;
  }
  return next_ == steps_.size();
}

void Frame::Run(BoundStep& step) {
  for (const auto [in_call, in_frame] : step.extra_inputs) *in_call = *in_frame;
  const size_t requested = arena_.requested_bytes();
  const Clock::time_point start = measurement_ ? Clock::now() : Clock::time_point();
  if (!arena_.is_replaying() || step.varies || !Repeat(step)) Dispatch(step);
  if (measurement_) [[unlikely]] {
    Synchronize(heap_.place());
    Row& row = measurement_->rows.emplace_back(step.call, *step.kernel, start, Clock::now());
    row.allocated_bytes = arena_.requested_bytes() - requested;
  }
}

bool Frame::Repeat(BoundStep& step) {
  try {
    (step.needs_no_preparation ? RunPrepared : RunKernel)(*step.kernel, step.call);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    arena_.Abandon();  // The kernel has declined these values.
    return false;
  }
  for (const auto& [output, opaque, strides] : step.layouts) {
    if (!output->initialized())
      Throw(ErrorCode::kInternal, "its kernel left an output unallocated");
    if (!HasStrides(*output, strides) || output->opaque_layout() != opaque) arena_.Abandon();
  }
  return true;
}

void Frame::Dispatch(BoundStep& step) {
  Call& call = step.call;
  call.warnings.clear();
  call.options.trace = traces_ ? &traces_->at(next_) : nullptr;
  InferMeta(call);
  step.kernel = &Execute(call);
  call.options.trace = nullptr;
  step.needs_no_preparation = NeedsNoPreparation(*step.kernel, call);
  step.layouts.clear();
  call.ForEachOutput([&](auto&, const DenseTensor& out) {
    step.layouts.push_back({&out, out.opaque_layout(), out.strides()});
    step.is_large |= out.numel() >= kElementsOfALargeStep;
  });
  call.ForEachInput(
      [&](auto&, const DenseTensor& in) { step.is_large |= in.numel() >= kElementsOfALargeStep; });
}

void Frame::Release(BoundStep& step) {
  for (size_t i = 0; step.has_list_output && i < step.list_outputs.size(); ++i) {
    for (size_t member = 0; member < step.list_outputs[i].size(); ++member) {
      DenseTensor& result = step.list_outputs[i][member];
      *tensors_[step.plan.output_tensors[i].at(member)] = result;
      DropData(result);
    }
  }
  for (const auto& link : step.extra_inputs) DropData(*link.in_call);
  for (DenseTensor* tensor : step.last_read) DropData(*tensor);
}

std::vector<DenseTensor> Frame::Finish() {
  DeviceContext& context = plan_.backend.context();
  std::vector<DenseTensor> outputs;
  for (int number : plan_.outputs) outputs.push_back(*tensors_[number]);
  std::vector<DenseTensor> results = outputs;
  // The caller may write to a result and keep it, so it shares no memory with an input, a weight,
  // another result or the arena.
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto is_shared = [&](int other) {
      return tensors_[other]->storage() == outputs[i].storage();
    };
    if (!outputs[i].storage()->writable() || arena_.Holds(*outputs[i].storage()) ||
        std::ranges::any_of(plan_.inputs, is_shared) ||
        std::any_of(plan_.outputs.begin(), plan_.outputs.begin() + i, is_shared)) {
      results[i] = context.ToRowMajor(outputs[i]);
    }
  }
  Synchronize(heap_.place());  // The next run may come from another thread, with another stream.
  for (int number : plan_.outputs) {
    const bool is_constant =
        std::ranges::count(plan_.constants, number, &std::pair<int, DenseTensor>::first);
    if (!is_constant) DropData(*tensors_[number]);
  }
  for (int number : plan_.inputs) DropData(*tensors_[number]);
  arena_.EndRun(outputs);
  if (measurement_) CompleteMeasurement();
  traces_ = nullptr;
  return results;
}

void Frame::CompleteMeasurement() {
  measurement_->peak_bytes = block_bytes_ + heap_.counts().peak - live_before_;
  for (const Arena::Buffer& buffer : arena_.buffers()) {
    for (int step = buffer.first_step; step <= buffer.last_step; ++step) {
      measurement_->rows[step].live_bytes += buffer.bytes;
    }
  }
}

}  // namespace phi::programs
