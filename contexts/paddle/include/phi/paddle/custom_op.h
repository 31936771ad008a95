// An operator as one of Paddle's custom operators. NAME_ops.py is the other half of this protocol.
//
// inputs      the operator's tensors, then its extra tensors. Paddle mishandles absent inputs and
//             the gradients of 0-d ones in a static graph, so it never sees either: see `Form`.
//             A gradient operator can give a Tensor[] only as its one output, so the lists come
//             last, and in the place of each is a carrier: zeros from `RunCarrier`, one for each
//             element of the list, which take its gradient and hand it on.
// attributes  the operator's, then its other extras, all as text (attributes.h); then `forms`, a
//             character for each input; `in_place`, which is empty, `copy` or `write`; and
//             `planned`, the outputs' dtypes and shapes, with a last ? if an input's size is open.
// outputs     the operator's. Paddle cannot count the members of a Tensor[], so one leaves as two
//             tensors, its elements end to end and a table of shapes, and `RunTake` parts them.
//
// Paddle infers shapes without the dtypes and dtypes without the shapes, and InferMeta needs both.
// So Python asks `Plan` while the graph is built, and Paddle is told the answer, `planned`.
#pragma once

#include "phi/paddle/attributes.h"

#pragma push_macro("MetaTensor")
#pragma push_macro("Attribute")
#undef MetaTensor
#undef Attribute
#include "paddle/phi/api/ext/op_meta_info.h"
#pragma pop_macro("Attribute")
#pragma pop_macro("MetaTensor")

namespace phi::inline rt {

// In upper case if the input asks for its gradient.
enum class Form : char {
  kPlain = 't',
  kAbsent = 'n',     // Paddle holds a placeholder for None.
  kEmptyList = 'e',  // The same for [].
  kZeroDim = 's',    // Paddle holds it with one axis.
};

// How a gradient operator hangs on its forward operator.
struct GradientLink {
  enum Source { kForwardArg, kForwardOutput, kOutputGradient, kDefault };
  struct Arg {
    Source source;
    int index;
  };

  const Operator& forward;
  const Operator& gradient;
  // One for each of gradient.args. Paddle's gradient operator gets all the forward inputs, and
  // then the outputs and their gradients that these name.
  std::vector<Arg> args;
  // For each of gradient.outputs, the forward argument whose gradient it is, or -1.
  std::vector<int> targets;
};

void RunForward(const Operator& op, paddle::CustomOpKernelContext* context);
void RunGradient(const GradientLink& link, paddle::CustomOpKernelContext* context);
// A copy of its second input, which was stored. Its gradient goes to the first, as a carrier's
// does.
void RunReadBack(paddle::CustomOpKernelContext* context);
void RunCarrier(paddle::CustomOpKernelContext* context);
void RunCarrierGradient(paddle::CustomOpKernelContext* context);
void RunTake(paddle::CustomOpKernelContext* context);
void RunTakeGradient(paddle::CustomOpKernelContext* context);
// Without it, Paddle would leave the terms out of a second derivative in silence.
void RefuseSecondGradient(paddle::CustomOpKernelContext* context);

using Sizes = std::vector<int64_t>;
std::vector<Sizes> PlannedShapes(const std::vector<Sizes>&, const std::vector<std::vector<Sizes>>&,
                                 const std::vector<paddle::any>& attributes);
std::vector<DataType> PlannedDataTypes(const std::vector<DataType>&,
                                       const std::vector<std::vector<DataType>>&,
                                       const std::vector<paddle::any>& attributes);

// InferMeta alone. The request has a line for each attribute up to `in_place`, and then one for
// each input. The answer has a line for each output, or else is `!`, the kind of error and its
// message. A tensor is written as its dtype and sizes, and a semicolon.
const char* Plan(const Operator& op, const char* request);
// For `conform`: no call that the plug-in's kernels decline goes on to Paddle's.
void ForbidFallback();
// The dtypes that have a kernel.
const char* ListDataTypes(const Operator& op);

}  // namespace phi::inline rt
