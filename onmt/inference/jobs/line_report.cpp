#include "onmt/inference/jobs/line_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "onmt/inference/engine/alignment.h"
#include "onmt/log/log.h"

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

std::string format_json(std::uint64_t number, const Response& line,
                        const TranslateOptions& options) {
  OrderedJson json{{"line", number},
                   {"status", kStatuses.at(static_cast<std::size_t>(line.fate))},
                   {"source_tokens", line.source_tokens},
                   {"hypotheses", OrderedJson::array()}};
  for (const Translation& translation : line.translations)
    json["hypotheses"].push_back(to_json(translation, options));
  if (options.targets && options.lines.target_use != TargetUse::prefix)
    json["reference"] = line.reference ? to_json(*line.reference, options) : OrderedJson();
  // A token may hold only some bytes of a character, which are then replaced.
  return json.dump(-1, ' ', /*ensure_ascii=*/false, OrderedJson::error_handler_t::replace) + '\n';
}

// As in "0-0 1-2 2-1".
std::string format_alignment(const Translation& translation) {
  std::string text;
  for (const auto& [source, target] : translation.alignment)
    text += fmt::format("{}{}-{}", text.empty() ? "" : " ", source, target);
  return text;
}

// This many split lines, and cropped ones, get a warning each; the summary counts the rest.
constexpr std::uint64_t kNamedLines = 10;

void log_verbosely(std::uint64_t number, const Response& line, bool aligns) {
  log::info("SENT {}: ['{}']", number, fmt::join(line.source_tokens, "', '"));
  if (!line.translations.empty()) {
    const Translation& best = line.translations[0];
    log::info("PRED {}: {}", number, join_tokens(best.tokens));
    log::info("PRED SCORE: {:.4f}", best.score);
    if (aligns) log::info("ALIGN: {}", format_alignment(best));
  }
  if (line.reference) {
    log::info("GOLD {}: {}", number, join_tokens(line.reference->tokens));
    log::info("GOLD SCORE: {:.4f}", line.reference->log_probability);
  }
  if (line.translations.size() <= 1) return;
  log::info("BEST HYP:");
  for (const Translation& each : line.translations)
    log::info("[{:.4f}] ['{}']", each.score, fmt::join(each.tokens, "', '"));
}

}  // namespace

