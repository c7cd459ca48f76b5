#include "data/input/corpus_format.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "data/base/errors.h"
#include "data/base/paths.h"

namespace onmt {
namespace {

std::string list_path_keys(const CorpusFormat& format, std::string_view separator) {
  std::vector<std::string_view> keys;
  keys.reserve(format.path_options.size());
  for (const OptionSpec& option : format.path_options) keys.push_back(option.name);
  return fmt::to_string(fmt::join(keys, separator));
}

}  // namespace

std::span<const CorpusFormat* const> corpus_formats() {
  static const std::array formats{&paired_format(), &tsv_format(),     &tmx_format(),
                                  &po_format(),     &mo_format(),      &xliff_format(),
                                  &jsonl_format(),  &parquet_format(), &plain_format()};
  return formats;
}

void CorpusInput::add_alignments(const std::string& path) {
  if (path.empty() || path == "None") return;
  files.emplace_back(path == "-" ? kStandardInputPath : path);
  stored_options[kAlignedKey] = "true";
}

std::vector<OptionSpec> corpus_format_rows() {
  std::vector<OptionSpec> rows;
  for (const auto part : {&CorpusFormat::path_options, &CorpusFormat::own_options}) {
    for (const CorpusFormat* format : corpus_formats())
      rows.insert(rows.end(), (format->*part).begin(), (format->*part).end());
  }
  return rows;
}

const CorpusFormat& choose_corpus_format(const Settings& corpus, std::string_view place) {
  const auto is_set = [&](const OptionSpec& option) { return corpus.has(option.name); };
  std::vector<const CorpusFormat*> named;
  Tokens alternatives;
  for (const CorpusFormat* format : corpus_formats()) {
    if (std::ranges::any_of(format->path_options, is_set)) named.push_back(format);
    alternatives.push_back(list_path_keys(*format, " with "));
  }
  if (named.size() != 1)
    throw UsageError(fmt::format("{} needs just one of: {}", place, fmt::join(alternatives, "; ")));
  if (!std::ranges::all_of(named[0]->path_options, is_set))
    throw UsageError(fmt::format("{} needs both {}", place, list_path_keys(*named[0], " and ")));
  return *named[0];
}

}  // namespace onmt
