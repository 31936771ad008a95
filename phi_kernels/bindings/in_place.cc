#include "bindings/in_place.h"

#include <pthread.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "bindings/capture.h"
#include "bindings/device.h"
#include "bindings/function.h"
#include "bindings/numpy.h"
#include "bindings/tensor_object.h"
#include "phi/core/overlap.h"

namespace py = pybind11;

namespace phi::python {
namespace {

struct WriteTarget {
  const std::string& name;
  py::object given;
  const DenseTensor& tensor;
};

std::vector<WriteTarget> TargetsOf(const Call& call, const Arguments& given) {
  std::vector<WriteTarget> targets;
  for (const Operator::Output& output : call.op.outputs) {
    const int index = output.overwrites;
    if (index < 0) continue;
    const std::string& name = call.op.args[index].name;
    const auto object = py::reinterpret_borrow<py::object>(given.object(index));
    if (const DenseTensor* tensor = call.tensor(index)) targets.push_back({name, object, *tensor});
    for (size_t i = 0; output.is_list && i < call.tensors(index).size(); ++i) {
      targets.push_back({name, object[py::int_(i)], *call.tensors(index)[i]});
    }
  }
  return targets;
}

// Whatever the conversion has copied would take the update with it.
void CheckShared(const std::string& function, const WriteTarget& target) {
  if (IsTensor(target.given.ptr())) return;
  if (py::isinstance<py::array>(target.given)) {
    PHI_CHECK(target.given.cast<py::array>().data() == target.tensor.raw_data(), function, ": ",
              target.name,
              " is unaligned or byte-swapped, and cannot be updated in place; pass a copy");
  } else if (!py::hasattr(target.given, "__dlpack__")) {
    Throw(ErrorCode::kWrongType, function, ": ", target.name, " is a ",
          Py_TYPE(target.given.ptr())->tp_name,
          ", which cannot be updated in place; expected an array, a phi.Tensor or a DLPack object");
  }
}

void RefuseRecorded(const std::string& function, const Call& call,
                    const std::vector<WriteTarget>& targets) {
  // A capture would change the real tensor now, and its program never.
  call.ForEachInput([](auto&, auto& input) { RefuseIfCaptured(input, "a call in place"); });
  if (HasCallHook()) {
    Throw(ErrorCode::kUnsupported, function, ": it works in place, so it cannot be captured or ",
          "explained; use an operator that returns a new tensor");
  }
  if (call_interceptors == 0) return;
  for (const WriteTarget& target : targets) {
    if (!IsTracked(target.tensor)) continue;
    Throw(ErrorCode::kWrongType, function, ": ", target.name, " is tracked for a gradient, and ",
          "cannot be updated in place; use an operator that returns a new tensor");
  }
  const std::string how = function + ": a call in place";
  call.ForEachInput([&](auto&, const DenseTensor& input) { RefuseIfTracked(input, how.c_str()); });
}

// So that a backward pass that saved the old values fails, as after PyTorch's own writes.
void TellTorchOfWrite(const py::object& given) {
  if (IsTensor(given.ptr()) || py::isinstance<py::array>(given)) return;
  const py::object torch = py::module_::import("sys").attr("modules").attr("get")("torch");
  if (torch.is_none() || !py::isinstance(given, torch.attr("Tensor"))) return;
  if (given.attr("is_inference")().cast<bool>()) return;
  torch.attr("autograd").attr("graph").attr("increment_version")(given);
}

// Waits until no other thread's call writes to the same memory, and keeps later ones waiting while
// it lives. Calls on other memory go on beside it.
class WriteTurn {
 public:
  explicit WriteTurn(const std::vector<WriteTarget>& targets) : all_(*Writers::current) {
    const Writer own{std::this_thread::get_id(), &targets};
    const auto enters = [&] {
      if (std::ranges::any_of(all_.running, [&](auto& other) { return Meet(own, other); })) {
        return false;
      }
      entry_ = all_.running.insert(all_.running.end(), own);
      return true;
    };
    if (const std::lock_guard lock(all_.mutex); enters()) return;
    const py::gil_scoped_release unlocked;
    std::unique_lock lock(all_.mutex);
    all_.ended.wait(lock, enters);
  }
  WriteTurn(const WriteTurn&) = delete;

  ~WriteTurn() {
    const std::lock_guard lock(all_.mutex);
    all_.running.erase(entry_);
    all_.ended.notify_all();
  }

  // Also in a forked child, which inherits none of the threads that were writing.
  static void StartAfresh() { Writers::current = new Writers; }

 private:
  struct Writer {
    std::thread::id thread;
    const std::vector<WriteTarget>* targets;
  };
  struct Writers {
    static inline Writers* current = nullptr;
    std::mutex mutex;
    std::condition_variable ended;
    std::list<Writer> running;
  };

  // A Python kernel's own calls must not wait for the call that runs it.
  static bool Meet(const Writer& a, const Writer& b) {
    if (a.thread == b.thread) return false;
    for (const WriteTarget& x : *a.targets) {
      for (const WriteTarget& y : *b.targets) {
        if (MayOverlap(x.tensor, y.tensor)) return true;
      }
    }
    return false;
  }

  Writers& all_;
  std::list<Writer>::iterator entry_;
};

}  // namespace

void RunInPlace(Call& call, const Arguments& given) {
  call.in_place = true;
  const std::string function = FunctionName(call);
  const std::vector<WriteTarget> targets = TargetsOf(call, given);
  RefuseRecorded(function, call, targets);
  for (const WriteTarget& target : targets) CheckShared(function, target);
  {
    const WriteTurn turn(targets);
    RunCall(call);
    // Other streams wait only for the one that made a tensor, and would not see a later write.
    if (!targets.empty() && IsOnDevice(targets[0].tensor)) {
      const py::gil_scoped_release unlocked;
      GpuDevice()->Synchronize();
    }
  }
  for (const WriteTarget& target : targets) TellTorchOfWrite(target.given);
}

PHI_BINDINGS(module) {
  static_cast<void>(module);
  WriteTurn::StartAfresh();
  pthread_atfork(nullptr, nullptr, WriteTurn::StartAfresh);
}

}  // namespace phi::python
