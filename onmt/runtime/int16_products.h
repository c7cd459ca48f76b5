#pragma once

#include <atomic>

namespace onmt {

// Whether training's products on the CPU round their fp32 operands to int16. Every tensor stays
// fp32, so like LibTorch's switch for TF32 this belongs to the process. set_up_device sets it.
inline std::atomic<bool> rounds_products_to_int16 = false;

}  // namespace onmt
