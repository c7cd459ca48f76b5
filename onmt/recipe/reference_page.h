#pragma once

#include <string>

namespace onmt {

// The content of docs/options.md.
std::string option_reference_page();

}  // namespace onmt
