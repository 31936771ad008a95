// Runs a sparse optimiser's kernel on the caller's own table.
#include <pybind11/numpy.h>

#include <pthread.h>

#include <condition_variable>
#include <list>
#include <mutex>

#include "bindings/capture.h"
#include "bindings/function.h"
#include "bindings/tensor.h"
#include "phi/core/device.h"
#include "phi/core/dispatch.h"
#include "phi/ops/sparse_adagrad.h"
#include "phi/ops/sparse_sgd.h"

namespace py = pybind11;

namespace phi::python {
namespace {

enum Argument { kTable, kKeys, kGrads, kMoment };

struct Axis {
  int64_t stride, size;  // The stride is in bytes.
  auto operator<=>(const Axis&) const = default;
};

intptr_t AddressOf(const DenseTensor& tensor) {
  return reinterpret_cast<intptr_t>(tensor.raw_data());
}

std::vector<Axis> AxesOf(const DenseTensor& tensor) {
  std::vector<Axis> axes;
  const int64_t bytes = SizeOf(tensor.dtype());
  for (int i = 0; i < tensor.rank(); ++i) {
    if (tensor.dims()[i] > 1) axes.push_back({tensor.strides()[i] * bytes, tensor.dims()[i]});
  }
  return axes;
}

// Whether each axis steps over all that the finer ones span, so that no two elements meet.
bool AreNested(std::vector<Axis> axes, int64_t span) {
  for (Axis& axis : axes) axis.stride = std::abs(axis.stride);
  std::ranges::sort(axes);
  for (const Axis& axis : axes) {
    if (axis.stride < span) return false;
    span += axis.stride * (axis.size - 1);
  }
  return true;
}

// From the first byte to past the last.
std::pair<intptr_t, intptr_t> RangeOf(const DenseTensor& tensor) {
  intptr_t low = AddressOf(tensor), high = low + SizeOf(tensor.dtype());
  for (const Axis& axis : AxesOf(tensor)) {
    (axis.stride < 0 ? low : high) += axis.stride * (axis.size - 1);
  }
  return {low, high};
}

// Blocks of columns of one matrix are apart, although their ranges of addresses meet.
bool MayOverlap(const DenseTensor& a, const DenseTensor& b) {
  if (a.numel() == 0 || b.numel() == 0 || a.opaque_layout() || b.opaque_layout()) return false;
  if (RangeOf(a).second <= RangeOf(b).first || RangeOf(b).second <= RangeOf(a).first) return false;
  std::vector<Axis> axes = AxesOf(a);
  if (a.dtype() != b.dtype() || axes != AxesOf(b)) return true;
  axes.push_back({AddressOf(b) - AddressOf(a), 2});
  return !AreNested(axes, SizeOf(a.dtype()));
}

void CheckUpdatable(const char* name, const DenseTensor& tensor, py::handle given) {
  if (tensor.dtype() != DataType::FLOAT32 && tensor.dtype() != DataType::FLOAT64) {
    Throw(ErrorCode::kWrongType, "push_sparse: ", name, " is ", tensor.dtype(),
          "; expected float32 or float64");
  }
  PHI_CHECK(tensor.storage()->writable() && !tensor.storage()->packed_forms(),
            "push_sparse: ", name,
            " is read-only or a constant, and cannot be updated in place; pass a copy");
  const bool was_copied = py::isinstance<py::array>(given) &&
                          py::reinterpret_borrow<py::array>(given).data() != tensor.raw_data();
  PHI_CHECK(!was_copied && !tensor.opaque_layout(), "push_sparse: ", name,
            " is unaligned, byte-swapped or packed, and cannot be updated in place; pass a copy");
  PHI_CHECK(tensor.numel() == 0 || AreNested(AxesOf(tensor), SizeOf(tensor.dtype())),
            "push_sparse: ", name, " has strides ", tensor.strides(), " for shape ", tensor.dims(),
            ", so its elements may share memory; pass a copy");
}

// Waits until no other push writes to the same memory, and keeps later ones waiting while it lives.
// Pushes to other tables go on beside it.
class TableLock {
 public:
  explicit TableLock(const std::vector<DenseTensor*>& targets) : all_(*Pushes::current) {
    std::vector<DenseTensor> own;
    for (const DenseTensor* target : targets) own.push_back(*target);
    const auto meets = [&](const DenseTensor& busy) {
      return std::ranges::any_of(own, [&](const DenseTensor& x) { return MayOverlap(x, busy); });
    };
    std::unique_lock lock(all_.mutex);
    all_.ended.wait(lock, [&] {
      return std::ranges::none_of(all_.running,
                                  [&](auto& other) { return std::ranges::any_of(other, meets); });
    });
    entry_ = all_.running.insert(all_.running.end(), std::move(own));
  }
  TableLock(const TableLock&) = delete;

