#pragma once

#include <string>

// Generates the page of options from the table of options and the presets.

namespace onmt {

// The content of docs/options.md.
std::string option_reference_page();

}  // namespace onmt
