// What fluid gave every kernel and Paddle has dropped, for dense tensors on the CPU. A migrated
// file gets a copy of those that it uses. They compile in Paddle and in phi-kernels' own runtime.

#define OP_INOUT_CHECK(is_given, role, name, op) \
  PADDLE_ENFORCE_EQ(is_given, true, phi::errors::NotFound("%s needs %s(%s).", op, role, name))

#define GET_DATA_SAFELY(pointer, role, name, op)          \
  ([&]() -> auto& {                                       \
    OP_INOUT_CHECK((pointer) != nullptr, role, name, op); \
    return *(pointer);                                    \
  }())

namespace paddle {
namespace framework {

template <typename T>
using Vector = std::vector<T>;

using LoD = std::vector<Vector<size_t>>;

inline std::string GradVarName(const std::string& name) { return name + "@GRAD"; }

inline std::string DataTypeToString(phi::DataType dtype) { return phi::StrCat(dtype); }

inline phi::DenseTensor ReshapeToMatrix(const phi::DenseTensor& tensor, int column_axis) {
  const int rank = tensor.dims().size();
  PADDLE_ENFORCE_GE(rank, 2, phi::errors::InvalidArgument("A matrix needs 2 axes, not %d.", rank));
  phi::DenseTensor matrix = tensor;
  if (rank > 2) matrix.Resize(phi::flatten_to_2d(tensor.dims(), column_axis));
  return matrix;
}

inline phi::DenseTensor EmptyOnHost(phi::DataType dtype, const phi::DDim& dims) {
  return phi::compat::HostContext().Empty(phi::MetaTensor(dtype, dims));
}

// The target keeps its memory if that fits, since it may be a slice of another tensor.
inline void TensorCopySync(const phi::DenseTensor& from, const phi::Place&, phi::DenseTensor* to) {
  if (!to->initialized() || to->dtype() != from.dtype() || to->numel() != from.numel()) {
    *to = EmptyOnHost(from.dtype(), from.dims());
  }
  to->Resize(from.dims());
  if (from.numel() == 0) return;
  std::memmove(to->raw_data(), from.raw_data(), from.numel() * phi::SizeOf(from.dtype()));
}

inline void TensorCopy(const phi::DenseTensor& from, const phi::Place& place,
                       phi::DenseTensor* to) {
  TensorCopySync(from, place, to);
}

inline void TensorCopy(const phi::DenseTensor& from, const phi::Place& place,
                       const phi::DeviceContext&, phi::DenseTensor* to) {
  TensorCopySync(from, place, to);
}

template <typename T>
void TensorFromVector(const std::vector<T>& values, phi::DenseTensor* to) {
  *to = EmptyOnHost(phi::kDataTypeOf<T>, {static_cast<int64_t>(values.size())});
  std::copy(values.begin(), values.end(), to->data<T>());
}

template <typename T>
void TensorFromVector(const std::vector<T>& values, const phi::DeviceContext&,
                      phi::DenseTensor* to) {
  TensorFromVector(values, to);
}

template <typename T>
void TensorToVector(const phi::DenseTensor& from, std::vector<T>* values) {
  values->assign(from.data<T>(), from.data<T>() + from.numel());
}

template <typename T>
void TensorToVector(const phi::DenseTensor& from, const phi::DeviceContext&,
                    std::vector<T>* values) {
  TensorToVector(from, values);
}

template <typename... Types, typename Visitor>
void VisitAmong(phi::DataType dtype, Visitor& visitor) {
  const bool is_known =
      ((dtype == phi::kDataTypeOf<Types> && (visitor.template apply<Types>(), true)) || ...);
  PADDLE_ENFORCE_EQ(is_known, true,
                    phi::errors::InvalidArgument("%s is not supported.", phi::StrCat(dtype)));
}

template <typename Visitor>
void VisitDataType(phi::DataType dtype, Visitor visitor) {
  VisitAmong<float, double, phi::dtype::float16, phi::dtype::bfloat16, bool, uint8_t, int8_t,
             int16_t, int, int64_t>(dtype, visitor);
}

template <typename Visitor>
void VisitDataTypeSmall(phi::DataType dtype, Visitor visitor) {
  VisitAmong<float, double, int, int64_t>(dtype, visitor);
}

template <typename Visitor>
void VisitDataTypeNormal(phi::DataType dtype, Visitor visitor) {
  VisitAmong<float, double, int, int64_t, phi::dtype::float16>(dtype, visitor);
}

template <typename Visitor>
void VisitDataTypeTiny(phi::DataType dtype, Visitor visitor) {
  VisitAmong<int, int64_t>(dtype, visitor);
}

template <typename Visitor>
void VisitIntDataType(phi::DataType dtype, Visitor visitor) {
  VisitAmong<uint8_t, int8_t, int16_t, int, int64_t>(dtype, visitor);
}

}  // namespace framework

namespace memory {

inline void Copy(const phi::Place&, void* to, const phi::Place&, const void* from, size_t bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

}  // namespace memory

namespace operators {

using Tensor = phi::DenseTensor;

using LoDTensor = phi::DenseTensor;

using DDim = phi::DDim;

using DataLayout = phi::DataLayout;

// An optional input that the operator needs after all.
inline const phi::MetaTensor& Given(const phi::MetaTensor* input, const char* name) {
  PADDLE_ENFORCE_NOT_NULL(input, phi::errors::InvalidArgument("This call needs %s.", name));
  return *input;
}

inline std::vector<phi::DDim> DimsOfEach(const std::vector<const phi::MetaTensor*>& inputs) {
  std::vector<phi::DDim> dims;
  for (const phi::MetaTensor* input : inputs) dims.push_back(input->dims());
  return dims;
}

inline void SetEach(std::vector<phi::MetaTensor>* outputs, phi::DataType dtype,
                    const std::vector<phi::DDim>& dims) {
  outputs->clear();
  for (const phi::DDim& each : dims) outputs->emplace_back(dtype, each);
}

// For an output that the kernel resizes by the inputs' values. A size of -1 is the kernel's to set.
// If the output has no shape yet, it gets `rank` of them.
inline void LeaveSizesOpen(phi::MetaTensor* output, phi::DataType dtype, int rank) {
  const phi::DDim dims = output->dims();
  if (output->dtype() != phi::DataType::UNDEFINED) rank = dims.size();
  if (std::count(dims.begin(), dims.end(), -1) == 0) output->set_dims(phi::DDim::Filled(rank, -1));
  output->set_dtype(dtype);
}

}  // namespace operators
}  // namespace paddle
