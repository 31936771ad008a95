// A plan's launch context, as Python sees it.
#include <pybind11/stl.h>

#include "bindings/function.h"
#include "bindings/scope.h"
#include "launch/frame.h"
#include "launch/profiler.h"
#include "launch/size_program.h"
#include "phi/core/registry.h"

namespace py = pybind11;
using namespace py::literals;

namespace phi::programs {
namespace {

// How long a run goes on before it looks for Ctrl-C. Taking the GIL for that can cost 5 ms.
constexpr std::chrono::milliseconds kSlice{200};

// The operator, the model's node, the arguments, those that follow sizes, whether its shapes depend
// on data, and the tensors of each output. An input tensor is a scalar that holds its number.
using StepDescription =
    std::tuple<std::string, std::string, py::dict, py::list, bool, std::vector<std::vector<int>>>;

// The primitives of all plans of a program.
struct States {
  StateCache cache{0};
};

int NumberIn(const DenseTensor& scalar) { return static_cast<int>(*scalar.data<int64_t>()); }

Plan::Step Parse(const StepDescription& description) {
  const auto& [name, origin, arguments, sized, varies, outputs] = description;
  python::ParsedCall parsed =
      python::ParseCall(Registry::Current().GetOperator(name), py::tuple(), arguments);
  Plan::Step step{parsed.op,
                  origin,
                  parsed.args,
                  parsed.options,
                  ParseSizedAttributes(parsed.op, arguments, sized),
                  varies};
  const Call call = parsed.Boxed();
  for (size_t i = 0; i < step.args.size(); ++i) {
    std::vector<int>& numbers = step.arg_tensors.emplace_back();
    if (const DenseTensor* tensor = call.tensor(i)) numbers.push_back(NumberIn(*tensor));
    if (step.op.args[i].kind != ArgKind::kTensorList) continue;
    for (const DenseTensor* member : call.tensors(i)) numbers.push_back(NumberIn(*member));
  }
  for (const auto& [info, value] : step.options.extras) {
    const auto* tensor = std::get_if<DenseTensor>(&value);
    if (tensor) step.extra_tensors.emplace_back(info, NumberIn(*tensor));
  }
  step.output_tensors = outputs;
  return step;
}

std::vector<DenseTensor> RunToEnd(Frame& frame, const std::vector<DenseTensor>& inputs,
                                  const std::shared_ptr<const Sizes> sizes, size_t arena_limit,
                                  Measurement* measurement) {
  for (bool is_started = false;;) {
    {
      const py::gil_scoped_release unlocked;
      if (!std::exchange(is_started, true)) frame.Start(inputs, sizes, arena_limit, measurement);
      if (frame.Advance(kSlice)) return frame.Finish();
    }
    if (PyErr_CheckSignals() < 0) throw py::error_already_set();
  }
}

class Launch {
 public:
  Launch(const std::vector<StepDescription>& steps, const py::list& size_program, int tensor_count,
         const py::dict& constants, std::vector<int> inputs, std::vector<int> outputs,
         const std::string& backend, bool fallback, std::shared_ptr<States> states)
      : plan_{Registry::Current().GetBackend(backend), tensor_count, std::move(inputs),
              std::move(outputs)},
        size_program_(size_program),
        states_(std::move(states)) {
    for (const auto& [number, tensor] : constants) {
      plan_.constants.emplace_back(number.cast<int>(), tensor.cast<DenseTensor>());
    }
    for (const StepDescription& description : steps) {
      CallOptions& options = plan_.steps.emplace_back(Parse(description)).options;
      options.backend = &plan_.backend;
      options.allow_fallback = fallback;
    }
    plan_.FindLastReads();
  }

  // Whether the plan holds for these inputs. `values` are the elements of those that it reads.
  bool Accepts(const std::vector<DenseTensor>& inputs, const std::vector<int64_t>& values) {
    given_.clear();
    for (const DenseTensor& input : inputs) {
      given_.insert(given_.end(), input.dims().begin(), input.dims().end());
    }
    given_.insert(given_.end(), values.begin(), values.end());
    if (sizes_ && given_ == accepted_) return true;
    std::optional<Sizes> sizes = size_program_.Evaluate(given_);
    if (!sizes) return false;
    sizes_ = std::make_shared<const Sizes>(std::move(*sizes));
    accepted_ = given_;
    return true;
  }

  // Nothing if the plan does not hold for these inputs.
  std::optional<std::vector<DenseTensor>> Run(const std::vector<DenseTensor>& inputs,
                                              const std::vector<int64_t>& values,
                                              size_t arena_limit) {
    if (!Accepts(inputs, values)) return std::nullopt;
    std::unique_ptr<Frame> frame;
    if (idle_.empty()) {
      frame = std::make_unique<Frame>(plan_, states_->cache);
    } else {
      frame = std::move(idle_.back());
      idle_.pop_back();
    }
    Measurement measurement;
    const bool is_profiling = IsProfiling();
    auto outputs =
        RunToEnd(*frame, inputs, sizes_, arena_limit, is_profiling ? &measurement : nullptr);
    if (is_profiling) AddToProfiles(measurement);
    idle_.push_back(std::move(frame));
    return outputs;
  }

