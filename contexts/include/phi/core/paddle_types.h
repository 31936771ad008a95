// Types that Paddle's specs name and this runtime lacks. With them, declarations generated from
// those specs compile.
#pragma once

#include "phi/core/kernel.h"

namespace phi::inline rt {

class SelectedRows;
class SparseCooTensor;
class SparseCsrTensor;
class StringTensor;

}  // namespace phi::inline rt
