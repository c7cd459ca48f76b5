#pragma once

#include <string_view>

#include "data/base/file.h"

// Draws the training curves.
namespace onmt {

// Draws the loss, score, learning rate, speed and memory that a MetricsFile holds. The SVG appears
// whole or not at all. Neither its size nor the memory used grows with the run. Incomplete lines,
// unknown lines and null values are skipped. The title may hold any bytes. Throws IoError.
void write_curves(const Path& metrics_file, const Path& svg, std::string_view title);

}  // namespace onmt
