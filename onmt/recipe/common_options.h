#pragma once

#include <string_view>

#include "data/batching.h"
#include "data/input/line_reader.h"

// Options that several commands read alike.
namespace onmt {

class Settings;

// `unit` is "sents" or "tokens". An unset size is one that suits the unit.
BatchLimit batch_limit(const Settings& settings, std::string_view size_key, std::string_view unit);

// From encoding and on_invalid.
TextFormat text_format(const Settings& settings);

// Starts the log file, if one is asked for.
void open_log_file(const Settings& settings);

}  // namespace onmt
