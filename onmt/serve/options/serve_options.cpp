#include "onmt/serve/options/serve_options.h"

#include <algorithm>

#include "data/base/errors.h"
#include "data/options/fields.h"
#include "data/options/values.h"
#include "onmt/inference/jobs/translate_options.h"

namespace onmt {
namespace {

Fields<ServeOptions> serve_fields() {
  using namespace option_kinds;
  return {
      also_as(
          "c",
          path("config", "",
               "A YAML file of models, glossaries and any of these options, or "
               "OpenNMT-py's conf.json. Flags override it, and SIGHUP reads its models again.")),
      also_as("m", path("model_config", "", "OpenNMT-py's name for config.")),
      field("ip", &ServeOptions::host, "The address to listen on; 0.0.0.0 is all of them."),
      field("port", &ServeOptions::port, {.max = 65535}, "0 takes any free one, and logs it."),
      field("url_root", &ServeOptions::url_root, "Where OpenNMT-py's routes lie."),
      words("api_keys",
            "A client must give one of these. Others can read flags, so put them in the file."),
      field("workers", &ServeOptions::workers, {.min = 1, .max = 256},
            "Batches that each model runs at once on a CPU, which share its threads. More give "
            "more sentences a second, and fewer give a lone sentence sooner."),
      size("max_body", "The largest request. Unset: 8MiB."),
      field("max_texts", &ServeOptions::max_texts, kPositive, "The most texts in one request."),
      field("max_requests", &ServeOptions::max_requests, {.min = 1, .max = 1024},
            "The most requests that are translated or wait at once. Others get 429."),
      field("request_timeout", &ServeOptions::request_timeout, {.min = 1, .max = 1e6},
            "Seconds after which a request gets 504, and its work stops."),
      field("log_text", &ServeOptions::logs_text, "Log each text and its translation.")};
}

}  // namespace

std::vector<OptionSpec> serve_rows() {
  const Tokens shared = split_tokens(
      "model src_lang tgt_lang src_prefix precision batch_size beam_size max_length glossary "
      "memory "
      "device threads memory_limit");
  std::vector<OptionSpec> rows = serve_fields().options();
  for (const auto& others : {translation_rows(), search_rows(), segment_rows(), device_rows()}) {
    std::ranges::copy_if(others, std::back_inserter(rows), [&](const OptionSpec& row) {
      return std::ranges::count(shared, row.name) > 0;
    });
  }
  return rows;
}

bool is_serve_option(std::string_view key) {
  return find_option(serve_fields().options(), key) != nullptr;
}

ServeOptions serve_options(const Settings& settings) {
  ServeOptions options = serve_fields().read(settings);
  options.api_keys = settings.words_or_none("api_keys");
  options.max_body = parse_bytes(settings.text_or("max_body", "")).value_or(8 << 20);
  if (std::ranges::count(options.api_keys, "") > 0) throw UsageError("api_keys has an empty key");
  while (options.url_root.ends_with('/')) options.url_root.pop_back();
  if (!options.url_root.starts_with('/'))
    throw UsageError(
        "url_root must start with /, and cannot be the root, where /translate is LibreTranslate's");
  return options;
}

}  // namespace onmt