  ~TableLock() {
    const std::lock_guard lock(all_.mutex);
    all_.running.erase(entry_);
    all_.ended.notify_all();
  }

  // Also in a forked child, which inherits none of the threads that were pushing.
  static void StartAfresh() { Pushes::current = new Pushes; }

 private:
  struct Pushes {
    static inline Pushes* current = nullptr;
    std::mutex mutex;
    std::condition_variable ended;
    std::list<std::vector<DenseTensor>> running;
  };

  Pushes& all_;
  std::list<std::vector<DenseTensor>>::iterator entry_;
};

void ExecuteWithoutGil(const Call& call, const std::vector<DenseTensor*>& targets) {
  const py::gil_scoped_release unlocked;
  const TableLock lock(targets);
  Execute(call);
  // Other streams wait only for the one that made a tensor, and would not see a later write.
  if (call.outputs[0]->place() != CPUPlace()) GpuDevice()->Synchronize();
}

// `args` are those of sparse_adagrad, or else of sparse_sgd.
void PushSparse(bool adagrad, const py::tuple& args) {
  ParsedCall parsed = ParseCall(adagrad ? schema::sparse_adagrad : schema::sparse_sgd, args, {});
  Call call = parsed.Boxed();
  call.ForEachInput(
      [](auto&, const DenseTensor& input) { RefuseIfRecorded(input, "push_sparse"); });
  // A capture would change the real table now, and its program never.
  if (HasCallHook()) {
    Throw(ErrorCode::kUnsupported, "push_sparse works in place, so it cannot be captured or ",
          "explained; use sparse_sgd or sparse_adagrad, which return a new table");
  }
  InferMeta(call);
  const auto tensor = [&](Argument which) { return &std::get<DenseTensor>(parsed.args[which]); };
  std::vector<DenseTensor*> targets{tensor(kTable)};
  CheckUpdatable("table", *tensor(kTable), args[size_t{kTable}]);
  if (adagrad) {
    targets.push_back(tensor(kMoment));
    CheckUpdatable("moment", *tensor(kMoment), args[size_t{kMoment}]);
    PHI_CHECK(!MayOverlap(*tensor(kTable), *tensor(kMoment)),
              "push_sparse: table and moment may share memory; give moment an array of its own");
  }
  for (const DenseTensor* target : targets) {
    if (MayOverlap(*target, *tensor(kGrads))) *tensor(kGrads) = Clone(*tensor(kGrads));
  }
  const auto addresses = [&] {
    return std::pair(targets[0]->raw_data(), targets.back()->raw_data());
  };
  const auto before = addresses();
  // A kernel whose output is its input works in place.
  std::ranges::copy(targets, parsed.output_pointers.begin());
  if (!call.HasWork()) return;
  ExecuteWithoutGil(call, targets);
  if (addresses() != before) {
    Throw(ErrorCode::kUnsupported, "push_sparse: the chosen kernel of ", call.op.name,
          " returned a new table instead of updating the given one");
  }
}

}  // namespace

PHI_BINDINGS(module) {
  TableLock::StartAfresh();
  pthread_atfork(nullptr, nullptr, TableLock::StartAfresh);
  module.def("push_sparse", PushSparse);
}

}  // namespace phi::python
