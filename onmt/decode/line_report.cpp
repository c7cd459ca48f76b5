#include "onmt/decode/line_report.h"

#include <fmt/ranges.h>

#include <cmath>

#include "data/errors.h"
#include "onmt/log/log.h"

namespace onmt {

std::string format_translations(const Translations& translations, const TranslateOptions& options) {
  const Translation missing{.score = -HUGE_VAL};
  std::string text;
  for (std::size_t rank = 0; rank < options.search.n_best; ++rank) {
    const Translation& translation = rank < translations.size() ? translations[rank] : missing;
    text += translation.text;
    if (options.writes_scores) text += fmt::format("\t{}", translation.score);
    text += '\n';
  }
  return text;
}

LineReport::LineReport(const TranslateOptions& options, Translator& translator)
    : translator_(translator), is_verbose_(options.is_verbose) {
  if (options.references)
    references_.emplace(File::open(*options.references), options.source_format);
}

void LineReport::add(const std::string& line, const Translations& translations) {
  ++lines_;
  std::string_view reference;
  const auto gold = references_ && references_->next(reference) ? translator_.score(line, reference)
                                                                : std::nullopt;
  if (gold) {
    ++gold_lines_;
    gold_tokens_ += gold->tokens.size() + 1;
    gold_score_ += gold->score;
  }
  if (!is_verbose_ || translations.empty()) return;
  log::info("SENT {}: ['{}']", lines_, fmt::join(translator_.source_tokens(line), "', '"));
  log::info("PRED {}: {}", lines_, join_tokens(translations[0].tokens));
  log::info("PRED SCORE: {:.4f}", translations[0].score);
  if (gold) {
    log::info("GOLD {}: {}", lines_, join_tokens(gold->tokens));
    log::info("GOLD SCORE: {:.4f}", gold->score);
  }
  if (translations.size() == 1) return;
  log::info("BEST HYP:");
  for (const Translation& each : translations)
    log::info("[{:.4f}] ['{}']", each.score, fmt::join(each.tokens, "', '"));
}

void LineReport::finish() {
  if (!references_) return;
  for (std::string_view rest; references_->next(rest);) {
  }
  if (references_->lines_read() != lines_) {
    throw RunError(
        fmt::format("tgt: {} has {} lines and the input has {}, so the gold scores mean nothing; "
                    "the translations are whole",
                    references_->name(), references_->lines_read(), lines_));
  }
  if (gold_lines_ < lines_)
    log::warning("{} pairs have no gold score, since a side is blank or too long",
                 lines_ - gold_lines_);
  if (gold_lines_ == 0) return;
  log::info("GOLD SCORE: {:.4f}, GOLD PPL: {:.2f} NB SENTENCES: {}",
            gold_score_ / static_cast<double>(gold_lines_),
            std::exp(-gold_score_ / static_cast<double>(gold_tokens_)), gold_lines_);
}

}  // namespace onmt
