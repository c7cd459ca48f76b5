#include "onmt/inference/engine/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "data/base/random.h"
#include "data/input/line_reader.h"
#include "onmt/inference/engine/alignment.h"
#include "onmt/inference/engine/required_text.h"
#include "onmt/log/units.h"
#include "onmt/metrics/mbr.h"
#include "onmt/metrics/ngrams.h"
#include "onmt/runtime/system_resources.h"
#include "transforms/text/prompt.h"

namespace onmt {
namespace {

// Text of more bytes than this for each token allowed is too long without being tokenized.
constexpr std::size_t kMostBytesPerToken = 64;
// Tokenizing may take this much without asking the budget.
constexpr std::uint64_t kSmallHeap = 4 * kMebibyte;
// The heap for a token as a string in a list that may have doubled, with its id or its text; and
// for the structs of a request, a search or a translation.
constexpr std::uint64_t kHeapPerToken = 80;
constexpr std::uint64_t kHeapPerItem = 512;
// MBR holds each hypothesis's text, in a string that may have doubled, and its n-grams.
constexpr std::uint64_t kMbrHeapPerByte = 2 + CharacterNgrams::kHeapPerByte;
// For planning, before there is any text. Subwords have about half as many on average.
constexpr std::uint64_t kPlannedBytesPerToken = 10;

AttentionView aligning_view(const ModelSpec& model, const AlignmentOptions& options) {
  if (model.rnn) return {};
  const std::int64_t layers = model.decoder_layers;
  const std::int64_t layer = options.layer.value_or(std::max<std::int64_t>(-3, -layers));
  if (layer < -layers || layer >= layers) {
    throw UsageError(fmt::format("alignment_layer is {}; this model has 0 to {}, or -{} to -1",
                                 layer, layers - 1, layers));
  }
  if (options.heads > model.attention.heads) {
    throw UsageError(fmt::format("alignment_heads is {}; this model has {}", options.heads,
                                 model.attention.heads));
  }
  return {.layer = layer, .heads = options.heads};
}

bool needs_coverage(const SearchOptions& search) {
  return search.coverage_penalty != CoveragePenalty::none;
}

}  // namespace

Engine::Engine(std::vector<const Model*> models, const Vocabularies& vocabularies,
               const PipelineSettings& pipeline, EngineOptions options, const MemoryBudget& budget)
    : models_(std::move(models)),
      vocabularies_(vocabularies),
      budget_(budget),
      pipeline_(pipeline),
      heap_per_line_byte_(transform_heap_bytes(pipeline, 1)),
      options_(options.lines),
      client_bytes_per_token_(options.client_bytes_per_token),
      splitter_(options_.language, options_.is_tokenized),
      phrases_(std::move(options.phrases)),
      queue_(vocabularies.target.specials(), options.batch, budget, options.threads,
             options.averages_probabilities) {
  check({});
  forced_tags_ = pipeline_.target_opening_with(
      options_.forces_target_tags ? pipeline.affix(kPrefix, Side::target) : Tokens());
  if (!pipeline.uses(kPrompt)) return;
  other_ends_ = PromptOptions::from(pipeline.options).end_ids(vocabularies.target);
  // The limit is for a line's own tokens, however long the prompt around them is.
  if (options_.max_input_length > 0)
    options_.max_input_length += pipeline_.apply_to_source("a").size() - 1;
}

void Engine::check(const SearchOptions& search) const {
  static_cast<void>(members(needs_coverage(search)));
}

bool Engine::fits(std::string_view text) {
  const std::size_t limit = options_.max_input_length;
  return limit == 0 || (text.size() <= limit * kMostBytesPerToken &&
                        pipeline_.apply_to_source(text).size() <= limit);
}

WordAligner Engine::word_aligner(const std::optional<AlignmentOptions>& options) {
  std::optional<AttentionView> view;
  if (options) view = aligning_view(models_[0]->spec(), *options);
  return {*models_[0], vocabularies_, pipeline_, queue_, view};
}

// The first view serves coverage and unknown words, and the last serves alignments.
std::vector<Member> Engine::members(bool has_coverage_penalty) const {
  std::vector<Member> all;
  for (const Model* model : models_) {
    std::vector<AttentionView> views;
    if (has_coverage_penalty || options_.replaces_unknown || options_.shows_attention)
      views.emplace_back();
    if (options_.alignment) views.push_back(aligning_view(model->spec(), *options_.alignment));
    const auto& rnn = model->spec().rnn;
    if (!views.empty() && rnn && rnn->attention == GlobalAttention::none) {
      throw UsageError(
          "replace_unk, coverage_penalty and alignments need attention, and this model's "
          "global_attention is none");
    }
    if (!views.empty() && model->spec().is_language_model()) {
      throw UsageError(
          "replace_unk, coverage_penalty and alignments need attention to a source, which a "
          "language model does not have");
    }
    all.push_back({.model = model, .views = std::move(views)});
  }
  return all;
}

std::uint64_t Engine::result_bytes(std::size_t source, std::size_t output,
                                   std::size_t translations) const {
  const std::uint64_t per_token =
      kHeapPerToken + client_bytes_per_token_ + (options_.alignment ? 128 : 0);
  const std::uint64_t tables =
      (options_.shows_attention ? 1U : 0U) + (options_.shows_alignment ? 1U : 0U);
  return (translations * (kHeapPerItem + (output * per_token))) +
         (tables * 16 * (source + 4) * (output + 1));
}

bool Engine::has_room_for(std::size_t bytes) const {
  const std::uint64_t heap = bytes * heap_per_line_byte_;
  if (heap <= kSmallHeap) return true;
  trim_heap();
  const std::uint64_t other = resident_other_bytes() + heap;
  if (budget_.left_beside(other) == 0) return false;
  budget_.reserve(other);
  return true;
}

void Engine::cut(const Request& line, LineFate& fate, const std::function<bool(Tokens)>& take) {
  const std::size_t limit = options_.max_input_length;
  const std::size_t max_bytes = limit == 0 ? SIZE_MAX : limit * kMostBytesPerToken;
  const std::string tag(pipeline_.inline_tag(line.text));
  const std::string_view rest = std::string_view(line.text).substr(tag.size());
  const auto tokens_of = [&](std::string_view text) {
    return pipeline_.apply_to_source(tag + std::string(text));
  };
  const auto fits = [&](std::string_view text) { return tokens_of(text).size() <= limit; };
  // A pair cannot be scored in parts, and a forced start cannot be shared out among sentences.
  const bool has_start = options_.target_use == TargetUse::prefix && !line.target.empty();
  const bool refuses = options_.on_long_line == OnLongLine::refuse ||
                       options_.target_use == TargetUse::scored_alone ||
                       (has_start && options_.on_long_line == OnLongLine::split);
  // Takes the whole line, or one of its sentences.
  const auto take_text = [&](std::string_view text) {
    if (!has_room_for(std::min(text.size(), max_bytes))) return false;
    if (text.size() <= max_bytes) {
      Tokens tokens = tokens_of(text);
      if (limit == 0 || tokens.size() <= limit) return take(std::move(tokens));
    }
    if (refuses) {
      fate = LineFate::too_long;
      return false;
    }
    if (options_.on_long_line == OnLongLine::crop) {
      fate = LineFate::cropped;
      return take(tokens_of(fitting_start(text, max_bytes, fits)));
    }
    fate = LineFate::split;
    return std::ranges::all_of(splitter_.fitting_sentences(text, max_bytes, fits),
                               [&](std::string_view part) { return take(tokens_of(part)); });
  };
  if (line.was_too_long) {
    fate = LineFate::too_long;
    return;
  }
  const bool is_taken = options_.splits_sentences
                            ? std::ranges::all_of(splitter_.sentences(rest), take_text)
                            : take_text(rest);
  if (!is_taken && fate != LineFate::too_long) fate = LineFate::out_of_memory;
}

Tokens Engine::target_tokens(const Request& line, LineFate& fate) {
  // A misaligned corpus can pair a short source with a huge target, whose cost is quadratic.
  const std::size_t limit =
      options_.max_input_length == 0 ? kMaxLineBytes : 4 * options_.max_input_length;
  if (line.target_was_too_long || line.target.size() > limit * kMostBytesPerToken) {
    fate = LineFate::too_long;
    return {};
  }
  if (!has_room_for(line.target.size())) {
    fate = LineFate::out_of_memory;
    return {};
  }
  Tokens tokens = options_.target_use == TargetUse::prefix
                      ? pipeline_.apply_to_target_start(line.target)
                      : pipeline_.apply_to_target(line.target);
  if (tokens.size() <= limit) return tokens;
  fate = LineFate::too_long;
  return {};
}

Engine::Work Engine::plan(const Request& line, std::uint64_t room) {
  Work work{.results = {Response()}, .bytes = {kHeapPerItem}};
  Response& result = work.results[0];
  Tokens start;
  if (options_.target_use == TargetUse::prefix) start = target_tokens(line, result.fate);
  if (start.empty()) start = forced_tags_;
  const std::uint64_t seed = line.search->sampling.value_or(SamplingOptions()).seed;
  const auto add_part = [&](Tokens tokens) {
    if (tokens.empty()) return true;
    SearchJob job{.source = pipeline_.source_ids(tokens, vocabularies_.source),
                  .forced = vocabularies_.target.encode(start),
                  .given = pipeline_.target_opening().size(),
                  .key = derive_key(seed, RandomUse::sampling, {line.number, result.parts}),
                  .options = line.search,
                  .other_ends = other_ends_};
    result.unknown_source_tokens += static_cast<std::size_t>(
        std::ranges::count(job.source, vocabularies_.source.specials().unknown));
    work.bytes[0] +=
        kHeapPerItem + ((tokens.size() + start.size()) * (kHeapPerToken + client_bytes_per_token_));
    if (options_.target_use != TargetUse::scored_alone) {
      work.jobs.push_back(std::move(job));
      work.parts.push_back({.first_source_token = result.source_tokens.size(),
                            .source_tokens = tokens.size(),
                            .forced = start});
    }
    std::ranges::move(tokens, std::back_inserter(result.source_tokens));
    ++result.parts;
    return work.bytes[0] <= room;
  };
  if (options_.scores_text) {
    plan_text_score(line, work);
  } else if (!result.has_failed()) {
    cut(line, result.fate, add_part);
  }
  if (result.has_failed())
    return {
        .results = {{.fate = result.fate}}, .bytes = {kHeapPerItem}, .most_bytes = kHeapPerItem};
  if (work.jobs.size() == 1)
    work.jobs[0].constraints = constraints_for(line.required, pipeline_, vocabularies_.target);
  if (options_.target_use != TargetUse::prefix && !options_.scores_text) plan_reference(line, work);
  work.most_bytes = work.bytes[0];
  for (const SearchJob& job : work.jobs) {
    const std::size_t free = job.is_only_scored ? 0 : length_limit(*job.options, job.source.size());
    work.most_bytes += result_bytes(job.source.size(), job.forced.size() + free,
                                    job.is_only_scored ? 2 : job.options->n_best);
    if (job.is_only_scored || job.options->mbr == MbrUtility::none) continue;
    const std::uint64_t text = (job.forced.size() + free) * kPlannedBytesPerToken;
    work.mbr_bytes = std::max(work.mbr_bytes,
                              job.options->beam_size * (kHeapPerItem + (text * kMbrHeapPerByte)));
  }
  return work;
}

void Engine::plan_reference(const Request& line, Work& work) {
  Response& result = work.results.back();
  const std::size_t limit = options_.max_input_length;
  if (result.fate != LineFate::whole || result.parts == 0 ||
      (limit > 0 && result.source_tokens.size() > limit))
    return;
  LineFate fate = LineFate::whole;
  Tokens tokens = target_tokens(line, fate);
  if (options_.target_use == TargetUse::scored_alone) result.fate = fate;
  if (tokens.empty()) return;
  work.jobs.push_back({.source = pipeline_.source_ids(result.source_tokens, vocabularies_.source),
                       .forced = vocabularies_.target.encode(tokens),
                       .given = pipeline_.target_opening().size(),
                       .is_only_scored = true,
                       .options = line.search});
  work.parts.push_back({.source_tokens = result.source_tokens.size(), .forced = std::move(tokens)});
}

void Engine::plan_text_score(const Request& line, Work& work) {
  Response& result = work.results.back();
  const Request as_target{.target = line.text, .target_was_too_long = line.was_too_long};
  TokenPair tokens;
  if (target_tokens(as_target, result.fate).empty() ||
      !pipeline_.apply({.source = kNoPrompt, .target = line.text}, tokens).empty())
    return;
  result.parts = 1;
  work.bytes[0] += (tokens.source.size() + tokens.target.size()) * kHeapPerToken;
  work.jobs.push_back({.source = pipeline_.source_ids(tokens.source, vocabularies_.source),
                       .forced = vocabularies_.target.encode(tokens.target),
                       .is_only_scored = true,
                       .options = line.search});
  work.parts.push_back({.forced = std::move(tokens.target)});
}

Tokens Engine::output_tokens(const Hypothesis& hypothesis, const Part& part) const {
  Tokens tokens = vocabularies_.target.decode(hypothesis.tokens);
  std::ranges::copy(part.forced, tokens.begin());
  return tokens;
}

std::string Engine::output_text(const Tokens& tokens, const Hypothesis& hypothesis,
                                std::span<const std::string> source) const {
  if (!options_.replaces_unknown) return pipeline_.restore(tokens);
  const Vocabulary& vocabulary = vocabularies_.target;
  const auto unknown = static_cast<std::size_t>(vocabulary.specials().unknown);
  const auto attention = of_first_columns(hypothesis.attention, source.size());
  return pipeline_.restore(
      replace_unknown(tokens, vocabulary.tokens()[unknown], attention.front(), source, phrases_));
}

std::vector<Hypothesis> Engine::choose_by_mbr(std::vector<Hypothesis> hypotheses, std::size_t count,
                                              std::span<const std::string> source, const Part& part,
                                              std::uint64_t room) const {
  std::vector<std::string> texts;
  std::uint64_t bytes = 0;
  for (const Hypothesis& hypothesis : hypotheses) {
    texts.push_back(output_text(output_tokens(hypothesis, part), hypothesis, source));
    bytes += kHeapPerItem + (texts.back().size() * kMbrHeapPerByte);
    if (bytes > room) return {};
  }
  std::vector<Hypothesis> chosen;
  for (const std::size_t index : rank_by_mean_chrf(texts)) {
    if (chosen.size() < count) chosen.push_back(std::move(hypotheses[index]));
  }
  return chosen;
}

void Engine::detokenize(const std::vector<Hypothesis>& hypotheses,
                        std::span<const std::string> source, Part& part) const {
  for (const Hypothesis& hypothesis : hypotheses) {
    Translation translation{.tokens = output_tokens(hypothesis, part),
                            .score = hypothesis.score,
                            .log_probability = hypothesis.log_probability,
                            .coverage_cost = hypothesis.coverage_cost,
                            .reached_limit = hypothesis.reached_limit};
    const auto attention = of_first_columns(hypothesis.attention, source.size());
    if (options_.alignment) translation.alignment = align(attention.back());
    if (part.found.empty() && options_.shows_attention)
      tabulate_attention(attention.front(), source, translation.tokens, part.attention_tables);
    if (part.found.empty() && options_.shows_alignment)
      tabulate_attention(attention.back(), source, translation.tokens, part.attention_tables);
    translation.text = output_text(translation.tokens, hypothesis, source);
    part.found.push_back(std::move(translation));
  }
}

void Engine::join(std::span<Part> parts, const SearchOptions& search, Response& result) const {
  std::size_t ranks = 0;
  for (Part& part : parts) {
    if (part.found.empty()) result.fate = LineFate::out_of_memory;
    ranks = std::max(ranks, part.found.size());
    std::ranges::move(part.attention_tables, std::back_inserter(result.attention_tables));
  }
  if (result.has_failed()) return;
  if (parts.size() == 1) {
    result.translations = std::move(parts[0].found);
    return;
  }
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    Translation whole;
    std::size_t length = 0;
    for (Part& part : parts) {
      Translation& own = part.found[std::min(rank, part.found.size() - 1)];
      for (const auto& [source, target] : own.alignment)
        whole.alignment.emplace_back(part.first_source_token + source,
                                     whole.tokens.size() + target);
      if (options_.is_tokenized && !whole.text.empty() && !own.text.empty()) {
        whole.text += ' ' + own.text;
      } else {
        append_sentence(whole.text, own.text);
      }
      whole.tokens.insert(whole.tokens.end(), own.tokens.begin(), own.tokens.end());
      whole.log_probability += own.log_probability;
      whole.coverage_cost += own.coverage_cost;
      whole.reached_limit = whole.reached_limit || own.reached_limit;
      length += own.tokens.size() + (own.reached_limit ? 0 : 1);
      if (rank + 1 < part.found.size()) own = {};  // No later rank needs it.
    }
    whole.score = penalized_score(search, whole.log_probability, length, whole.coverage_cost);
    result.translations.push_back(std::move(whole));
  }
  if (search.mbr == MbrUtility::none)
    std::ranges::stable_sort(result.translations, std::greater(), &Translation::score);
}

