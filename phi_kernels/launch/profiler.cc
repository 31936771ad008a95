#include "launch/profiler.h"

#include <pybind11/stl.h>

#include <mutex>

#include "bindings/function.h"
#include "phi/core/bound_call.h"
#include "phi/core/dispatch.h"
#include "phi/core/selector.h"

namespace py = pybind11;

namespace phi::programs {
namespace {

// One thread fills it, without the GIL, and any thread may end it.
struct Profile {
  void Add(const std::vector<Row>& rows, size_t live_before, size_t peak) {
    const ForkGuard guard;
    const std::lock_guard lock(mutex);
    for (const Row& row : rows) measured.rows.emplace_back(row).live_bytes += live_before;
    measured.peak_bytes = std::max(measured.peak_bytes, live_before + peak);
  }

  Measurement End() {
    const ForkGuard guard;
    const std::lock_guard lock(mutex);
    is_open = false;
    return std::move(measured);
  }

  const Clock::time_point start = Clock::now();
  const std::shared_ptr<ByteCounts> counts = std::make_shared<ByteCounts>();
  std::atomic<bool> is_open = true;
  std::mutex mutex;
  Measurement measured;
};

using Profiles = std::vector<std::shared_ptr<Profile>>;

Profiles& OpenProfiles() {
  thread_local Profiles profiles;
  std::erase_if(profiles, [](const auto& profile) { return !profile->is_open; });
  return profiles;
}

// Null if no kernel takes the call, which Execute will report.
DeviceContext* ContextFor(Call call) try {
  call.options.trace = nullptr;
  return &KernelSelector(call).Next().backend().context();
} catch (const Error&) {
  return nullptr;
}

const Kernel& ExecuteMeasured(const Call& original) {
  const Profiles profiles = OpenProfiles();
  DeviceContext* const context = profiles.empty() ? nullptr : ContextFor(original);
  if (!context) return Execute(original);
  Call call = original;
  if (!call.options.allocator) call.options.allocator = &context->allocator();
  std::vector<std::unique_ptr<Meter>> meters;
  for (const auto& profile : profiles) {
    meters.push_back(std::make_unique<Meter>(*call.options.allocator, profile->counts));
    call.options.allocator = meters.back().get();
    profile->counts->RestartPeak();
    profile->counts->total = 0;
  }
  Synchronize(context->GetPlace());
  const Clock::time_point start = Clock::now();
  const Kernel& kernel = Execute(call);
  Synchronize(context->GetPlace());
  Row row(call, kernel, start, Clock::now());
  for (const auto& profile : profiles) {
    row.allocated_bytes = profile->counts->total;
    row.live_bytes = profile->counts->peak;
    profile->Add({row}, 0, row.live_bytes);
  }
  return kernel;
}

}  // namespace

bool IsProfiling() { return !OpenProfiles().empty(); }

void AddToProfiles(const Measurement& run) {
  for (const auto& profile : OpenProfiles()) {
    profile->Add(run.rows, profile->counts->live, run.peak_bytes);
  }
}

}  // namespace phi::programs

PHI_BINDINGS(module) {
  using namespace phi::programs;
  py::class_<Profile, std::shared_ptr<Profile>>(module, "Profiler")
      .def(py::init([] {
        phi::SetThreadExecutor(ExecuteMeasured);
        return OpenProfiles().emplace_back(std::make_shared<Profile>());
      }))
      .def("stop", [](Profile& profile) {
        const Measurement measured = profile.End();
        if (!IsProfiling()) phi::SetThreadExecutor(nullptr);
        py::list rows;
        for (const Row& row : measured.rows) rows.append(row.AsTuple(profile.start));
        return py::make_tuple(measured.peak_bytes, rows);
      });
}
