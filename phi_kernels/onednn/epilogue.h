#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include "phi/infermeta/epilogue.h"

namespace phi::inline rt {
namespace onednn {

// oneDNN reads alpha and beta as we do.
dnnl::algorithm AlgorithmOf(Activation::Kind kind);

}  // namespace onednn
}  // namespace phi::inline rt
