#include "onmt/serve/api/service.h"

#include <fmt/ranges.h>
#include <unicode/locid.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <cmath>

#include "data/base/errors.h"
#include "data/input/languages.h"
#include "onmt/log/log.h"
#include "onmt/serve/api/xml_text.h"

namespace onmt {
namespace {

// A request of more waits behind the shorter ones.
constexpr std::size_t kMostShortBytes = 2000;
constexpr std::string_view kOrderMark = "\uFEFF";

// Its time does not tell where the two differ.
bool is_same_secret(std::string_view given, std::string_view key) {
  std::size_t differences = given.size() ^ key.size();
  for (std::size_t at = 0; at < given.size(); ++at)
    differences |= static_cast<unsigned char>(given[at] ^ key[at % key.size()]);
  return differences == 0;
}

// A tag before XML makes the translator escape its text, even if that has no other.
Segment segment_of(const std::string& text, const TextOrder& order) {
  Segment segment{.is_message = true};
  const bool is_xml = order.kind == TextKind::xml;
  append_text(segment.source, is_xml ? "<br>" : text);
  for (Inline& piece : is_xml ? xml_inlines(text, order.ignored_tags) : Inlines()) {
    if (piece.kind == Inline::Kind::text) {
      append_text(segment.source, piece.text);
    } else {
      segment.source.push_back(std::move(piece));
    }
  }
  for (Inline& piece : segment.source) {
    if (order.joins_lines && piece.kind == Inline::Kind::text &&
        piece.text.find_first_not_of(" \t\r\n") != std::string::npos)
      piece.text = replace_all(replace_all(piece.text, "\r\n", " "), "\n", " ");
  }
  return segment;
}

std::string target_text(const Segment& segment) {
  std::string text;
  for (const Inline& piece : segment.target.value_or(segment.source)) text += piece.text;
  return text;
}

// The share of the text's words that the translation has too.
double copied_share(const std::string& text, const std::string& translation) {
  const Tokens words = split_tokens(text);
  const Tokens written = split_tokens(translation);
  const auto copied = std::ranges::count_if(
      words, [&](const std::string& word) { return std::ranges::count(written, word) > 0; });
  return static_cast<double>(copied) / static_cast<double>(words.size() + 1);
}

LanguageMatch fit_of(const std::string& wanted, const std::string& served) {
  return served.empty() || wanted.empty() ? LanguageMatch::broader : match_language(wanted, served);
}

}  // namespace

Service::Service(ServiceLimits given)
    : limits(std::move(given)),
      places(limits.max_requests, "queue"),
      memory(limits.request_memory, "memory for requests") {}

Models Service::models() const {
  const std::scoped_lock lock(mutex_);
  return models_;
}

void Service::replace_models(Models models) {
  const std::scoped_lock lock(mutex_);
  models_.swap(models);
}

void Service::authorize(const Call& call, const std::string& field) const {
  const std::string_view header =
      std::string_view(call.authorization).substr(call.authorization.find(' ') + 1);
  const auto is_given = [&](const std::string& key) {
    return is_same_secret(header, key) || is_same_secret(field, key);
  };
  if (!limits.api_keys.empty() && std::ranges::none_of(limits.api_keys, is_given))
    throw HttpError(403, "the API key is missing or wrong");
}

Order::Order(Service& service, const Call& call)
    : service_(service), call_(call), place_(service.places.take(1)), models_(service.models()) {}

ServedModel& Order::model_for(const std::string& source, const std::string& target) const {
  const auto fit = [&](const std::shared_ptr<ServedModel>& model) {
    const BothSides<std::string>& own = model->entry().languages;
    return std::min(fit_of(source, own.source), fit_of(target, own.target));
  };
  const auto best = std::ranges::max_element(models_, {}, fit);
  if (fit(*best) == LanguageMatch::none) {
    throw HttpError(400,
                    fmt::format("no model translates {}into {:.20}",
                                source.empty() ? "" : fmt::format("from {:.20} ", source), target));
  }
  return **best;
}

// A model that reads the wrong language is unsure of its translation, or copies the text.
std::vector<Order::Guess> Order::detect(const std::string& text, const std::string& target) {
  constexpr std::size_t kJudgedBytes = 200;
  static_cast<void>(model_for("", target));
  std::vector<Guess> guesses;
  std::vector<ServedModel*> judges;
  for (const auto& model : models_) {
    const auto& [source, own_target] = model->entry().languages;
    if (fit_of(target, own_target) == LanguageMatch::none ||
        std::ranges::count(guesses, source, &Guess::language) > 0)
      continue;
    guesses.push_back({source, 100});
    judges.push_back(model.get());
  }
  if (guesses.size() == 1) return guesses;
  const std::string sample = repair_utf8(text.substr(0, kJudgedBytes), "");
  double sum = 0;
  for (auto judge = judges.begin(); Guess& guess : guesses) {
    const TranslatedText result =
        translate_texts(**judge++, {sample}, {.splits_sentences = false})[0];
    sum += guess.confidence =
        (std::exp(result.score) * (1 - copied_share(sample, result.text))) + 1e-9;
  }
  for (Guess& guess : guesses) guess.confidence = std::round(100 * guess.confidence / sum);
  std::ranges::stable_sort(guesses, std::greater(), &Guess::confidence);
  return guesses;
}

void Order::require_few(std::size_t texts) const {
  if (texts > service_.limits.max_texts)
    throw HttpError(413, fmt::format("a request may have {} texts, and this has {}",
                                     service_.limits.max_texts, texts));
}

std::vector<SegmentOutcome> Order::translate(ServedModel& model, std::span<Segment> segments,
                                             const TextOrder& order) {
  if (!order.glossary.empty() && !model.entry().glossaries.contains(order.glossary))
    throw HttpError(404, fmt::format("these languages have no glossary '{:.80}'", order.glossary));
  std::size_t bytes = 0;
  std::uint64_t largest = 0;
  std::uint64_t heap = 0;
  for (const Segment& segment : segments) {
    if (bytes_of(segment) > kMostSegmentBytes)
      throw HttpError(413,
                      fmt::format("a text or paragraph may have {} KiB", kMostSegmentBytes >> 10));
    bytes += bytes_of(segment);
    heap += heap_for(segment);
    largest = std::max(largest, heap_for(segment));
  }
  const auto check = [&] {
    if (call_.has_left()) throw HttpError(499, "the client has left");
    if (age_.seconds() > service_.limits.timeout_seconds)
      throw HttpError(504, "the translation took longer than request_timeout");
  };
  const SegmentOrder own{
      order.glossary, order.splits_sentences, order.rank, {bytes > kMostShortBytes, check}};
  const std::uint64_t room =
      std::max(largest, std::min({heap, 32 * kMebibyte, service_.memory.total() / 8}));
  const Allowance::Lease lease = service_.memory.take(room);
  std::vector<SegmentOutcome> outcomes;
  while (outcomes.size() < segments.size()) {
    const std::span<Segment> rest = segments.subspan(outcomes.size());
    std::size_t count = 0;
    for (heap = 0; count < rest.size() && heap + heap_for(rest[count]) <= room; ++count)
      heap += heap_for(rest[count]);
    for (SegmentOutcome& outcome : model.translate(rest.first(count), own)) {
      if (outcome.flags.contains(Flag::too_large))
        throw HttpError(503, "a sentence did not fit in the server's memory");
      outcomes.push_back(std::move(outcome));
    }
  }
  if (service_.limits.logs_text) {
    for (const Segment& segment : segments)
      log::info("'{}' -> '{}'", log::printable(target_text({.source = segment.source})),
                log::printable(target_text(segment)));
  }
  return outcomes;
}

std::unique_ptr<Document> Order::open(DocumentFormat format, DocumentSource source,
                                      std::vector<Allowance::Lease>& leases) {
  try {
    // Finding the bound of a Word document unpacks it.
    Allowance::Lease unpacking =
        service_.memory.take(format == DocumentFormat::docx ? kMostDocumentBytes : 0);
    const std::uint64_t bound = document_memory_bound(format, source);
    unpacking.reset();
    // Of many small texts, only one at a time needs the base.
    leases.push_back(
        service_.memory.take(bound - (leases.empty() ? 0 : document_memory_bound(format, {}))));
    return open_document(format, std::move(source));
  } catch (const DataError& error) {
    throw HttpError(400, error.what());
  } catch (const UsageError& error) {
    throw HttpError(400, error.what());
  }
}

std::string Order::translate_file(ServedModel& model, DocumentFormat format,
                                  DocumentSource source) {
  source.target_language = model.entry().languages.target;
  std::vector<Allowance::Lease> leases;
  const std::unique_ptr<Document> document = open(format, std::move(source), leases);
  translate(model, document->segments, {});
  return document->render();
}

std::vector<TranslatedText> Order::translate_texts(ServedModel& model, const Tokens& texts,
                                                   const TextOrder& order) {
  std::vector<TranslatedText> results;
  std::vector<Segment> segments;
  if (order.kind != TextKind::html) {
    for (const std::string& text : texts) segments.push_back(segment_of(text, order));
    for (const SegmentOutcome& outcome : translate(model, segments, order)) {
      const std::string text = target_text(segments[results.size()]);
      results.push_back({order.kind == TextKind::xml ? text.substr(4) : text, outcome.score});
    }
    return results;
  }
  std::vector<Allowance::Lease> leases;
  std::vector<std::unique_ptr<Document>> pages;
  for (const std::string& text : texts) {
    // The mark says that the text is Unicode, whatever it declares.
    pages.push_back(open(DocumentFormat::html,
                         {.bytes = std::string(kOrderMark) + text,
                          .name = "the text",
                          .target_language = model.entry().languages.target},
                         leases));
    std::ranges::move(pages.back()->segments, std::back_inserter(segments));
  }
  translate(model, segments, order);
  for (auto next = segments.begin(); const auto& page : pages) {
    for (Segment& segment : page->segments) segment = std::move(*next++);
    results.push_back({page->render().substr(kOrderMark.size())});
  }
  return results;
}

Tokens served_languages(const Models& models, Side side) {
  Tokens tags;
  for (const auto& model : models) {
    const std::string& tag = model->entry().languages[side];
    if (!tag.empty() && std::ranges::count(tags, tag) == 0) tags.push_back(tag);
  }
  return tags;
}

std::string language_name(const std::string& tag) {
  icu::UnicodeString name;
  std::string text;
  return icu::Locale::createCanonical(tag.c_str())
      .getDisplayName(icu::Locale::getEnglish(), name)
      .toUTF8String(text);
}

}  // namespace onmt
