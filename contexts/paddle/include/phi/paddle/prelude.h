// Comes before every file that `build --target paddle` compiles, in place of phi/core's headers.
//
// Tensors, shapes, dtypes and contexts are Paddle's own classes, so Paddle's helpers take them.
// Where a plug-in may call a method that Paddle's class lacks, the build compiles against a copy of
// that header with one of members/ included in the class. Those add no data and nothing virtual,
// so the class stays the one in Paddle's library.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "phi/core/abi.h"

// What members/ names.
namespace phi {
class DenseTensor;
inline namespace rt {
class Extras;
class MetaValue;
class StateKey;
template <typename T>
struct Extra;
using ExtraValue =
    std::variant<bool, int, int64_t, float, double, std::string, std::vector<int>,
                 std::vector<int64_t>, std::vector<float>, std::vector<double>, DenseTensor>;
}  // namespace rt
}  // namespace phi

#include "glog/logging.h"
#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/common/int_array.h"
#include "paddle/phi/common/scalar.h"
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/meta_tensor.h"
#include "paddle/utils/optional.h"

// Paddle has these names for other things. The build wraps each header of Paddle's that a plug-in
// includes, so that they are undefined inside it: see `SUSPENDED_MACROS`.
#define Attribute ExtraValue
#define ErrorCode PluginErrorCode
#define MetaTensor MetaValue

#include "phi/paddle/context.h"
#include "phi/paddle/registry.h"
