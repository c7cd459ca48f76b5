#include "onmt/preprocess/report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/drop_report.h"
#include "onmt/preprocess/shards.h"
#include "onmt/preprocess/survey.h"

namespace onmt {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr std::array<std::uint64_t, 5> kPercentiles{50, 90, 95, 99, 100};
constexpr std::size_t kFirstBinTokens = 8;  // Each later bin ends at twice the last one's end.
constexpr double kLowCoverage = 0.9;

struct Finding {
  const Corpus& corpus;
  Survey survey;

  [[nodiscard]] const std::string& name() const { return corpus.options.name; }
  [[nodiscard]] bool is_whole() const { return survey.pairs == corpus.stored.pairs(); }
};

// Visits each bin's greatest length and its pairs, up to the bin of `longest`.
template <class Visit>
void for_each_bin(const SideSurvey& side, std::size_t longest, const Visit& visit) {
  for (std::size_t from = 0, to = kFirstBinTokens; from < longest;
       from = std::exchange(to, 2 * to)) {
    visit(to, side.pairs_up_to(to) - side.pairs_up_to(from));
  }
}

OrderedJson to_json(const SideSurvey& side) {
  OrderedJson json{{"tokens", side.tokens},
                   {"unknown_tokens", side.unknown_tokens},
                   {"coverage", side.coverage()},
                   {"histogram", OrderedJson::array()}};
  for (const std::uint64_t percent : kPercentiles) {
    json["length_percentiles"][fmt::to_string(percent)] = side.percentile(percent);
  }
  for_each_bin(side, side.percentile(100), [&](std::size_t max_length, std::uint64_t pairs) {
    json["histogram"].push_back({{"max_length", max_length}, {"pairs", pairs}});
  });
  return json;
}

OrderedJson to_json(const Finding& finding) {
  const CorpusRecord& record = finding.corpus.record;
  const Survey& survey = finding.survey;
  return {{"name", record.name},
          {"pairs_read", record.pairs_read},
          {"pairs_stored", record.pairs},
          {"dropped", record.dropped},
          {"repaired", record.repaired},
          {"stripped_tags", record.stripped_tags},
          {"survey",
           {{"pairs", survey.pairs},
            {"kept", survey.kept()},
            {"dropped", survey.dropped},
            {"truncated", survey.truncated},
            {"filtertoolong_share", survey.share_too_long()},
            {"src", to_json(survey.sides.source)},
            {"tgt", to_json(survey.sides.target)}}}};
}

std::string to_json(const std::vector<Finding>& findings, const Vocabularies& vocabularies,
                    const std::optional<Overlap>& overlap) {
  OrderedJson json{{"vocabulary_size",
                    {{"src", vocabularies.source.size()}, {"tgt", vocabularies.target.size()}}},
                   {"validation_overlap", nullptr}};
  if (overlap) {
    json["validation_overlap"] = {{"checked", overlap->checked},
                                  {"same_pair", overlap->same_pair},
                                  {"same_source", overlap->same_source},
                                  {"lines", overlap->lines}};
  }
  for (const Finding& finding : findings) json["corpora"].push_back(to_json(finding));
  return json.dump(2) + '\n';
}

std::string percent(double share) {
  return fmt::format("{:.2f}%", 100 * share);
}

void log_tables(const std::vector<Finding>& findings) {
  std::size_t width = 10;
  for (const Finding& finding : findings) width = std::max(width, finding.name().size());
  const auto row = [&](std::string_view name, const Tokens& cells) {
    log::info("{:<{}}{:>11}", name, width + 4, fmt::join(cells, ""));
  };
  row("Pairs", {"read", "stored", "kept", "too long"});
  for (const Finding& finding : findings) {
    const CorpusRecord& record = finding.corpus.record;
    const double kept_share =
        static_cast<double>(finding.survey.kept()) / static_cast<double>(finding.survey.pairs);
    row(finding.name(), {fmt::to_string(record.pairs_read), fmt::to_string(record.pairs),
                         fmt::format("{}{}", finding.is_whole() ? "" : "~",
                                     std::llround(kept_share * static_cast<double>(record.pairs))),
                         percent(finding.survey.share_too_long())});
  }
  row("Tokens", {"median", "90%", "95%", "99%", "longest", "coverage"});
  std::size_t longest = 0;
  for (const Finding& finding : findings) {
    for (const Side side : kSides) {
      const SideSurvey& lengths = finding.survey.sides[side];
      Tokens cells;
      for (const std::uint64_t at : kPercentiles)
        cells.push_back(fmt::to_string(lengths.percentile(at)));
      cells.push_back(percent(lengths.coverage()));
      row(finding.name() + ' ' + side_name(side), cells);
      longest = std::max(longest, lengths.percentile(100));
    }
  }
  Tokens bins;
  for_each_bin({}, longest,
               [&](std::size_t to, auto) { bins.push_back(fmt::format("to {}", to)); });
  row("Histogram", bins);
  for (const Finding& finding : findings) {
    for (const Side side : kSides) {
      Tokens cells;
      for_each_bin(finding.survey.sides[side], longest,
                   [&](auto, std::uint64_t pairs) { cells.push_back(fmt::to_string(pairs)); });
      row(finding.name() + ' ' + side_name(side), cells);
    }
  }
}

void log_truncation(const Finding& finding) {
  if (!finding.corpus.options.pipeline.truncates()) return;
  log::info("Corpus {}: {} of {}{} pairs are cut to src_seq_length_trunc or tgt_seq_length_trunc",
            finding.name(), finding.survey.truncated, finding.is_whole() ? "" : "a sample of ",
            finding.survey.kept());
}

void log_losses(const Finding& finding) {
  const Survey& survey = finding.survey;
  report_kept(fmt::format("Corpus {}, {}after transforms", finding.name(),
                          finding.is_whole() ? "" : "a sample "),
              survey.kept(), survey.dropped);
  log_truncation(finding);
  for (const Side side : kSides) {
    if (survey.kept() == 0 || survey.sides[side].coverage() >= kLowCoverage) continue;
    log::warning(
        "Corpus {0}: the vocabulary covers only {1} of its {2} tokens. Use subwords, or count more "
        "of them with n_sample, vocab_size or words_min_frequency; if the text or transforms have "
        "changed, run onmt-preprocess "
        "-overwrite",
        finding.name(), percent(survey.sides[side].coverage()), side_name(side));
  }
}

void log_overlap(const Overlap& overlap) {
  const bool is_heavy = 100 * overlap.same_pair > overlap.checked;
  log::write(is_heavy ? "WARNING" : "INFO",
             fmt::format("{} of {} validation pairs occur in training, and the sources of {}{}",
                         overlap.same_pair, overlap.checked, overlap.same_source,
                         is_heavy ? "; validation scores will be too good" : ""));
}

}  // namespace

