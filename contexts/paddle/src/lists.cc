// The custom operators that stand for a Tensor[]: see phi/paddle/custom_op.h.
#include "crossing.h"

namespace phi::inline rt {
namespace {

// The table of a packed list has a row for each member: its offset, its rank and its sizes.
constexpr int64_t kRowLength = 2 + DDim::kMaxRank;

// A view of `flat`, from its element `offset` on.
DenseTensor Part(const DenseTensor& flat, int64_t offset, const DDim& dims) {
  DenseTensor part = flat.View(dims, RowMajorStrides(dims));
  part.set_offset(flat.offset() + offset * SizeOf(flat.dtype()));
  return part;
}

// The member of a packed list that the first attribute names.
DenseTensor Member(PaddleContext* context, const DenseTensor& flat) {
  int64_t index;
  Parse(TextsOf(context->Attrs()).at(0), &index);
  const DenseTensor table = ReadRequiredInput(context, 1)[0];
  PHI_CHECK(index >= 0 && (index + 1) * kRowLength <= table.numel(),
            "the list is shorter than when the graph was built");
  const int64_t* cells = table.data<int64_t>() + index * kRowLength;
  return Part(flat, cells[0], DDim(cells + 2, cells + 2 + cells[1]));
}

}  // namespace

Slot Pack(const Slot& members) {
  const DataType dtype = members.empty() ? DataType::FLOAT32 : members[0].dtype();
  DenseTensor table = Zeros({DataType::INT64, {std::ssize(members), kRowLength}});
  int64_t total = 0, row = 0;
  for (const DenseTensor& member : members) {
    if (member.dtype() != dtype) {
      Throw(ErrorCode::kUnsupported, "in Paddle, the tensors of a list need one dtype");
    }
    int64_t* cells = table.data<int64_t>() + kRowLength * row++;
    cells[0] = std::exchange(total, total + member.numel());
    cells[1] = member.rank();
    std::ranges::copy(member.dims(), cells + 2);
  }
  const DenseTensor flat = CallContext::ForThisThread().Empty({dtype, {total}});
  total = 0;
  for (const DenseTensor& member : members) {
    DenseTensor part = Part(flat, std::exchange(total, total + member.numel()), member.dims());
    CopyInto(member, &part);
  }
  return {flat, table};
}

Slot Unpack(const DenseTensor& flat, const Slot& like) {
  Slot members;
  int64_t total = 0;
  for (const DenseTensor& meta : like) {
    members.push_back(Part(flat, std::exchange(total, total + meta.numel()), meta.dims()));
  }
  PHI_CHECK(total == flat.numel(), "a list has ", flat.numel(), " elements; expected ", total);
  return members;
}

void RunCarrier(PaddleContext* context) {
  AsPaddleErrors("a list input", [&] {
    const Slot members = ReadRequiredInput(context, 0);
    int64_t total = 0;
    for (const DenseTensor& member : members) total += member.numel();
    WriteOutput(context, 0, Slot(1, Zeros({members[0].dtype(), {total}})));
  });
}

void RunCarrierGradient(PaddleContext* context) {
  AsPaddleErrors("a list input", [&] {
    const Slot members = ReadRequiredInput(context, 0);
    WriteOutput(context, 0, Unpack(ReadRequiredInput(context, 1)[0], members));
  });
}

void RunTake(PaddleContext* context) {
  AsPaddleErrors("a list output", [&] {
    WriteOutput(context, 0, {Member(context, ReadRequiredInput(context, 0)[0])});
    CheckPlanned(context);
  });
}

void RunTakeGradient(PaddleContext* context) {
  AsPaddleErrors("a list output", [&] {
    Slot flat(1, Zeros(std::as_const(ReadRequiredInput(context, 0)[0])));
    for (const DenseTensor& gradient : ReadInput(context, 2)) {
      DenseTensor part = Member(context, flat[0]);
      CopyInto(gradient, &part);
    }
    WriteOutput(context, 0, std::move(flat));
  });
}

}  // namespace phi::inline rt
