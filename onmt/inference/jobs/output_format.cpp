#include "onmt/inference/jobs/output_format.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "data/base/json.h"

namespace onmt {
namespace {

using OrderedJson = nlohmann::ordered_json;

// In the order of LineFate.
constexpr std::array<std::string_view, 5> kStatuses{"ok", "split", "cropped", "too_long",
                                                    "out_of_memory"};

OrderedJson to_json(const Translation& translation, const TranslateOptions& options) {
  OrderedJson json{{"text", translation.text},
                   {"score", translation.score},
                   {"log_probability", translation.log_probability},
                   {"tokens", translation.tokens},
                   {"reached_limit", translation.reached_limit}};
  if (options.writes_alignments) json["alignment"] = translation.alignment;
  return json;
}

std::string format_json(std::uint64_t number, const TranslatedLine& line,
                        const TranslateOptions& options) {
  OrderedJson json{{"line", number},
                   {"status", kStatuses.at(static_cast<std::size_t>(line.fate))},
                   {"source_tokens", line.source_tokens},
                   {"hypotheses", OrderedJson::array()}};
  for (const Translation& translation : line.translations)
    json["hypotheses"].push_back(to_json(translation, options));
  if (options.targets && options.lines.target_use != TargetUse::prefix)
    json["reference"] = line.reference ? to_json(*line.reference, options) : OrderedJson();
  // A token may be a part of a character.
  return json.dump(-1, ' ', /*ensure_ascii=*/false, OrderedJson::error_handler_t::replace) + '\n';
}

}  // namespace

std::string format_alignment(const Translation& translation) {
  std::string text;
  for (const auto& [source, target] : translation.alignment)
    text += fmt::format("{}{}-{}", text.empty() ? "" : " ", source, target);
  return text;
}

std::string format_line(std::uint64_t number, const TranslatedLine& line,
                        const TranslateOptions& options) {
  if (options.writes_json) return format_json(number, line, options);
  const Translation missing{.score = -HUGE_VAL};
  const Translation& reference = line.reference ? *line.reference : missing;
  const auto alignment = [&](const Translation& translation) {
    return options.writes_alignments ? " ||| " + format_alignment(translation) : "";
  };
  if (options.lines.target_use == TargetUse::scored_alone)
    return fmt::format("{}{}\n", reference.score, alignment(reference));
  const bool aligns_reference = options.lines.alignment && options.lines.alignment->is_of_reference;
  std::string text;
  for (std::size_t rank = 0; rank < options.search.n_best; ++rank) {
    const Translation& own = rank < line.translations.size() ? line.translations[rank] : missing;
    text += own.text + alignment(aligns_reference ? reference : own);
    if (options.writes_scores) text += fmt::format("\t{}", own.score);
    text += '\n';
  }
  return text;
}

}  // namespace onmt
