#include <pybind11/pybind11.h>

#include "bindings/function.h"
#include "bindings/introspection.h"
#include "bindings/scope.h"
#include "bindings/tensor.h"
#include "phi/core/caller_threads.h"
#include "phi/core/housekeeping.h"
#include "phi/core/random.h"
#include "phi/core/registry.h"

namespace py = pybind11;
using namespace py::literals;

namespace phi::python {
namespace {

void BindSettings(py::module_& module) {
  module.def(
      "set_num_threads",
      [](py::handle count) {
        const Source source{"set_num_threads", "count"};
        const int threads = count.is_none() ? 0 : FromPython<int>(count.ptr(), source);
        if (!count.is_none() && (threads < 1 || threads > kMaxThreads)) {
          source.Refuse(ErrorCode::kInvalidArgument, count.ptr(),
                        StrCat("1 to ", kMaxThreads, ", or None"));
        }
        SetNumThreads(threads);
      },
      "count"_a,
      "Sets the threads of each kernel, for the whole process. None follows OpenMP's setting.");
  module.def("get_num_threads", NumThreads, "How many threads a kernel called from here gets.");
  module.def("exchange_caller_threads", ExchangeCallerThreads);
  module.def(
      "seed",
      [](py::handle seed) { SeedGenerator(FromPython<int64_t>(seed.ptr(), {"seed", "seed"})); },
      "seed"_a, "Restarts the generator from which random operators draw when their seed is 0.");
  module.def(
      "set_cache_capacity",
      [](py::handle entries) {
        const Source source{"set_cache_capacity", "entries"};
        const auto capacity = FromPython<int64_t>(entries.ptr(), source);
        if (capacity < 0) source.Refuse(ErrorCode::kInvalidArgument, entries.ptr(), "0 or more");
        EagerStateCache().SetCapacity(capacity);
      },
      "entries"_a, "Bounds the cache of primitives. 0 turns it off.");
  module.def("clear_cache", [] {
    EagerStateCache().Clear();
    DropPackedForms();
    HostAllocator().ReleasePool();
  });
  module.def("count_packed_forms", CountPackedForms);
}

}  // namespace
}  // namespace phi::python

PYBIND11_MODULE(_native, module) {
  using namespace phi::python;
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const phi::Error&) {
      RaiseCurrentException();
    }
  });
  phi::RegisterLinkedModules("builtin");
  for (const phi::Operator* op : phi::Registry::Current().operators()) PublishOperator(*op, module);
  BindTensor(module);
  BindScopes(module);
  BindIntrospection(module);
  BindSettings(module);
  for (const auto bind : QueuedBindings()) bind(module);
}
