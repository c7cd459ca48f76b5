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

// Warns of each of the keys, which have spaces between them, that the user has set to other than
// its default.
void warn_of_idle(const Settings& settings, std::string_view keys, std::string_view reason);

// Starts the log file, if one is asked for.
void open_log_file(const Settings& settings);

}  // namespace onmt