void Engine::take_result(Work& work, std::size_t index, std::vector<Hypothesis> hypotheses,
                         const Request& request, std::uint64_t room) const {
  Part& part = work.parts[index];
  Response& result = work.results[part.line];
  const SearchJob& job = work.jobs[index];
  const auto source =
      std::span(result.source_tokens).subspan(part.first_source_token, part.source_tokens);
  if (job.options->mbr != MbrUtility::none && hypotheses.size() > 1) {
    hypotheses = choose_by_mbr(std::move(hypotheses), job.options->n_best, source, part,
                               room - std::min(room, work.bytes[part.line]));
  }
  for (const Hypothesis& each : hypotheses)
    work.bytes[part.line] += result_bytes(job.source.size(), each.tokens.size(), 1);
  if (work.bytes[part.line] > room) hypotheses.clear();
  detokenize(hypotheses, source, part);
  if (job.is_only_scored && !part.found.empty()) {
    result.reference = std::move(part.found[0]);
    result.reference->text = options_.scores_text ? request.text : request.target;
  } else if (options_.target_use == TargetUse::scored_alone) {
    result.fate = LineFate::out_of_memory;
  }
}

Response Engine::complete(Work& work, std::size_t line, std::size_t first,
                          const SearchOptions& search) const {
  Response& result = work.results[line];
  if (options_.target_use != TargetUse::scored_alone && result.parts > 0) {
    join(std::span(work.parts).subspan(first, result.parts), search, result);
  } else if (options_.target_use != TargetUse::scored_alone && !result.has_failed()) {
    result.translations.resize(search.n_best);
  }
  return std::move(result);
}

