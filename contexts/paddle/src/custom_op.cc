#include "phi/paddle/custom_op.h"

#include <cctype>
#include <cstring>
#include <mutex>
#include <set>

#include "phi/core/strided.h"
#include "phi/core/warnings.h"

// Its header needs oneDNN's, which Paddle's wheel lacks. A Paddle without oneDNN has no such tensor.
namespace phi::funcs {
[[gnu::weak]] void TransDataLayoutFromOneDNN(DataLayout, DataLayout, const DenseTensor&,
                                             DenseTensor*, Place, bool);
}

namespace phi::inline rt {
namespace {

using PaddleContext = paddle::CustomOpKernelContext;
// One input, output or gradient: its tensor, or those of its list.
using Slot = std::vector<DenseTensor>;

// The table of a packed list has a row for each member: its offset, its rank and its sizes.
constexpr int64_t kRowLength = 2 + DDim::kMaxRank;

DenseTensor Zeros(const MetaTensor& meta) {
  DenseTensor zeros = CallContext::ForThisThread().Empty(meta);
  if (meta.numel()) std::memset(zeros.raw_data(), 0, meta.numel() * SizeOf(meta.dtype()));
  return zeros;
}

// A view of `flat`, from its element `offset` on.
DenseTensor Part(const DenseTensor& flat, int64_t offset, const DDim& dims) {
  DenseTensor part = flat.View(dims, RowMajorStrides(dims));
  part.set_offset(flat.offset() + offset * SizeOf(flat.dtype()));
  return part;
}

Slot Pack(const Slot& members) {
  const DataType dtype = members.empty() ? DataType::FLOAT32 : members[0].dtype();
  DenseTensor table = Zeros({DataType::INT64, {std::ssize(members), kRowLength}});
  int64_t total = 0, row = 0;
  for (const DenseTensor& member : members) {
    if (member.dtype() != dtype) {
      Throw(ErrorCode::kUnsupported, "in Paddle, the tensors of a list output need one dtype");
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

// Row-major tensors. A gradient that nothing contributed to has none.
Slot ReadInput(PaddleContext* context, size_t index) {
  Slot tensors;
  const auto [first, last] = context->InputRangeAt(index);
  for (size_t at = first; at < last; ++at) {
    const paddle::Tensor& given = context->InputAt(at);
    if (!given.defined()) return {};
    if (!given.is_dense_tensor()) Throw(ErrorCode::kWrongType, "it takes dense tensors alone");
    DenseTensor tensor = static_cast<const DenseTensor&>(*given.impl());
    if (!tensor.has_allocation() && (tensor.dims().size() < 0 || tensor.numel() != 0)) return {};
    if (tensor.numel() == 0) tensor = Zeros(std::as_const(tensor));
    if (tensor.place().GetType() != AllocationType::CPU) {
      Throw(ErrorCode::kUnsupported, "a tensor is on ", tensor.place().DebugString(),
            ", and the kernels are built for the CPU");
    }
    if (tensor.layout() == DataLayout::ONEDNN && funcs::TransDataLayoutFromOneDNN) {
      DenseTensor plain;
      funcs::TransDataLayoutFromOneDNN(DataLayout::ONEDNN, DataLayout::NCHW, tensor, &plain,
                                       CPUPlace(), false);
      tensor = plain;
    }
    tensors.push_back(tensor.is_contiguous() ? tensor.Reshaped(tensor.dims())
                                             : RowMajorCopy(tensor));
  }
  return tensors;
}

Slot ReadRequiredInput(PaddleContext* context, size_t index) {
  Slot tensors = ReadInput(context, index);
  PHI_CHECK(!tensors.empty(), "an input holds no data");
  return tensors;
}

// A result that shares memory is copied, or a later write to one tensor would change the other.
void WriteOutput(PaddleContext* context, size_t index, Slot tensors, bool may_share = false) {
  const auto [first, last] = context->OutputRangeAt(index);
  PHI_CHECK(last - first == tensors.size(), "an output has ", tensors.size(), " tensors; expected ",
            last - first);
  for (size_t at = first; at < last; ++at) {
    DenseTensor& tensor = tensors[at - first];
    if (!may_share && tensor.Holder().use_count() > 1) tensor = RowMajorCopy(tensor);
    paddle::Tensor* target = context->MutableOutputAt(at);
    if (!target->defined()) continue;
    auto& dense = static_cast<DenseTensor&>(*target->impl());
    dense.ShareDataNoCheckWith(tensor);
  }
}

Form FormOf(char letter) { return static_cast<Form>(std::tolower(letter)); }

size_t CountAttributes(const Operator& op) {
  return std::ranges::count(op.args, ArgKind::kAttribute, &Operator::Arg::kind) +
         std::ranges::count(op.extras, false, &ExtraInfo::is_input);
}

// The arguments and outputs of one call, which it owns.
class OwnedCall {
 public:
  explicit OwnedCall(const Operator& op)
      : values_(op.args.size()),
        args_(op.args.size()),
        inputs_(op.args.size()),
        singles_(op.outputs.size()),
        wanted_(op.outputs.size()),
        lists_(op.outputs.size()),
        call{op, args_.data(), wanted_.data(), {}, lists_.data()} {}
  OwnedCall(const OwnedCall&) = delete;

  // From the inputs and attributes of the custom operator. `read(index)` gives an input.
  OwnedCall(const Operator& op, const std::vector<std::string_view>& texts, const auto& read)
      : OwnedCall(op) {
    size_t input = 0, text = 0;
    forms = texts.at(CountAttributes(op));
    in_place = texts.at(CountAttributes(op) + 1);
    const auto next_input = [&]() -> std::optional<Slot> {
      const Form form = FormOf(forms.at(input++));
      if (form == Form::kAbsent) return std::nullopt;
      Slot tensors = form == Form::kEmptyList ? Slot() : read(input - 1);
      if (form == Form::kZeroDim) tensors[0] = tensors[0].Reshaped(DDim());
      return tensors;
    };
    for (size_t i = 0; i < op.args.size(); ++i) {
      if (op.args[i].kind == ArgKind::kAttribute) {
        Naming(op.args[i].name, [&] { SetAttribute(i, op.args[i].parse(texts[text++])); });
      } else {
        SetInput(i, next_input());
      }
    }
    for (const ExtraInfo* extra : op.extras) {
      if (!extra->is_input()) {
        SetExtra(*extra, texts[text++]);
      } else if (const std::optional<Slot> tensors = next_input()) {
        call.options.extras.Set(*extra, tensors->at(0));
      }
    }
  }

  void SetAttribute(size_t index, std::shared_ptr<const void> value) {
    args_[index] = (values_[index] = std::move(value)).get();
  }
  const std::shared_ptr<const void>& attribute(size_t index) const { return values_[index]; }

  void SetInput(size_t index, std::optional<Slot> tensors) {
    const Operator::Arg& arg = call.op.args[index];
    PHI_CHECK(tensors || arg.kind == ArgKind::kOptionalTensor ||
                  arg.kind == ArgKind::kOptionalTensorList,
              arg.name, " is absent, and is not optional");
    const std::optional<Slot>& kept = inputs_[index] = std::move(tensors);
    TensorPointers pointers;
    for (size_t i = 0; kept && i < kept->size(); ++i) pointers.push_back(&(*kept)[i]);
    const auto keep = [&]<typename T>(T value) {
      SetAttribute(index, std::make_shared<T>(std::move(value)));
    };
    if (arg.kind == ArgKind::kTensor) keep(kept->at(0));
    if (arg.kind == ArgKind::kTensorList) keep(pointers);
    if (arg.kind == ArgKind::kOptionalTensor) {
      keep(kept ? optional<DenseTensor>(kept->at(0)) : optional<DenseTensor>());
    }
    if (arg.kind == ArgKind::kOptionalTensorList) {
      keep(kept ? optional<TensorPointers>(pointers) : optional<TensorPointers>());
    }
  }
  const std::optional<Slot>& input(size_t index) const { return inputs_[index]; }

  // An output is wanted unless it is the gradient of an absent input, or would overwrite one.
  std::vector<std::string> Infer(const std::vector<bool>& unwanted = {}) {
    for (size_t i = 0; i < singles_.size(); ++i) {
      const Operator::Output& output = call.op.outputs[i];
      bool is_wanted = !output.is_list && (unwanted.empty() || !unwanted[i]);
      for (int source : {output.gradient_of, output.overwrites}) {
        is_wanted &= source < 0 || inputs_[source].has_value();
      }
      wanted_[i] = is_wanted ? &singles_[i] : nullptr;
    }
    return InferOutputs(call);
  }

  // None for an output that the call does not have.
  std::vector<DenseTensor*> Output(size_t index) {
    if (call.op.outputs[index].is_list) return call.ListOutput(index);
    if (!wanted_[index] || singles_[index].dtype() == DataType::UNDEFINED) return {};
    return {&singles_[index]};
  }

  Slot TakeOutput(size_t index) {
    Slot tensors;
    for (DenseTensor* tensor : Output(index)) tensors.push_back(std::exchange(*tensor, {}));
    return tensors;
  }

 private:
  static void Naming(std::string_view name, const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      Throw(error.code(), name, ": ", error.what());
    }
  }

  void SetExtra(const ExtraInfo& extra, std::string_view text) {
    if (text == kNotGiven) return;
    Attribute value = extra.default_value;
    Naming(extra.name, [&] {
      const auto parse = [&]<typename T>(T& held) {
        if constexpr (!std::is_same_v<T, DenseTensor>) Parse(text, &(held = T{}));
      };
      std::visit(parse, value);
    });
    call.options.extras.Set(extra, std::move(value));
  }

  std::vector<std::shared_ptr<const void>> values_;
  std::vector<const void*> args_;
  std::vector<std::optional<Slot>> inputs_;
  std::vector<DenseTensor> singles_;
  std::vector<DenseTensor*> wanted_;
  std::vector<Slot> lists_;

 public:
  Call call;
  std::string_view forms, in_place;
};

std::vector<std::string_view> TextsOf(const std::vector<paddle::any>& attributes) {
  std::vector<std::string_view> texts;
  for (const paddle::any& attribute : attributes) {
    texts.push_back(paddle::any_cast<const std::string&>(attribute));
  }
  return texts;
}

struct PlannedOutput {
  DataType dtype;
  Sizes sizes;  // -1 where it depends on a size that the graph leaves open
};

std::vector<PlannedOutput> ParsePlanned(const std::vector<paddle::any>& attributes) {
  std::vector<PlannedOutput> outputs;
  for (std::string_view text : SplitAfter(TextsOf(attributes).back(), ';')) {
    PlannedOutput& output = outputs.emplace_back();
    Parse(text.substr(0, text.find(' ')), &output.dtype);
    Parse(text.substr(text.find(' ') + 1), &output.sizes);
  }
  return outputs;
}

// Where sizes were open, the plan comes from trying some, and the graph may have built on it.
void CheckPlanned(PaddleContext* context) {
  if (!TextsOf(context->Attrs()).back().ends_with('?')) return;
  size_t index = 0;
  for (const PlannedOutput& planned : ParsePlanned(context->Attrs())) {
    const DDim dims = context->MutableOutputAt(index++)->dims();
    const auto fits = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
    PHI_CHECK(std::ranges::equal(planned.sizes, dims, fits), "an output has shape ", dims,
              ", but the graph was built for ", planned.sizes, "; give its inputs fixed sizes");
  }
}

void WarnOnce(const std::string& message) {
  constexpr size_t kMostRemembered = 256;
  static std::mutex mutex;
  static std::set<std::string> shown;
  const std::lock_guard lock(mutex);
  if (shown.size() < kMostRemembered && shown.insert(message).second) Warn(message);
}

// Paddle turns these codes into ValueError, TypeError, NotImplementedError and so on.
void AsPaddleErrors(std::string_view name, const auto& step) {
  const auto raise = [&](auto code, std::string_view message) {
    const common::ErrorSummary summary(code, StrCat(name, ": ", message));
    throw common::enforce::EnforceNotMet(summary, "phi-kernels", 0);
  };
  try {
    step();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInvalidArgument) raise(common::INVALID_ARGUMENT, error.what());
    if (error.code() == ErrorCode::kWrongType) raise(common::INVALID_TYPE, error.what());
    if (error.code() == ErrorCode::kUnsupported) raise(common::UNIMPLEMENTED, error.what());
    if (error.code() == ErrorCode::kOutOfMemory) raise(common::RESOURCE_EXHAUSTED, error.what());
    raise(common::PRECONDITION_NOT_MET, error.what());
  } catch (const common::enforce::EnforceNotMet&) {
    throw;
  } catch (const std::bad_alloc&) {
    raise(common::RESOURCE_EXHAUSTED, "out of memory");
  } catch (const std::exception& error) {
    raise(common::PRECONDITION_NOT_MET, StrCat("the kernel failed: ", error.what()));
  }
}

// Gives an output that overwrites an input that input's values, as Paddle's in-place kernels expect.
// Returns whether it shares the memory too.
bool StartFromInput(OwnedCall& owned, size_t index) {
  const Operator& op = owned.call.op;
  const int source = op.outputs[index].overwrites;
  if (source < 0 || !owned.input(source) || owned.in_place.empty()) return false;
  const bool shares = owned.in_place == "write";
  const Slot& inputs = *owned.input(source);
  const std::vector<DenseTensor*> outputs = owned.Output(index);
  const auto same = [](const DenseTensor& a, const DenseTensor* b) { return MetaTensor(a) == *b; };
  PHI_CHECK(std::ranges::equal(inputs, outputs, same), op.args[source].name,
            " cannot be overwritten, since ", op.outputs[index].name,
            " has another shape or dtype");
  for (size_t i = 0; i < inputs.size(); ++i) {
    *outputs[i] = shares ? inputs[i] : RowMajorCopy(inputs[i]);
  }
  return shares;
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

void RunForward(const Operator& op, PaddleContext* context) {
  AsPaddleErrors(op.name, [&] {
    OwnedCall owned(op, TextsOf(context->Attrs()),
                    [&](size_t index) { return ReadRequiredInput(context, index); });
    for (const std::string& warning : owned.Infer()) WarnOnce(StrCat(op.name, ": ", warning));
    std::vector<bool> shares;
    for (size_t i = 0; i < op.outputs.size(); ++i) shares.push_back(StartFromInput(owned, i));
    Execute(owned.call);
    for (size_t i = 0, slot = 0; i < op.outputs.size(); ++i) {
      Slot results = owned.TakeOutput(i);
      for (size_t j = 0; shares[i] && j < results.size(); ++j) {
        // The kernel may have assigned the output another tensor.
        DenseTensor target = (*owned.input(op.outputs[i].overwrites))[j];
        if (results[j].raw_data() != target.raw_data()) CopyInto(results[j], &target);
      }
      if (op.outputs[i].is_list) results = Pack(shares[i] ? Slot() : results);
      if (results.empty()) results.push_back(Zeros({DataType::FLOAT32, {1}}));
      for (DenseTensor& result : results) {
        Slot one;
        one.push_back(std::exchange(result, {}));
        WriteOutput(context, slot++, std::move(one), shares[i]);
      }
    }
    CheckPlanned(context);
  });
}

void RunGradient(const GradientLink& link, PaddleContext* context) {
  const Operator& op = link.gradient;
  AsPaddleErrors(op.name, [&] {
    OwnedCall forward(link.forward, TextsOf(context->Attrs()),
                      [&](size_t index) { return ReadRequiredInput(context, index); });
    forward.Infer();

    OwnedCall owned(op);
    size_t slot = forward.forms.size();
    for (size_t i = 0; i < op.args.size(); ++i) {
      const auto [source, index] = link.args[i];
      if (source == GradientLink::kDefault) {
        owned.SetAttribute(i, op.args[i].parse(kNotGiven));
      } else if (op.args[i].kind == ArgKind::kAttribute) {
        owned.SetAttribute(i, forward.attribute(index));
      } else if (source == GradientLink::kForwardArg) {
        owned.SetInput(i, forward.input(index));
      } else {
        Slot tensors = ReadInput(context, slot++), like;
        for (const DenseTensor* meta : forward.Output(index)) like.push_back(*meta);
        const bool is_list = link.forward.outputs[index].is_list;
        const bool is_optional = op.args[i].kind == ArgKind::kOptionalTensor;
        if (!is_list && (like.empty() || (tensors.empty() && is_optional))) {
          owned.SetInput(i, std::nullopt);
          continue;
        }
        if (tensors.empty()) {
          for (const DenseTensor& meta : like) tensors.push_back(Zeros(meta));
        } else if (is_list) {
          tensors = Unpack(tensors[0], like);
        }
        owned.SetInput(i, std::move(tensors));
      }
    }
    for (const auto& [info, value] : forward.call.options.extras) {
      if (std::ranges::count(op.extras, info)) owned.call.options.extras.Set(*info, value);
    }
    std::vector<bool> unwanted;
    for (int target : link.targets) unwanted.push_back(target >= 0 && !forward.input(target));
    owned.Infer(unwanted);
    Execute(owned.call);

    // Paddle gets a gradient for every input; that of a placeholder or an index is zero.
    std::vector<std::string> names;
    for (const Operator::Arg& arg : link.forward.args) {
      if (arg.kind != ArgKind::kAttribute) names.push_back(arg.name);
    }
    const size_t own_inputs = names.size();
    for (const ExtraInfo* extra : link.forward.extras) {
      if (extra->is_input()) names.push_back(extra->name);
    }
    for (size_t i = 0; i < names.size(); ++i) {
      const auto found = std::ranges::find(link.targets, i < own_inputs ? int(i) : -2);
      Slot gradients;
      if (found != link.targets.end()) gradients = owned.TakeOutput(found - link.targets.begin());
      const Slot inputs = ReadRequiredInput(context, i);
      if (gradients.empty()) {
        if (std::isupper(forward.forms[i]) && IsFloating(inputs[0].dtype())) {
          Throw(ErrorCode::kUnsupported, "it gives no gradient for ", names[i],
                "; set stop_gradient on that tensor");
        }
        for (const DenseTensor& input : inputs) gradients.push_back(Zeros(input));
      }
      if (FormOf(forward.forms[i]) == Form::kZeroDim) gradients[0] = gradients[0].Reshaped({1});
      const auto same = [](const DenseTensor& a, const DenseTensor& b) { return MetaTensor(a) == b; };
      PHI_CHECK(std::ranges::equal(gradients, inputs, same), "the gradient of ", names[i],
                " has another shape or dtype than ", names[i]);
      WriteOutput(context, i, std::move(gradients));
    }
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

void RefuseSecondGradient(PaddleContext*) {
  AsPaddleErrors("a plug-in's operator", [] {
    Throw(ErrorCode::kUnsupported, "its gradient cannot be differentiated again in Paddle");
  });
}

std::vector<Sizes> PlannedShapes(const std::vector<Sizes>&, const std::vector<std::vector<Sizes>>&,
                                 const std::vector<paddle::any>& attributes) {
  std::vector<Sizes> shapes;
  for (const PlannedOutput& output : ParsePlanned(attributes)) shapes.push_back(output.sizes);
  return shapes;
}

std::vector<DataType> PlannedDataTypes(const std::vector<DataType>&,
                                       const std::vector<std::vector<DataType>>&,
                                       const std::vector<paddle::any>& attributes) {
  std::vector<DataType> dtypes;
  for (const PlannedOutput& output : ParsePlanned(attributes)) dtypes.push_back(output.dtype);
  return dtypes;
}

const char* Plan(const Operator& op, const char* request) {
  thread_local std::string answer;
  answer.clear();
  try {
    const std::vector<std::string_view> lines = SplitAfter(request, '\n');
    OwnedCall owned(op, lines, [&](size_t index) {
      Slot tensors;
      for (std::string_view text : SplitAfter(lines.at(CountAttributes(op) + 2 + index), ';')) {
        MetaTensor meta;
        Parse(text, &meta);
        tensors.emplace_back(meta);
      }
      return tensors;
    });
    owned.Infer();
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      for (const DenseTensor* out : owned.Output(i)) {
        answer += StrCat(out->dtype(), " ");
        for (int64_t size : out->dims()) answer += StrCat(size, " ");
        answer += ";";
      }
      answer += "\n";
    }
  } catch (const Error& error) {
    answer = StrCat("!", static_cast<int>(error.code()), error.what());
  } catch (const std::exception& error) {
    answer = StrCat("!", static_cast<int>(ErrorCode::kInvalidArgument), error.what());
  }
  return answer.c_str();
}

const char* ListDataTypes(const Operator& op) {
  thread_local std::string answer;
  answer.clear();
  for (const PluginKernel& kernel : Registered().kernels) {
    if (kernel.kernel_name == op.kernel_name) answer += StrCat(kernel.dtype, " ");
  }
  return answer.c_str();
}

}  // namespace phi::inline rt
