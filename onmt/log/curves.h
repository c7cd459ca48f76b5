#pragma once

#include <string_view>

#include "data/base/file.h"

namespace onmt {

// Draws a MetricsFile's loss, score, learning rate, speed and memory. The SVG appears whole or not
// at all. Neither its size nor the memory used grows with the run. Torn and foreign lines and null
// values are passed over. The title may hold any bytes. Throws IoError.
void write_curves(const Path& metrics_file, const Path& svg, std::string_view title);

}  // namespace onmt
