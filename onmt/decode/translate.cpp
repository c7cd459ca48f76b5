#include "onmt/decode/translate.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <exception>

#include "data/errors.h"
#include "data/input/line_reader.h"
#include "data/paths.h"
#include "onmt/checkpoint/checkpoint_paths.h"
#include "onmt/decode/line_report.h"
#include "onmt/decode/translator.h"
#include "onmt/device/device.h"
#include "onmt/log/log.h"
#include "onmt/log/stopwatch.h"
#include "onmt/log/units.h"
#include "onmt/model/model_file.h"
#include "onmt/preprocess/drop_report.h"

namespace onmt {
namespace {

// Lines are sorted by length within a window, which bounds memory.
constexpr std::size_t kWindowLines = 4096;
constexpr std::size_t kWindowBytes = 1 << 20;

void check_files(const TranslateOptions& options, const Path& checkpoint) {
  require_readable(checkpoint, "model");
  if (options.source) require_readable(*options.source, "src");
  if (options.references) require_readable(*options.references, "tgt");
  if (options.phrase_table) require_readable(*options.phrase_table, "phrase_table");
  if (!options.output) return;
  if (!path_exists(*options.output)) require_writable_folder(*options.output, "output");
  for (const Path& input : {checkpoint, options.source.value_or("/dev/stdin"),
                            options.references.value_or(""), options.phrase_table.value_or("")}) {
    std::error_code missing;
    if (std::filesystem::is_regular_file(input, missing) &&
        std::filesystem::equivalent(input, *options.output, missing)) {
      throw UsageError(
          fmt::format("output: {} is also an input, and would be lost; name another file",
                      options.output->string()));
    }
  }
}

File open_output(const std::optional<Path>& path) {
  try {
    return path ? File::create(*path) : File::standard_output();
  } catch (const IoError& error) {
    throw UsageError(fmt::format("output: {}", error.what()));
  }
}

// `transform` is prefix or suffix.
Tokens checked_tags(const PipelineSettings& pipeline, std::string_view transform, Tokens tags) {
  if (!pipeline.uses(transform)) {
    throw UsageError(fmt::format(
        "src_{0}: this model was trained without the {0} transform; remove it", transform));
  }
  for (const std::string& token : tags) {
    if (std::ranges::count(pipeline.tags, token) > 0) continue;
    throw UsageError(fmt::format("src_{}: the model was not trained with '{}'; it knows {}",
                                 transform, token, fmt::join(pipeline.tags, " ")));
  }
  return tags;
}

// The text to translate, a window at a time.
class Input {
 public:
  explicit Input(const TranslateOptions& options)
      : reader_(options.source ? File::open(*options.source) : File::standard_input(),
                options.source_format),
        skips_invalid_(options.source_format.on_invalid == OnInvalid::skip) {}

  // Ends early when the input pauses, so that a line typed or piped in gets its answer. If the
  // input fails, the lines before the failure are still owed their translations.
  std::vector<std::string> read_window(std::exception_ptr& failure) {
    std::vector<std::string> lines;
    std::size_t bytes = 0;
    try {
      for (std::string_view line; lines.size() < kWindowLines && bytes < kWindowBytes &&
                                  (lines.empty() || reader_.is_ready()) && reader_.next(line);) {
        if (reader_.was_repaired() && invalid_lines_++ == 0) first_invalid_ = reader_.lines_read();
        bytes += lines.emplace_back(reader_.was_repaired() && skips_invalid_ ? "" : line).size();
      }
    } catch (const std::runtime_error&) {
      failure = std::current_exception();
    }
    return lines;
  }

  [[nodiscard]] const LineReader& reader() const { return reader_; }

  void report_invalid_lines() const {
    if (invalid_lines_ == 0) return;
    log::warning(
        "{} lines were not valid UTF-8, first {}:{}; {}. If the text is in another "
        "encoding, name that with -encoding",
        invalid_lines_, reader_.name(), first_invalid_,
        skips_invalid_ ? "their translations are blank" : "their bad bytes were read as U+FFFD");
  }

