#include "phi/onednn/primitive.h"

#include <oneapi/dnnl/dnnl_debug.h>
#include <sys/mman.h>

#include <cstring>
#include <utility>
#include <vector>

#include "backend.h"

namespace phi::inline rt {
namespace onednn {
namespace {

constinit thread_local bool has_made_a_primitive_since_a_run = false;

// oneDNN's own messages say only that something could not be created.
[[noreturn]] void Decline(dnnl_status_t status) {
  if (status == dnnl_out_of_memory) Throw(ErrorCode::kOutOfMemory, "oneDNN is out of memory");
  Throw(ErrorCode::kUnsupported, DescribeLibrary(), " has no implementation for it (",
        dnnl_status2str(status), ")");
}

// Some of oneDNN 3.2's SSE4.1 kernels crash on an input that is not aligned to a vector. Results
// are in our own memory, which is.
bool WouldFault(const dnnl::primitive_desc_base& desc, const void* data) {
  return reinterpret_cast<uintptr_t>(data) % 16 != 0 &&
         std::string_view(desc.impl_info_str()).ends_with("sse41");
}

// The arguments of one execution. oneDNN's C++ interface would put them in a hash map.
class BoundArgs {
 public:
  BoundArgs(const OneDNNContext& dev_ctx, const dnnl::primitive_desc_base& desc)
      : dev_ctx_(dev_ctx), desc_(desc) {}
  BoundArgs(const BoundArgs&) = delete;
  ~BoundArgs() {
    for (int i = 0; i < count_; ++i) dnnl_memory_destroy(args_[i].memory);
  }

  void Add(int role, void* data) {
    if (count_ == kCapacity) Throw(ErrorCode::kInternal, "a primitive has too many arguments");
    const auto layout = dnnl_primitive_desc_query_md(desc_.get(), dnnl_query_exec_arg_md, role);
    args_[count_].arg = role;
    const auto status =
        dnnl_memory_create(&args_[count_].memory, layout, dev_ctx_.GetEngine().get(), data);
    if (status != dnnl_success) Decline(status);
    ++count_;
  }

  void Execute(const dnnl::primitive& primitive) const {
    const auto status =
        dnnl_primitive_execute(primitive.get(), dev_ctx_.GetStream().get(), count_, args_);
    if (status != dnnl_success) Decline(status);
    dev_ctx_.GetStream().wait();
  }

 private:
  static constexpr int kCapacity = 24;
  const OneDNNContext& dev_ctx_;
  const dnnl::primitive_desc_base& desc_;
  dnnl_exec_arg_t args_[kCapacity];
  int count_ = 0;
};

}  // namespace

void RequireRoomForCode() {
  constexpr size_t kRoom = 32 << 20;
  for (int attempt = 0; attempt < 2; ++attempt) {
    void* room = mmap(nullptr, kRoom, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room != MAP_FAILED) return static_cast<void>(munmap(room, kRoom));
    HostAllocator().ReleasePool();
  }
  Throw(ErrorCode::kOutOfMemory, "there is no memory for oneDNN's code");
}

Primitive::Primitive(const Describe& describe) {
  RequireRoomForCode();
  has_made_a_primitive_since_a_run = true;
  try {
    dnnl::primitive_attr attr;
    attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    desc_ = describe(attr);
    primitive_ = dnnl::primitive(desc_.get());
    scratch_bytes_ = desc_.scratchpad_desc().get_size();
  } catch (const dnnl::error& error) {
    Decline(error.status);
  }
}

void Primitive::Run(const OneDNNContext& dev_ctx, std::initializer_list<Arg> args) const {
  if (Trace* trace = dev_ctx.trace()) {
    const auto kind = static_cast<dnnl_primitive_kind_t>(primitive_.get_kind());
    trace->notes.push_back(StrCat("oneDNN ", dnnl_prim_kind2str(kind), " ", desc_.impl_info_str()));
  }
  BoundArgs bound(dev_ctx, desc_);
  std::vector<std::shared_ptr<Storage>> aligned_copies;
  for (const auto [role, tensor] : args) {
    if (!tensor) continue;
    void* data = tensor->raw_data();
    if (role != DNNL_ARG_DST && WouldFault(desc_, data)) {
      const size_t bytes = desc_.query_md(dnnl::query::exec_arg_md, role).get_size();
      aligned_copies.push_back(dev_ctx.allocator().Allocate(bytes));
      data = std::memcpy(aligned_copies.back()->data(), data, bytes);
    }
    bound.Add(role, data);
  }
  std::shared_ptr<Storage> scratch;
  if (scratch_bytes_ > 0) {
    scratch = dev_ctx.allocator().Allocate(scratch_bytes_);
    bound.Add(DNNL_ARG_SCRATCHPAD, scratch->data());
  }
  if (std::exchange(has_made_a_primitive_since_a_run, false)) RequireRoomForCode();
  bound.Execute(primitive_);
}

}  // namespace onednn
}  // namespace phi::inline rt