std::string format_line(std::uint64_t number, const Response& line,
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

void LineReport::Scores::add(const Translation& translation, std::size_t parts,
                             double shown_score) {
  ++sentences;
  tokens += translation.tokens.size();
  end_tokens += parts - (translation.reached_limit ? 1 : 0);
  score += shown_score;
  log_probability += translation.log_probability;
}

void LineReport::Scores::log(std::string_view label) const {
  if (sentences == 0) return;
  log::info("{0} SCORE: {1:.4f}, {0} PPL: {2:.2f} NB SENTENCES: {3}", label,
            score / static_cast<double>(sentences),
            std::exp(-log_probability / static_cast<double>(tokens + end_tokens)), sentences);
}

void LineReport::note_fate(std::uint64_t number, const Response& line) {
  const auto warn = [&](std::string_view what) { log::warning("{}:{}: {}", input_, number, what); };
  const auto warn_often = [&](const char* kind, std::string_view what) {
    log::repeated_warning(kind, fmt::format("{}:{}: {}", input_, number, what));
  };
  if (line.fate == LineFate::split) {
    split_.add(number);
    if (split_.count <= kNamedLines)
      warn(fmt::format("the line is long, and was translated in {} parts", line.parts));
  } else if (line.fate == LineFate::cropped) {
    cropped_.add(number);
    if (cropped_.count <= kNamedLines) warn("the line is long, and only its start was translated");
  } else if (line.fate == LineFate::too_long) {
    too_long_.add(number);
    warn_often("lines that are too long",
               options_.targets ? "the line or that of tgt is too long, so it has no result"
                                : "the line is too long, so it has no result");
  } else if (line.fate == LineFate::out_of_memory) {
    out_of_memory_.add(number);
    warn_often("lines that do not fit", "the line does not fit in memory, so it has no result");
  }
}

void LineReport::add(std::uint64_t number, const Response& line) {
  ++lines_;
  note_fate(number, line);
  if (line.parts == 0) return;
  source_tokens_ += line.source_tokens.size();
  unknown_tokens_ += line.unknown_source_tokens;
  if (line.reference) gold_.add(*line.reference, 1, line.reference->log_probability);
  if (!line.translations.empty()) {
    const Translation& best = line.translations[0];
    predicted_.add(best, line.parts, best.score);
    if (best.reached_limit) cut_off_.add(number);
    if (has_loop(best.tokens) && !has_loop(line.source_tokens)) looped_.add(number);
  }
  if (options_.is_verbose) log_verbosely(number, line, options_.writes_alignments);
  if (!line.attention_tables.empty()) log::info("ATTENTION {}:", number);
  for (const std::string& row : line.attention_tables) log::info("{}", row);
}

void LineReport::warn_of_quality() const {
  if (unknown_tokens_ > 0) {
    const double share = static_cast<double>(unknown_tokens_) / static_cast<double>(source_tokens_);
    log::warning("{} of {} input tokens ({:.2g}%) are not in the model's vocabulary; {}",
                 unknown_tokens_, source_tokens_, 100 * share,
                 share > 0.1 ? "check that the input has the language, case and tokenization of "
                               "the training text"
                             : "-replace_unk copies such words, and a subword model has none");
  }
  if (looped_.count > 0) {
    log::warning(
        "{} translations repeat themselves, first at line {}; -block_ngram_repeat 3 or "
        "-repetition_penalty 1.2 stops that, and longer training cures it",
        looped_.count, looped_.first);
  }
  if (cut_off_.count > 0) {
    log::warning(
        "{} translations were cut off at the length limit, first at line {}; unless they repeat "
        "themselves, raise max_length or max_length_ratio",
        cut_off_.count, cut_off_.first);
  }
  for (const auto& [tally, fate] : {std::pair(split_, "split"), std::pair(cropped_, "cropped")}) {
    if (tally.count == 0) continue;
    log::warning("{} lines were longer than max_input_length ({} tokens), and were {}", tally.count,
                 options_.lines.max_input_length, fate);
  }
}

void LineReport::summarize(double seconds) const {
  predicted_.log("PRED");
  gold_.log("GOLD");
  const bool only_scores = options_.lines.target_use == TargetUse::scored_alone;
  const Scores& work = only_scores ? gold_ : predicted_;
  log::info("{} {} lines {} {} tokens in {:.1f} s", only_scores ? "Scored" : "Translated", lines_,
            only_scores ? "of" : "into", work.tokens, seconds);
  warn_of_quality();
  if (options_.targets && options_.lines.target_use != TargetUse::prefix &&
      gold_.sentences < lines_) {
    log::warning(
        "{} pairs have no gold score, since a side is blank, too long or too large for memory",
        lines_ - gold_.sentences);
  }
  if (!options_.reports_time) return;
  log::info("Total translation time (s): {:.1f}", seconds);
  log::info("Average translation time (ms): {:.1f}",
            1000 * seconds / static_cast<double>(std::max<std::uint64_t>(work.sentences, 1)));
  log::info("Tokens per second: {:.1f}", static_cast<double>(work.tokens) / seconds);
}

void LineReport::require_complete(std::string_view budget) const {
  std::vector<std::string> causes;
  if (too_long_.count > 0) {
    causes.push_back(fmt::format(
        "{} lines are over 1 MiB or max_input_length, first {}:{}; break them up, or raise that",
        too_long_.count, input_, too_long_.first));
  }
  if (out_of_memory_.count > 0) {
    causes.push_back(fmt::format(
        "{} lines did not fit in {}, first {}:{}; break up long lines, lower max_input_length, "
        "beam_size or n_best, or give it more memory",
        out_of_memory_.count, budget, input_, out_of_memory_.first));
  }
  if (!causes.empty())
    throw RunError(fmt::format("{}. The other lines are done", fmt::join(causes, ". ")));
}

}  // namespace onmt
