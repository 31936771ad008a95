// What the conformance checks need to see of a call, beyond its result.
#include <pybind11/stl.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "bindings/function.h"
#include "phi/core/dispatch.h"
#include "phi/core/registry.h"

namespace py = pybind11;
using namespace py::literals;

namespace phi::python {
namespace {

// Fills each block with a poison byte, and puts a guard zone on either side of it.
class GuardedAllocator final : public Allocator {
 public:
  // Never destroyed, as a cache may keep a block until the process ends.
  static GuardedAllocator& Instance() {
    static auto* const instance = new GuardedAllocator;
    return *instance;
  }

  void SetPoison(unsigned char poison) { poison_ = poison; }

  // Each write to a guard zone since the last time.
  std::vector<std::string> TakeDamage() {
    const std::lock_guard lock(mutex_);
    for (const auto& [data, block] : live_) Inspect(data, block);
    return std::exchange(damage_, {});
  }

 private:
  static constexpr size_t kGuardBytes = 4096, kAlignment = 64;

  struct Block {
    size_t bytes;
    unsigned char poison;
  };

  GuardedAllocator() : Allocator(CPUPlace()) {}

  // The zones hold the poison too, so that a read from there spoils the result.
  void* Obtain(size_t bytes) override {
    void* base = nullptr;
    const Block block{bytes, poison_};
    if (posix_memalign(&base, kAlignment, bytes + 2 * kGuardBytes) != 0) return nullptr;
    std::memset(base, block.poison, bytes + 2 * kGuardBytes);
    unsigned char* data = static_cast<unsigned char*>(base) + kGuardBytes;
    const std::lock_guard lock(mutex_);
    live_.emplace(data, block);
    return data;
  }

  void Release(void* data, size_t) noexcept override {
    const std::lock_guard lock(mutex_);
    const auto block = live_.extract(static_cast<unsigned char*>(data));
    Inspect(block.key(), block.mapped());
    std::free(block.key() - kGuardBytes);
  }

  // Mends what it finds, so that one write is reported once.
  void Inspect(unsigned char* data, Block block) {
    for (unsigned char* zone : {data - kGuardBytes, data + block.bytes}) {
      if (zone[0] == block.poison && std::memcmp(zone, zone + 1, kGuardBytes - 1) == 0) continue;
      const unsigned char* first = zone;
      while (first < zone + kGuardBytes && *first == block.poison) ++first;
      damage_.push_back(
          StrCat("a block of ", block.bytes, " bytes was written at offset ", first - data));
      std::memset(zone, block.poison, kGuardBytes);
    }
  }

  std::atomic<unsigned char> poison_{0};
  std::mutex mutex_;
  std::map<unsigned char*, Block> live_;
  std::vector<std::string> damage_;
};

// Always without the GIL, or small calls from two threads would never overlap.
void RunFor(Call& call, double seconds) {
  using Clock = std::chrono::steady_clock;
  const py::gil_scoped_release unlocked;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  do {
    InferMeta(call);
    Execute(call);
  } while (Clock::now() < end);
}

py::dict Observe(const std::string& name, const py::dict& arguments, unsigned char poison,
                 double busy_seconds) {
  const Operator& op = Registry::Current().GetOperator(name);
  ParsedCall parsed = ParseCall(op, py::tuple(), arguments);
  Call call = parsed.Boxed();
  Trace trace;
  call.options.trace = &trace;

  bool on_host = !call.options.backend || call.options.backend->place == AllocationType::CPU;
  call.ForEachInput([&](auto&, const DenseTensor& x) { on_host &= x.place() == CPUPlace(); });
  GuardedAllocator& allocator = GuardedAllocator::Instance();
  allocator.SetPoison(poison);
  if (on_host) call.options.allocator = &allocator;
  RunFor(call, busy_seconds);

  py::dict outputs;
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    outputs[py::str(op.outputs[i].name)] = OutputToPython(call, i);
  }
  return py::dict("outputs"_a = outputs, "kernel"_a = trace.kernel->name(),
                  "backend"_a = trace.kernel->backend().name, "requested"_a = trace.requested->name,
                  "damage"_a = allocator.TakeDamage());
}

py::dict DescribeExtras(const std::string& op) {
  py::dict extras;
  for (const ExtraInfo* extra : Registry::Current().GetOperator(op).extras) {
    const py::object usual = extra->is_input() ? py::none() : py::cast(extra->default_value);
    extras[py::str(extra->name)] =
        py::dict("default"_a = usual, "choices"_a = extra->choices,
                 "changes_result"_a = extra->changes_result,
                 "deprecated"_a = (extra->properties & kDeprecated) != 0);
  }
  return extras;
}

py::dict DescribeBackend(const std::string& name) {
  const Backend& backend = Registry::Current().GetBackend(name);
  return py::dict("on_host"_a = backend.place == AllocationType::CPU,
                  "falls_back"_a = backend.fallback != nullptr);
}

}  // namespace
}  // namespace phi::python

PHI_BINDINGS(module) {
  module.def("observe", phi::python::Observe);
  module.def("describe_extras", phi::python::DescribeExtras);
  module.def("describe_backend", phi::python::DescribeBackend);
}