 private:
  LineReader reader_;
  bool skips_invalid_;
  std::uint64_t invalid_lines_ = 0;
  std::uint64_t first_invalid_ = 0;
};

// Returns the number of lines that did not fit in memory.
std::uint64_t translate_stream(Input& input, Translator& translator, File& output,
                               const TranslateOptions& options, LineReport& report) {
  std::uint64_t too_large = 0;
  std::uint64_t number = 0;
  for (std::exception_ptr failure;;) {
    const auto lines = input.read_window(failure);
    std::string text;
    for (auto line = lines.begin(); const Translations& result : translator.translate(lines)) {
      ++number;
      text += format_translations(result, options);
      report.add(*line++, result);
      if (!result.empty()) continue;
      ++too_large;
      log::warning("{}:{}: the line does not fit in memory, so its translation is blank",
                   input.reader().name(), number);
    }
    output.write(text);
    if (failure) std::rethrow_exception(failure);
    if (lines.empty()) return too_large;
  }
}

SearchOptions search_for(const TranslateOptions& options, const ModelDescription& description) {
  const auto& rnn = description.options.rnn;
  if (options.replaces_unknown && rnn && rnn->attention == GlobalAttention::none)
    throw UsageError("replace_unk needs attention, and this model's global_attention is none");
  SearchOptions search = options.search;
  const Tokens& known = description.vocabularies.target.tokens();
  for (const std::string& token : options.unblocked_tokens) {
    const auto found = std::ranges::find(known, token);
    if (found == known.end()) {
      log::warning("ignore_when_blocking: the model has no token '{}'", token);
    } else {
      search.unblocked_tokens.push_back(static_cast<TokenId>(found - known.begin()));
    }
  }
  return search;
}

void report_time(const TranslationTotals& totals, double seconds) {
  log::info("Total translation time (s): {:.1f}", seconds);
  log::info("Average translation time (ms): {:.1f}",
            1000 * seconds / static_cast<double>(std::max<std::uint64_t>(totals.sentences, 1)));
  log::info("Tokens per second: {:.1f}", static_cast<double>(totals.target_tokens) / seconds);
}

void require_room(const MemoryBudget& budget, const ModelDescription& description,
                  at::ScalarType operand_type) {
  constexpr std::uint64_t kOneSentence = 8 * kMebibyte;
  const auto shapes = description.make_model(operand_type, at::kMeta);
  const std::uint64_t weights =
      shapes->parameters().value_bytes() + shapes->parameters().operand_bytes();
  const std::uint64_t other =
      budget.other_bytes(resident_other_bytes() + compute_overhead_bytes()) + kOneSentence;
  if (weights + other <= budget.limit()) return;
  throw UsageError(
      fmt::format("translating needs at least {}, of which the weights take {}, and must stay "
                  "within {}; give it more memory",
                  format_bytes(weights + other), format_bytes(weights), budget.describe()));
}

void report(const TranslationTotals& totals, const Input& input, double seconds) {
  if (totals.sentences > 0) {
    const double score = totals.score / static_cast<double>(totals.sentences);
    log::info("PRED SCORE: {:.4f}, PRED PPL: {:.2f} NB SENTENCES: {}", score, std::exp(-score),
              totals.sentences);
  }
  log::info("Translated {} lines into {} tokens in {:.1f} s", input.reader().lines_read(),
            totals.target_tokens, seconds);
  input.report_invalid_lines();
  report_inner_returns(input.reader().name(), input.reader().inner_returns());
  if (totals.unknown_source_tokens > 0) {
    log::warning("{} of {} input tokens are not in the model's vocabulary",
                 totals.unknown_source_tokens, totals.source_tokens);
  }
  if (totals.reached_limit > 0) {
    log::warning(
        "{} translations were cut off at the length limit; raise max_length or "
        "max_length_ratio, or train for longer if they repeat themselves",
        totals.reached_limit);
  }
}

}  // namespace

void translate(const TranslateOptions& options) {
  const Path checkpoint = resolve_model_path(options.model);
  check_files(options, checkpoint);
  const Device device = set_up_device(options.device);
  const TensorFile file(checkpoint);
  ModelDescription description = read_model_description(file);
  PipelineSettings& pipeline = description.pipeline;
  if (PipelineSettings{.transforms = options.named_transforms}.tokenizes() &&
      !pipeline.tokenizes()) {
    throw UsageError(
        "transforms: this model was trained on text that was tokenized beforehand, and applies no "
        "other transforms than its own; remove the key, and tokenize the input in the same way");
  }
  if (options.source_prefix) {
    pipeline.prefixes.source = checked_tags(pipeline, kPrefix, *options.source_prefix);
  }
  if (options.source_suffix) {
    pipeline.suffixes.source = checked_tags(pipeline, kSuffix, *options.source_suffix);
  }
  const MemoryBudget budget(options.device.memory_limit, device);
  require_room(budget, description, device.operand_type);
  const auto model = description.make_model(device.operand_type, device.place);
  read_weights(file, model->parameters());
  log::info("Loaded {}", file.name());
  Translator translator(*model, description.vocabularies, pipeline,
                        search_for(options, description), options.batch, budget);

  if (options.replaces_unknown)
    translator.replace_unknown_words(options.phrase_table ? read_phrase_table(*options.phrase_table)
                                                          : PhraseTable());
  LineReport lines(options, translator);
  Input input(options);
  File output = open_output(options.output);
  const Stopwatch watch;
  const std::uint64_t too_large =
      as_started_work([&] { return translate_stream(input, translator, output, options, lines); });
  report(translator.totals(), input, watch.seconds());
  if (options.reports_time) report_time(translator.totals(), watch.seconds());
  as_started_work([&] { lines.finish(); });
  if (too_large > 0) {
    throw RunError(
        fmt::format("{} lines did not fit in {} and are blank; the others are translated. Split "
                    "them into sentences, lower beam_size, or give it more memory",
                    too_large, budget.describe()));
  }
}

}  // namespace onmt
