#pragma once

#include <functional>
#include <map>

#include "data/base/text.h"
#include "onmt/documents/translator/segment_translator.h"

// A model that says what a test tells it to, and a translator around it.
namespace onmt::test {

struct ScriptedModel final : SentenceModel {
  ScriptedModel() = default;
  ScriptedModel(const ScriptedModel&) = delete;
  ScriptedModel& operator=(const ScriptedModel&) = delete;
  ~ScriptedModel() override = default;

  bool fits(std::string_view text) override { return count_tokens(text) <= 50; }

  std::vector<SentenceResult> translate(std::span<const SentenceRequest> requests) override {
    std::vector<SentenceResult> results;
    for (const SentenceRequest& request : requests)
      results.push_back(answer(asked.emplace_back(request)));
    return results;
  }

  std::vector<WordAttention> attend(std::span<const BothSides<WordedText>> pairs) override {
    std::vector<WordAttention> all;
    for (const auto& [source, target] : pairs) {
      WordAttention& attention = all.emplace_back();
      for (const std::string& written : words_of(target)) {
        for (const std::string& read : words_of(source)) attention.push_back(weight(read, written));
      }
    }
    return all;
  }

  static Tokens words_of(const WordedText& text) {
    Tokens words;
    for (std::size_t begin = 0; const std::size_t end : text.ends) {
      words.emplace_back(trim_spaces(std::string_view(text.text).substr(begin, end - begin)));
      begin = end;
    }
    return words;
  }

  std::map<std::string, std::string> script;        // Any other text is copied.
  std::multimap<std::string, std::string> lexicon;  // From a target word to its source words.
  std::function<SentenceResult(const SentenceRequest&)> answer =
      [this](const SentenceRequest& request) {
        return SentenceResult{script.contains(request.text) ? script.at(request.text)
                                                            : request.text};
      };
  std::function<float(const std::string&, const std::string&)> weight =
      [this](const std::string& read, const std::string& written) {
        const auto [first, last] = lexicon.equal_range(written);
        const auto is_read = [&](const auto& entry) { return entry.second == read; };
        return read == written || std::any_of(first, last, is_read) ? 1.0F : 0.01F;
      };
  std::vector<SentenceRequest> asked;
};

struct ScriptedTranslator {
  std::vector<SegmentOutcome> translate(std::span<Segment> segments) {
    SpanFinder finder(patterns);
    return SegmentTranslator(model, finder, resources, options).translate(segments);
  }

  // Sets `outcome` too.
  std::string message(const std::string& text, const Tokens& languages = {}) {
    Segment segment{.is_message = true, .format_languages = languages};
    append_text(segment.source, text);
    outcome = translate({&segment, 1}).at(0);
    if (!segment.target) return "(none)";
    return segment.target->empty() ? "" : segment.target->at(0).text;
  }

  ScriptedModel model;
  Tokens patterns;
  SegmentTranslator::Resources resources;
  SegmentTranslator::Options options;
  SegmentOutcome outcome;
};

}  // namespace onmt::test
