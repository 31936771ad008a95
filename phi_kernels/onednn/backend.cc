#include <oneapi/dnnl/dnnl_debug.h>

#include <climits>

#include "backend.h"
#include "phi/core/kernel_registry.h"
#include "phi/ops/extras.h"

namespace phi {
namespace {

const dnnl::engine& ProcessEngine() {
  // Never destroyed: cached primitives refer to it, and other threads may run while we exit.
  static const auto* engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

std::string WhyNotOneDNN(const Call& call) {
  if (!call.HasWork()) return "";
  std::string why;
  const auto check_size = [&](const std::string& name, const MetaTensor& tensor) {
    if (tensor.numel() > INT_MAX) why = StrCat(name, " has 2^31 elements or more");
  };
  call.ForEachOutput(check_size);
  call.ForEachInput(check_size);
  for (size_t i = 0; i < call.op.args.size(); ++i) {
    const Operator::Arg& arg = call.op.args[i];
    const DenseTensor* input = call.tensor(i);
    if (input && arg.needs_data && input->numel() == 0) why = StrCat(arg.name, " is empty");
  }
  return why;
}

}  // namespace

OneDNNContext::OneDNNContext()
    : DeviceContext(kTag, HostAllocator()), engine_(ProcessEngine()), stream_(engine_) {}

OneDNNContext& OneDNNContext::ForThisThread() {
  thread_local OneDNNContext context;
  return context;
}

std::string onednn::DescribeLibrary() {
  const dnnl_version_t* version = dnnl_version();
  return StrCat("oneDNN ", version->major, ".", version->minor, ".", version->patch, " with ",
                dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()));
}

}  // namespace phi

PHI_REGISTER(module) {
  // Our copy of the library is private, and its cache would only hold on to what ours has dropped.
  dnnl::set_primitive_cache_capacity(0);
  // Whatever ONEDNN_DEFAULT_FPMATH_MODE says for other libraries, float32 is computed in float32.
  dnnl::set_default_fpmath_mode(dnnl::fpmath_mode::strict);
  module.name = "builtin";
  module.backends.push_back({
      .name = phi::OneDNNContext::kBackend,
      .context = []() -> phi::DeviceContext& { return phi::OneDNNContext::ForThisThread(); },
      .priority = 1,
      .fallback_name = phi::CPUContext::kBackend,
      .schedule_extra = &phi::extra::use_onednn,
      .why_not = phi::WhyNotOneDNN,
      .description = phi::onednn::DescribeLibrary(),
  });
}