void report_on_data(const DataOptions& data, const std::vector<Corpus>& corpora,
                    const Vocabularies& vocabularies) {
  std::vector<Finding> findings;
  findings.reserve(corpora.size());
  for (const Corpus& corpus : corpora) {
    findings.push_back({corpus, survey_corpus(corpus, vocabularies, data.threads)});
  }
  const std::optional<Overlap> overlap = find_overlap(corpora, data.threads);
  log_tables(findings);
  std::ranges::for_each(findings, log_losses);
  if (overlap) log_overlap(*overlap);
  const File lock = lock_save_data(data);
  const Path path = with_suffix(data.save_data, ".report.json");
  write_atomically(path, to_json(findings, vocabularies, overlap));
  log::info("Wrote {}", path.string());
  for (const Finding& finding : findings) {
    if (finding.survey.kept() > 0 || !finding.is_whole() || finding.corpus.options.weight == 0)
      continue;
    throw DataError(fmt::format("Corpus {}, after transforms: no pair is left{}", finding.name(),
                                describe_drops(finding.survey.dropped)));
  }
}

void report_on_truncation(const DataOptions& data, const std::vector<Corpus>& corpora,
                          const Vocabularies& vocabularies) {
  for (const Corpus& corpus : corpora) {
    if (!corpus.options.pipeline.truncates()) continue;
    log_truncation({corpus, survey_corpus(corpus, vocabularies, data.threads)});
  }
}

}  // namespace onmt
