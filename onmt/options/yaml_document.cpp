#include "onmt/options/yaml_document.h"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

#include "data/base/errors.h"
#include "data/input/line_reader.h"
#include "data/base/text.h"

namespace onmt::yaml {
namespace {

constexpr std::size_t kMaxRecipeBytes = 1 << 20;
constexpr std::size_t kMostMerges =
    64;  // For one mapping. An alias can lead back to its own mapping.

// What editors and web pages leave in a recipe, and yaml-cpp's messages do not name.
std::string likely_cause(std::string_view text) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (trim_spaces(line).starts_with('\t'))
      return fmt::format("; line {} is indented with a tab", number);
    if (line.starts_with("```")) return fmt::format("; line {} is a Markdown fence", number);
    if (line.substr(0, line.find('#')).find("\u00A0") != std::string_view::npos) {
      return fmt::format("; line {} has a no-break space", number);
    }
  }
  return "";
}

// At a stray comma, yaml-cpp finds empty documents without end.
class DocumentCounter final : public YAML::EventHandler {
 public:
  static void require_few(const std::string& text) {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    for (DocumentCounter counter; parser.HandleNextDocument(counter);) {
    }
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (++documents_ > 100) throw YAML::ParserException(mark, "stray comma, or many documents");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& /*value*/) override {}
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/,
                       YAML::anchor_t /*anchor*/, YAML::EmitterStyle::value /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {}
  void OnMapEnd() override {}

 private:
  int documents_ = 0;
};

std::vector<Entry> own_entries(const YAML::Node& mapping, const Path& path) {
  std::vector<Entry> entries;
  std::set<std::string> seen;
  for (const auto& item : mapping) {
    std::string place = fmt::format("{}:{}", path.string(), item.first.Mark().line + 1);
    if (!item.first.IsScalar()) throw UsageError(fmt::format("{}: a key must be a name", place));
    const std::string& key = item.first.Scalar();
    if (!seen.insert(key).second) {
      throw UsageError(fmt::format("{}: '{:.80}' is set twice; remove one", place, key));
    }
    entries.push_back({.key = key, .place = std::move(place), .value = item.second});
  }
  return entries;
}

}  // namespace

std::vector<Entry> entries_of(const YAML::Node& mapping, const Path& path) {
  std::vector<Entry> entries;
  std::set<std::string> seen;
  std::vector<YAML::Node> sources{mapping};
  for (std::size_t next = 0; next < sources.size(); ++next) {
    for (const Entry& entry : own_entries(sources[next], path)) {
      if (entry.key != "<<") {
        if (seen.insert(entry.key).second) entries.push_back(entry);
        continue;
      }
      const auto merged = entry.value.IsSequence() ? entry.value.as<std::vector<YAML::Node>>()
                                                   : std::vector<YAML::Node>(1, entry.value);
      if (sources.size() + merged.size() > kMostMerges ||
          !std::ranges::all_of(merged, &YAML::Node::IsMap)) {
        throw UsageError(fmt::format("{}: << must merge mappings, and at most {} in all",
                                     entry.place, kMostMerges));
      }
      for (const YAML::Node& source : merged) sources.push_back(source);
    }
  }
  return entries;
}

std::optional<Words> as_words(const YAML::Node& node) {
  if (node.IsScalar()) return Words{node.Scalar()};
  if (node.IsMap()) return std::nullopt;
  Words words;
  std::size_t bytes = 0;
  for (const auto& item : node) {
    if (!item.IsScalar()) return std::nullopt;
    bytes += words.emplace_back(item.Scalar()).size() + 1;
    if (bytes > kMaxValueBytes) return std::nullopt;
  }
  return words;
}

YAML::Node parse_document(const Path& path) {
  const std::string text = read_text_file(path, kMaxRecipeBytes);
  std::vector<YAML::Node> documents;
  try {
    DocumentCounter::require_few(text);
    documents = YAML::LoadAll(text);
  } catch (const YAML::DeepRecursion& error) {
    throw UsageError(fmt::format("{}:{}: nested deeper than the limit of {} levels", path.string(),
                                 error.mark.line + 1, error.depth()));
  } catch (const YAML::Exception& error) {
    throw UsageError(fmt::format("{}:{}: not valid YAML: {}{}", path.string(), error.mark.line + 1,
                                 error.msg, likely_cause(text)));
  }
  const auto is_filled = [](const YAML::Node& document) { return !document.IsNull(); };
  const auto first = std::ranges::find_if(documents, is_filled);
  if (std::ranges::count_if(documents, is_filled) != 1 || !first->IsMap()) {
    throw UsageError(
        fmt::format("{} must hold one YAML mapping of 'key: value' lines", path.string()));
  }
  return *first;
}

}  // namespace onmt::yaml