  // Warms a frame of its own, and reports the fastest of the next runs.
  py::dict DryRun(const std::vector<DenseTensor>& inputs, const std::vector<int64_t>& values,
                  int timed_runs) {
    PHI_CHECK(Accepts(inputs, values), "the plan takes other inputs");
    Frame frame(plan_, states_->cache);
    const auto run_frame = [&, sizes = sizes_](Measurement* measurement) {
      return RunToEnd(frame, inputs, sizes, 0, measurement);
    };
    std::vector<Trace> traces(plan_.steps.size());
    frame.TraceInto(&traces);
    run_frame(nullptr);
    const size_t kept_bytes = frame.held_bytes();
    const std::vector<DenseTensor> results = run_frame(nullptr);

    Measurement best;
    Clock::time_point best_start;
    Clock::duration best_time = Clock::duration::max();
    for (int run = 0; run < timed_runs; ++run) {
      Measurement measurement;
      const Clock::time_point start = Clock::now();
      run_frame(&measurement);
      // Making the rows takes time that a real run does not.
      Clock::duration time{};
      for (const Row& row : measurement.rows) time += row.end - row.start;
      if (time < best_time)
        std::tie(best, best_start, best_time) = std::tie(measurement, start, time);
    }

    py::list rows, transforms, buffers;
    for (const Row& row : best.rows) rows.append(row.AsTuple(best_start));
    for (const Trace& trace : traces) transforms.append(trace.transforms);
    for (const Arena::Buffer& buffer : frame.arena().buffers()) {
      if (buffer.is_output) continue;
      buffers.append(std::tuple(buffer.offset, buffer.bytes, buffer.first_step, buffer.last_step));
    }
    return py::dict("rows"_a = rows, "peak_bytes"_a = best.peak_bytes, "kept_bytes"_a = kept_bytes,
                    "transforms"_a = transforms, "buffers"_a = buffers, "results"_a = results);
  }

  size_t arena_bytes() const {
    size_t bytes = 0;
    for (const auto& frame : idle_) bytes += frame->arena().bytes();
    return bytes;
  }

  // The sizes of the inputs that it last accepted, one input after the other.
  const std::vector<int64_t>& accepted() const { return accepted_; }

 private:
  Plan plan_;
  SizeProgram size_program_;
  std::vector<int64_t> given_, accepted_;
  std::shared_ptr<const Sizes> sizes_;  // For `accepted_`.
  std::shared_ptr<States> states_;
  // One for each thread that has run at the same time. The GIL guards it.
  std::vector<std::unique_ptr<Frame>> idle_;
};

// Equal for calls that one plan may serve, if its guards allow it.
py::bytes LaunchKey(const py::list& tensors) {
  const CallOptions scope = python::ResolveHints();
  std::vector<int64_t> words{reinterpret_cast<intptr_t>(&Registry::Current()),
                             reinterpret_cast<intptr_t>(scope.backend), scope.allow_fallback,
                             NumThreads()};
  for (const py::handle item : tensors) {
    const auto& tensor = item.cast<const DenseTensor&>();
    words.insert(words.end(), {static_cast<int>(tensor.dtype()), tensor.rank(),
                               static_cast<int>(tensor.place().type), tensor.place().device});
  }
  for (const Extras::Entry& hint : scope.extras) {
    const std::string text = StrCat(hint, ";");
    words.insert(words.end(), text.begin(), text.end());
  }
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(int64_t)};
}

py::tuple LaunchSettings(bool on_gpu) {
  const CallOptions scope = python::ResolveHints();
  const AllocationType place = on_gpu ? AllocationType::GPU : AllocationType::CPU;
  const Registry& registry = Registry::Current();
  const Backend* chosen = scope.backend && scope.backend->place == place ? scope.backend : nullptr;
  for (const Backend* backend : registry.backends()) {
    if (!chosen && backend->place == place) chosen = backend;
  }
  if (!chosen) Throw(ErrorCode::kUnsupported, "no backend runs on ", Place{place});
  return py::make_tuple(chosen->name, scope.allow_fallback, NumThreads(),
                        reinterpret_cast<intptr_t>(&registry));
}

}  // namespace
}  // namespace phi::programs

PHI_BINDINGS(module) {
  using namespace phi::programs;
  py::class_<States, std::shared_ptr<States>>(module, "States")
      .def(py::init())
      .def("set_capacity", [](States& states, size_t count) { states.cache.SetCapacity(count); })
      .def("clear", [](States& states) { states.cache.Clear(); });
  py::class_<Launch>(module, "Launch")
      .def(py::init<const std::vector<StepDescription>&, const py::list&, int, const py::dict&,
                    std::vector<int>, std::vector<int>, const std::string&, bool,
                    std::shared_ptr<States>>())
      .def("run", &Launch::Run)
      .def("dry_run", &Launch::DryRun, "inputs"_a, "values"_a, "timed_runs"_a)
      .def_property_readonly("accepted", &Launch::accepted)
      .def_property_readonly("arena_bytes", &Launch::arena_bytes);
  module.def("launch_key", LaunchKey);
  module.def("launch_settings", LaunchSettings);
}
