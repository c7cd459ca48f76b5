#pragma once

#include <string>

#include "onmt/inference/engine/translated_line.h"
#include "onmt/inference/translate_options.h"

namespace onmt {

// A line's output_lines_per_line() lines, each with its end. docs/translation.md gives the formats.
std::string format_line(std::uint64_t number, const TranslatedLine& line,
                        const TranslateOptions& options);

// "0-0 1-2 2-1"
std::string format_alignment(const Translation& translation);

}  // namespace onmt