void Engine::search(Work work, std::span<const Request> requests, std::uint64_t room,
                    const Answer& answer, const std::function<void(double)>& progress) {
  const bool has_coverage_penalty = std::ranges::any_of(
      requests, [](const Request& request) { return needs_coverage(*request.search); });
  double all_tokens = 0;
  for (const SearchJob& job : work.jobs) all_tokens += static_cast<double>(job.source.size());
  double tokens_done = 0;
  const auto take = [&](std::size_t index, std::vector<Hypothesis> hypotheses) {
    take_result(work, index, std::move(hypotheses), requests[work.parts[index].line], room);
    tokens_done += static_cast<double>(work.jobs[index].source.size());
    progress(tokens_done / all_tokens);
  };
  queue_.run(members(has_coverage_penalty), work.jobs,
             std::min(work.most_bytes + work.mbr_bytes, room), take);
  std::size_t first = 0;
  for (std::size_t line = 0; line < requests.size(); ++line) {
    Response result = complete(work, line, first, *requests[line].search);
    while (first < work.parts.size() && work.parts[first].line == line) work.parts[first++] = {};
    answer(line, std::move(result));
  }
}

void Engine::translate(std::span<const Request> requests, const Answer& answer,
                       const std::function<void(double)>& progress) {
  constexpr std::uint64_t kMostForGroup = 64 * kMebibyte;
  // The other half is for the search.
  const std::uint64_t room =
      budget_.is_for_host() ? budget_.left_beside(queue_.host_bytes()) / 2 : UINT64_MAX;
  Work group;
  std::size_t first = 0;
  const auto search_group = [&] {
    const std::size_t count = group.results.size();
    const bool is_large = group.most_bytes + group.mbr_bytes > room / 2;
    search(
        std::exchange(group, {}), requests.subspan(first, count), room,
        [&](std::size_t line, Response response) { answer(first + line, std::move(response)); },
        [&](double share) {
          const double done = static_cast<double>(first) + (share * static_cast<double>(count));
          if (progress) progress(done / static_cast<double>(requests.size()));
        });
    if (is_large) trim_heap();
    first += count;
  };
  for (const Request& request : requests) {
    // A long line may need all the room, so it starts a group.
    if (!group.results.empty() && request.text.size() * 2 * kHeapPerToken > room / 2)
      search_group();
    Work own = plan(request, room);
    if (!group.results.empty() &&
        group.most_bytes + own.most_bytes + std::max(group.mbr_bytes, own.mbr_bytes) >
            std::min(room / 2, kMostForGroup))
      search_group();
    for (Part& part : own.parts) part.line = group.results.size();
    std::ranges::move(own.jobs, std::back_inserter(group.jobs));
    std::ranges::move(own.parts, std::back_inserter(group.parts));
    group.results.push_back(std::move(own.results[0]));
    group.bytes.push_back(own.bytes[0]);
    group.most_bytes += own.most_bytes;
    group.mbr_bytes = std::max(group.mbr_bytes, own.mbr_bytes);
  }
  if (!group.results.empty()) search_group();
}

std::vector<Response> Engine::translate(std::span<const Request> requests) {
  std::vector<Response> responses;
  translate(requests,
            [&](std::size_t, Response response) { responses.push_back(std::move(response)); });
  return responses;
}

}  // namespace onmt
