#include "onmt/options/common_options.h"

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/base/text.h"
#include "onmt/log/log.h"
#include "onmt/options/recipe.h"

namespace onmt {

BatchLimit batch_limit(const Settings& settings, std::string_view size_key, std::string_view unit) {
  if (unit == "tokens")
    return {.size = settings.count_or(size_key, 4096), .unit = BatchUnit::tokens};
  return {.size = settings.count_or(size_key, 64), .unit = BatchUnit::sentences};
}

TextFormat text_format(const Settings& settings) {
  TextFormat format{.encoding = settings.text_or("encoding", "")};
  if (!format.encoding.empty() && !is_known_encoding(format.encoding)) {
    throw UsageError(
        fmt::format("encoding is '{:.80}', but must be a name such as windows-1252, ISO-8859-2, "
                    "GB18030 or Shift_JIS",
                    format.encoding));
  }
  if (settings.text("on_invalid") == "skip") format.on_invalid = OnInvalid::skip;
  if (settings.text("on_invalid") == "replace") format.on_invalid = OnInvalid::replace;
  return format;
}

void warn_of_idle(const Settings& settings, std::string_view keys, std::string_view reason) {
  for (const std::string& key : split_tokens(keys)) {
    if (!settings.is_given(key)) continue;
    const std::string value = join_tokens(settings.words(key));
    const std::string_view usual = find_option(Command::train, key)->fallback;
    if (value == usual || (parse_boolean(usual) && parse_boolean(usual) == parse_boolean(value)))
      continue;
    log::warning("{} has no effect: {}", key, reason);
  }
}

void open_log_file(const Settings& settings) {
  if (!settings.has("log_file") || log::is_muted()) return;
  const Path path = settings.text("log_file");
  if (!path_exists(path)) require_writable_folder(path, "log_file");
  try {
    log::also_to_file(path);
  } catch (const IoError& error) {
    throw UsageError(fmt::format("log_file: {}", error.what()));
  }
}

}  // namespace onmt
