#include <limits>

#include "phi/infermeta/shapes.h"
#include "phi/ops/unique.h"

namespace phi {

void UniqueInferMeta(const InferContext&, const MetaTensor& x, bool return_index,
                     bool return_inverse, bool return_counts, const std::vector<int>& axis,
                     DataType dtype, bool /*is_sorted*/, MetaTensor* out, MetaTensor* indices,
                     MetaTensor* inverse, MetaTensor* counts) {
  PHI_CHECK(axis.size() <= (x.rank() > 0), "axis has ", axis.size(), " entries for x of shape ",
            x.dims(), "; expected none, or one of its axes");
  PHI_CHECK(dtype == DataType::INT32 || dtype == DataType::INT64, "dtype is ", dtype,
            "; expected int32 or int64");
  DDim dims = axis.empty() ? DDim{x.numel()} : x.dims();
  const int along = axis.empty() ? 0 : ResolveAxis(axis[0], x.rank());
  const int64_t count = std::exchange(dims[along], MetaTensor::kUnknownSize);
  PHI_CHECK(dtype == DataType::INT64 || count <= std::numeric_limits<int32_t>::max(),
            "dtype is int32; expected int64 for ", count, " elements");
  out->set_dtype(x.dtype());
  out->set_dims(dims);
  for (MetaTensor* list : {indices, inverse, counts}) list->set_dtype(dtype);
  indices->set_dims({return_index ? MetaTensor::kUnknownSize : 0});
  inverse->set_dims({return_inverse ? count : 0});
  counts->set_dims({return_counts ? MetaTensor::kUnknownSize : 0});
}

}  // namespace phi
