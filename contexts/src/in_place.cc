// Calls in place. Any kernel can serve one: its results are copied to the arguments, unless it has
// written them there itself. Everything that can refuse the call comes before the first write.
#include "dispatch_steps.h"
#include "phi/core/device.h"
#include "phi/core/overlap.h"
#include "phi/core/strided.h"

namespace phi::inline rt {
namespace {

bool IsSameView(const DenseTensor& a, const DenseTensor& b) {
  return a.raw_data() == b.raw_data() && a.dims() == b.dims() && a.strides() == b.strides() &&
         !a.opaque_layout() && !b.opaque_layout();
}

// Whether `tensor` may share memory with an overwritten argument.
bool MeetsTarget(const Call& call, const DenseTensor& tensor) {
  bool meets = false;
  call.ForEachOverwritten(
      [&](auto&, const DenseTensor& target, auto&) { meets |= MayOverlap(target, tensor); });
  return meets;
}

void CheckFit(const Call& call) {
  for (size_t i = 0; i < call.op.outputs.size(); ++i) {
    const Operator::Output& output = call.op.outputs[i];
    if (output.overwrites < 0 || !output.is_list) continue;
    const size_t given = call.tensors(output.overwrites).size(), made = call.list_outputs[i].size();
    PHI_CHECK(given == made, call.op.args[output.overwrites].name, " has ", given,
              " tensors, and cannot hold a result of ", made);
  }
  call.ForEachOverwritten(
      [](const std::string& name, const MetaTensor& target, const MetaTensor& out) {
        if (out.Admits(target)) return;
        Throw(out.dtype() == target.dtype() ? ErrorCode::kInvalidArgument : ErrorCode::kWrongType,
              name, " is ", target, " and cannot hold the result, which is ", out,
              "; a call in place keeps the shape and the dtype");
      });
}

void CheckWritable(const Call& call) {
  std::vector<std::pair<const std::string*, const DenseTensor*>> earlier;
  call.ForEachOverwritten([&](const std::string& name, const DenseTensor& target, auto&) {
    PHI_CHECK(target.initialized() && target.storage()->writable(), name,
              " is read-only or a constant, and cannot be updated in place; pass a copy");
    PHI_CHECK(!target.opaque_layout(), name,
              " is packed, and cannot be updated in place; pass a copy");
    PHI_CHECK(!MayOverlapItself(target), name, " has strides ", target.strides(), " for shape ",
              target.dims(), ", so its elements may share memory; pass a copy");
    for (const auto& [other_name, other] : earlier) {
      PHI_CHECK(!MayOverlap(*other, target), *other_name, " and ", name, " may share memory; give ",
                name, " an array of its own");
    }
    earlier.emplace_back(&name, &target);
  });
}

void RunInPlace(const Kernel& kernel, const Call& call) {
  if (!call.HasWork() || !(call.op.works_in_place || kernel.works_in_place())) {
    return Run(kernel, call);
  }
  RunOverwriting(kernel, call, [&](int index, const DenseTensor& input) {
    const auto& outputs = call.op.outputs;
    if (index >= 0 && std::ranges::count(outputs, index, &Operator::Output::overwrites)) {
      return !call.in_place;
    }
    return call.in_place && MeetsTarget(call, input);
  });
}

// The callee works in place too if it overwrites nothing but what the outer call overwrites.
const Kernel& ServeByCallee(const Call& outer) {
  CalleeCall callee(outer);
  callee.call.in_place = outer.in_place;
  bool overwrites_any = false;
  callee.call.ForEachOverwritten([&](auto&, const DenseTensor& inner, const DenseTensor& out) {
    bool is_target = false;
    outer.ForEachOverwritten([&](auto&, const DenseTensor& target, const DenseTensor& own) {
      is_target |= &own == &out && IsSameView(target, inner);
    });
    overwrites_any = true;
    callee.call.in_place &= is_target;
  });
  callee.call.in_place &= overwrites_any;
  return Serve(callee.call);
}

void WriteResults(const Call& call) {
  // A result may be a view of an argument, which the writes below would change under it.
  call.ForEachOutput([&](auto&, DenseTensor& out) {
    bool is_there = false;
    call.ForEachOverwritten([&](auto&, const DenseTensor& target, const DenseTensor& own) {
      is_there |= &own == &out && IsSameView(target, out);
    });
    if (!is_there && MeetsTarget(call, out)) out = Clone(out);
  });
  call.ForEachOverwritten([](auto&, DenseTensor target, DenseTensor& out) {
    if (target.numel() > 0 && !IsSameView(target, out)) {
      if (target.place() == CPUPlace()) {
        CopyInto(WithStrides(out), &target);
      } else {
        GpuDevice()->CopyInto(out, target);
      }
    }
    out = std::move(target);
  });
}

}  // namespace

const Kernel& ServeInPlace(const Call& call) {
  CheckFit(call);
  if (call.in_place) CheckWritable(call);
  const Kernel& kernel = call.op.callee ? ServeByCallee(call) : RunFirstWilling(call, RunInPlace);
  if (call.in_place) {
    CheckFit(call);  // A size that depends on data is known only now.
    WriteResults(call);
  }
  return kernel;
}

}  // namespace phi::inline rt
