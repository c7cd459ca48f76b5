#include "onmt/inference/jobs/segment_job.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/documents/formats/xml/translation_units.h"
#include "onmt/documents/translator/glossary_file.h"
#include "onmt/inference/jobs/within_budget.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

// For each thread. A few hundred sentences keep its batch full, and are little to lose by a stop.
constexpr std::uint64_t kMostHeapAtOnce = 16 * kMebibyte;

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
  const std::vector<Request> lines = engine_requests(requests, free_search_, constrained_search_);
  std::vector<SentenceResult> results(lines.size());
  engine_.translate(lines, [&](std::size_t index, Response response) {
    results[index] = sentence_result(std::move(response));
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
