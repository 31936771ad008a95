// In phi::DenseTensor: the methods of phi/core/dense_tensor.h.
explicit DenseTensor(const MetaValue& meta);
int rank() const { return dims().size(); }
void* raw_data() const { return const_cast<void*>(data()); }
bool is_contiguous() const;
bool is_dense() const { return is_contiguous(); }
DDim AxisOrder() const { return DDim::Axes(rank()); }
DenseTensor View(const DDim& dims, const DDim& strides) const;
DenseTensor Permuted(const DDim& perm) const;
DenseTensor BroadcastTo(const DDim& dims) const;
DenseTensor Unsqueezed(int axis) const;
DenseTensor Reshaped(const DDim& dims) const;
