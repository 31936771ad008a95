// oneDNN's own bfloat16 kernels, for CPUs with AVX512_BF16 or AMX. Written on one without.
#include "onednn/primitives/bfloat16.h"
#include "impl/host/conversions.h"
#include "phi/ops/extras.h"

namespace phi::inline rt {
namespace onednn {
namespace {

std::string WhyNotBfloat16(const Call&) {
  constexpr auto kNeeded = dnnl_cpu_isa_avx512_core_bf16;
  if ((dnnl_get_effective_cpu_isa() & kNeeded) == kNeeded) return "";
  return StrCat(DescribeLibrary(), " has no bfloat16 instructions");
}

}  // namespace

void UseBfloat16Instructions(Kernel* kernel) {
  kernel->SetName("bfloat16");
  kernel->SetWhyNot(WhyNotBfloat16);
  kernel->Honours(extra::force_fp32_output);
  kernel->SetBoxed([sum = kernel->boxed()](const DeviceContext& dev_ctx, const Call& call) {
    DenseTensor& out = *call.outputs[0];
    const DataType wanted = out.dtype();
    sum(dev_ctx, call);
    out = ConvertFloats(dev_ctx, out, wanted);
  });
}

void DeclineSlowBfloat16(const dnnl::primitive_desc_base& desc) {
  if (desc.src_desc(0).get_data_type() != dnnl::memory::data_type::bf16) return;
  const std::string_view name = desc.impl_info_str();
  if (name.ends_with("avx512_core_bf16") || name.ends_with("avx512_core_amx")) return;
  Throw(ErrorCode::kUnsupported, "oneDNN offers only ", name, " for it");
}

}  // namespace onednn
}  // namespace phi::inline rt
