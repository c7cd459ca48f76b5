#include "onmt/inference/jobs/segment_job.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>

#include <algorithm>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/languages.h"
#include "onmt/documents/formats/xml/translation_units.h"
#include "onmt/documents/translator/glossary_file.h"
#include "onmt/inference/jobs/within_budget.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

// For a segment's words, their translations and the attention between them, and for its structs.
constexpr std::uint64_t kHeapPerSegmentByte = 400;
constexpr std::uint64_t kHeapPerSegment = 2048;
// For each thread. A few hundred sentences keep its batch full, and are little to lose by a stop.
constexpr std::uint64_t kMostHeapAtOnce = 16 * kMebibyte;

std::uint64_t heap_for(const Segment& segment) {
  return kHeapPerSegment + (bytes_of(segment) * kHeapPerSegmentByte);
}

TranslationMemory read_memory(const Path& path, const BothSides<std::string>& languages,
                              SpanFinder& finder) {
  TranslationMemory memory;
  std::size_t used = 0;
  std::size_t unfit = 0;
  std::string first_unfit;
  for (const auto& [source, target] :
       read_tmx_units(read_whole_file(path, kMostDocumentBytes), path.string(), languages.source,
                      languages.target)) {
    if (bytes_of({.source = source}) <= kMostSegmentBytes && memory.add(source, target, finder)) {
      ++used;
    } else if (unfit++ == 0) {
      for (const Inline& piece : source) first_unfit += piece.text;
    }
  }
  log::info("The memory has {} translations", used);
  if (unfit > 0) {
    log::warning(
        "{}: {} units are not used, since their sides differ in placeholders or tags; the first is "
        "'{:.80}'",
        path.string(), unfit, first_unfit);
  }
  return memory;
}

// A beam needs room for hypotheses at several stages of meeting the constraints.
SearchOptions for_constraints(SearchOptions search) {
  search.beam_size = std::clamp<std::size_t>(search.sampling ? 0 : search.beam_size, 4, 64);
  search.sampling.reset();
  search.mbr = MbrUtility::none;
  return search;
}

std::optional<AlignmentOptions> heads_to_read(const SegmentOptions& options,
                                              const ModelDescription& model) {
  const auto& guided = model.guided_attention;
  if (options.alignment || !guided) return options.alignment;
  return AlignmentOptions{.layer = guided->layer, .heads = guided->heads};
}

SegmentTranslator::Options translator_options(const SegmentOptions& options, const Marks& marks) {
  const std::string& language = options.languages.source;
  return {.language = is_known_language(language) ? language : "",
          .splits_sentences = options.splits_sentences,
          .marks = TermMarks::of(marks),
          .may_inflect = !options.requires_exact_terms};
}

}  // namespace

SegmentResources::SegmentResources(const SegmentOptions& options, const MemoryBudget& budget)
    : finder(options.patterns) {
  if (const auto& path = options.glossary) {
    tables.glossary = within_budget(budget, "glossary", path->string(), [&] {
      return Glossary(read_glossary(*path, options.languages, options.encoding));
    });
  }
  if (const auto& path = options.memory) {
    tables.memory = within_budget(budget, "memory", path->string(),
                                  [&] { return read_memory(*path, options.languages, finder); });
  }
}

SegmentJob::SegmentJob(const SegmentOptions& options, SegmentResources& resources, Engine& engine,
                       const SearchOptions& search, const ModelDescription& model,
                       const MemoryBudget& budget)
    : engine_(engine),
      budget_(budget),
      free_search_(search),
      constrained_search_(for_constraints(search)),
      aligner_(engine.word_aligner(heads_to_read(options, model))),
      translator_(*this, resources.finder, resources.tables,
                  translator_options(options, model.pipeline.marks)) {}

std::vector<SentenceResult> SegmentJob::translate(std::span<const SentenceRequest> requests) {
  std::vector<Request> lines;
  lines.reserve(requests.size());
  for (const auto& [text, required] : requests) {
    std::string storage;
    lines.push_back({.number = checksum(text),
                     .text = std::string(tidy_text(text, storage)),
                     .search = required.empty() ? &free_search_ : &constrained_search_,
                     .required = required});
  }
  std::vector<SentenceResult> results(lines.size());
  engine_.translate(lines, [&](std::size_t index, Response response) {
    if (response.has_failed()) return;
    Translation& best = response.translations.front();
    results[index] = {.text = std::move(best.text), .reached_limit = best.reached_limit};
  });
  return results;
}

void SegmentJob::translate_segments(std::span<Segment> segments, const Done& done) {
  while (!segments.empty()) {
    // The rest is for the search, unless one segment needs more.
    const std::uint64_t room =
        budget_.is_for_host() ? budget_.left_beside(engine_.host_bytes()) : UINT64_MAX;
    const auto is_too_large = [&](const Segment& segment) {
      return bytes_of(segment) > kMostSegmentBytes || heap_for(segment) > std::max(room, kMebibyte);
    };
    std::size_t count = 0;
    for (std::uint64_t heap = 0; count < segments.size() && !is_too_large(segments[count]);
         ++count) {
      heap += heap_for(segments[count]);
      if (count > 0 && heap > std::min(room / 4, kMostHeapAtOnce * static_cast<std::uint64_t>(
                                                                       at::get_num_threads())))
        break;
    }
    const std::span<Segment> taken = segments.first(std::max<std::size_t>(count, 1));
    std::vector<SegmentOutcome> outcomes(1);
    if (count > 0) {
      outcomes = translator_.translate(taken);
    } else {
      outcomes[0].flags.insert(Flag::too_large);
    }
    done(taken, std::move(outcomes));
    segments = segments.subspan(taken.size());
  }
}

void SegmentJob::translate_lines(std::span<const Request> lines, JobOutput& output,
                                 SegmentReport& report,
                                 const std::function<void(double)>& progress) {
  std::vector<Segment> segments;
  for (const Request& line : lines) {
    segments.push_back({.place = fmt::format("line {}", line.number), .is_message = true});
    append_text(segments.back().source, line.text);
  }
  std::size_t next = 0;
  translate_segments(segments, [&](std::span<Segment> some, std::vector<SegmentOutcome> outcomes) {
    for (auto outcome = outcomes.begin(); const Segment& segment : some) {
      if (lines[next++].was_too_long) outcome->flags.insert(Flag::too_large);
      std::string text;
      for (const Inline& piece : segment.target.value_or(segment.source)) text += piece.text;
      output.add(text + '\n', outcome->flags.contains(Flag::too_large));
      report.add(segment, std::move(*outcome++));
    }
    progress(static_cast<double>(next) / static_cast<double>(lines.size()));
  });
}

}  // namespace onmt
