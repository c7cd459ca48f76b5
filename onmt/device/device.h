#pragma once

#include <c10/core/ScalarType.h>

#include "onmt/recipe/common_options.h"

namespace onmt {

// Installs the allocator, sets the thread count and logs the choices. Call it before the first
// tensor is made. Returns the type of the matrix products' operands.
c10::ScalarType set_up_device(const DeviceOptions& options);

}  // namespace onmt
