#include "data/options/yaml.h"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

#include "data/base/errors.h"
#include "data/base/text.h"

namespace onmt {
namespace yaml {
namespace {

constexpr std::size_t kMaxValueBytes = 1 << 14;
// For one mapping. It ends the search where an alias leads back to its own mapping.
constexpr std::size_t kMostMerges = 64;

// Names a mistake that editors and web pages often leave in a recipe, since yaml-cpp's messages do
// not. Empty if it finds none.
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

// At a stray comma, yaml-cpp finds empty documents without end, so they are counted before loading.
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

std::vector<Entry> own_entries(const YAML::Node& mapping, const Path& path, Faults& faults) {
  std::vector<Entry> entries;
  std::map<std::string, std::size_t> indices;
  for (const auto& item : mapping) {
    std::string place = fmt::format("{}:{}", path.string(), item.first.Mark().line + 1);
    if (!item.first.IsScalar()) throw UsageError(fmt::format("{}: a key must be a name", place));
    const std::string& key = item.first.Scalar();
    if (const auto [first, is_new] = indices.emplace(key, entries.size()); is_new) {
      entries.push_back({.key = key, .place = std::move(place), .value = Value(item.second)});
    } else if (!entries[first->second].value.means_the_same_as(Value(item.second))) {
      faults.add(fmt::format("{}: '{:.80}' is set twice, and has another value at {}; remove one",
                             place, key, entries[first->second].place));
    }
  }
  return entries;
}

// A mapping as one word. Its values may be no deeper than lists, so that aliases cannot make it
// large.
std::string as_flow_text(const Entry& entry) {
  YAML::Emitter text;
  text << YAML::Flow << YAML::BeginMap;
  for (const auto& item : entry.value.node()) {
    const auto words = Value(item.second).words();
    if (!item.first.IsScalar() || !words || text.size() > kMaxValueBytes) {
      throw UsageError(fmt::format("{}: {} takes a few names, each with a value or a list",
                                   entry.place, entry.key));
    }
    text << item.first.Scalar();
    if (item.second.IsScalar()) {
      text << words->front();
    } else {
      text << *words;
    }
  }
  return (text << YAML::EndMap).c_str();
}

void emit(const Mapping& mapping, YAML::Emitter& text) {
  for (const auto& [name, words] : mapping) {
    if (words.size() == 1) {
      text << name << words[0];
    } else {
      text << name << YAML::Flow << words;
    }
  }
}

}  // namespace

Value::Value(const YAML::Node& node) : node_(std::make_shared<YAML::Node>(node)) {}
Value::Value(const std::string& scalar) : Value(YAML::Node(scalar)) {}
Value::Value(const Words& list) : Value(YAML::Node(list)) {}

bool Value::is_null() const {
  return node_->IsNull();
}
bool Value::is_scalar() const {
  return node_->IsScalar();
}
bool Value::is_mapping() const {
  return node_->IsMap();
}
const std::string& Value::text() const {
  return node_->Scalar();
}

bool Value::means_the_same_as(const Value& other) const {
  if (node_->is(other.node())) return true;
  const auto own = words();
  const auto others = other.words();
  if (own && others) return is_null() == other.is_null() && mean_the_same(*own, *others);
  return YAML::Dump(*node_) == YAML::Dump(other.node());
}

std::vector<Entry> Value::entries(const Path& path, Faults* faults) const {
  Faults own_faults;
  std::vector<Entry> entries;
  std::set<std::string> seen;
  std::vector<YAML::Node> sources(1, *node_);
  for (std::size_t next = 0; next < sources.size(); ++next) {
    for (const Entry& entry :
         own_entries(sources[next], path, faults != nullptr ? *faults : own_faults)) {
      if (entry.key != "<<") {
        if (seen.insert(entry.key).second) entries.push_back(entry);
        continue;
      }
      const YAML::Node& value = entry.value.node();
      const auto merged = value.IsSequence() ? value.as<std::vector<YAML::Node>>()
                                             : std::vector<YAML::Node>(1, value);
      if (sources.size() + merged.size() > kMostMerges ||
          !std::ranges::all_of(merged, &YAML::Node::IsMap)) {
        throw UsageError(fmt::format("{}: << must merge mappings, and at most {} in all",
                                     entry.place, kMostMerges));
      }
      for (const YAML::Node& source : merged) sources.push_back(source);
    }
  }
  own_faults.throw_if_any();
  return entries;
}

std::optional<Words> Value::words() const {
  if (is_scalar()) return Words{text()};
  if (is_mapping()) return std::nullopt;
  Words list;
  std::size_t bytes = 0;
  for (const auto& item : *node_) {
    if (!item.IsScalar()) return std::nullopt;
    bytes += list.emplace_back(item.Scalar()).size() + 1;
    if (bytes > kMaxValueBytes) return std::nullopt;
  }
  return list;
}

namespace {

YAML::Node load_mapping(const std::string& text, const Path& path) {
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

}  // namespace

std::vector<Entry> parse_document(const std::string& text, const Path& path, Faults& faults) {
  return Value(load_mapping(text, path)).entries(path, &faults);
}

std::vector<std::pair<std::string, std::string>> parse_scalar_mapping(const std::string& text,
                                                                      const Path& path) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const auto& entry : load_mapping(text, path)) {
    if (!entry.first.IsScalar() || !entry.second.IsScalar()) {
      throw UsageError(fmt::format(
          "{}:{}: the key and its value must be plain text; a key such as null or ~ needs quotes",
          path.string(), entry.first.Mark().line + 1));
    }
    pairs.emplace_back(entry.first.Scalar(), entry.second.Scalar());
  }
  return pairs;
}

void set_option(const OptionSpec& option, const Entry& entry, Settings& settings) {
  if (entry.value.is_null()) return;
  const bool is_mapping = option.type == ValueType::mapping && entry.value.is_mapping();
  auto words = is_mapping ? Words{as_flow_text(entry)} : entry.value.words();
  if (!words) {
    throw UsageError(fmt::format("{}: {} must be {}, with nothing nested under it", entry.place,
                                 option.name, describe_values(option)));
  }
  settings.set(option, std::move(*words), Origin::recipe, entry.place);
}

std::string write_document(const std::string& key,
                           const std::vector<std::pair<std::string, Mapping>>& sections,
                           const Mapping& top_level) {
  YAML::Emitter text;
  text << YAML::BeginMap;
  if (!sections.empty()) {
    text << key << YAML::BeginMap;
    for (const auto& [name, section] : sections) {
      text << name << YAML::BeginMap;
      emit(section, text);
      text << YAML::EndMap;
    }
    text << YAML::EndMap;
  }
  emit(top_level, text);
  text << YAML::EndMap << YAML::Newline;
  return text.c_str();
}

}  // namespace yaml

std::vector<std::pair<std::string, Words>> parse_mapping(const std::string& text,
                                                         std::string_view key) {
  const std::string refusal =
      fmt::format("{} is '{:.80}', but must be a mapping such as {{mode: aggressive}}", key, text);
  if (text.size() > yaml::kMaxValueBytes) throw UsageError(refusal);
  try {
    const yaml::Value mapping(YAML::Load(text));
    if (!mapping.is_mapping()) throw UsageError(refusal);
    std::vector<std::pair<std::string, Words>> entries;
    for (const yaml::Entry& entry : mapping.entries(key)) {
      auto words = entry.value.words();
      if (!words || !is_valid_utf8(join_tokens(*words))) throw UsageError(refusal);
      entries.emplace_back(entry.key, std::move(*words));
    }
    return entries;
  } catch (const YAML::Exception&) {
    throw UsageError(refusal);
  }
}

}  // namespace onmt
