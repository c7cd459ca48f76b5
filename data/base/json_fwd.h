#pragma once

#include <nlohmann/json_fwd.hpp>

// For headers that only name JSON values. The whole library, in json.h, takes seconds to compile.

namespace onmt {

using Json = nlohmann::json;

}  // namespace onmt
