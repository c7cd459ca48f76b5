#include "onmt/recipe/yaml_recipe.h"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <set>
#include <sstream>
#include <utility>

#include "data/errors.h"
#include "data/input/line_reader.h"
#include "data/paths.h"
#include "data/text.h"

namespace onmt {
namespace {

constexpr std::size_t kMaxRecipeBytes = 1 << 20;
constexpr std::size_t kMaxValueBytes = 1 << 14;

struct Entry {
  std::string key;
  std::string place;
  YAML::Node value;
};

// The entries of a mapping in file order. yaml-cpp itself lets a repeated key pass.
std::vector<Entry> entries_of(const YAML::Node& mapping, const Path& path) {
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

// Nothing for a mapping, a nested list, or a list past the limit.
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

// Nothing deeper than a list of words, so that aliases cannot make it large.
std::string as_flow_text(const Entry& entry) {
  YAML::Emitter text;
  text << YAML::Flow << YAML::BeginMap;
  for (const auto& item : entry.value) {
    const auto words = as_words(item.second);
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

void set_from_yaml(const OptionSpec& option, const Entry& entry, Settings& settings) {
  if (entry.value.IsNull()) return;
  const bool is_mapping = option.type == ValueType::mapping && entry.value.IsMap();
  auto words = is_mapping ? Words{as_flow_text(entry)} : as_words(entry.value);
  if (!words) {
    throw UsageError(fmt::format("{}: {} must be {}, with nothing nested under it", entry.place,
                                 option.name, describe_values(option)));
  }
  settings.set(option, std::move(*words), Origin::recipe, entry.place);
}

CorpusSettings read_corpus(const Entry& corpus, const Path& path) {
  if (!corpus.value.IsMap()) {
    throw UsageError(
        fmt::format("{}: under data, '{:.80}' must be a corpus's name, with path_src "
                    "and path_tgt indented under it",
                    corpus.place, corpus.key));
  }
  CorpusSettings result{.name = corpus.key, .place = corpus.place};
  result.settings.set_fallbacks(corpus_options());
  for (const Entry& entry : entries_of(corpus.value, path)) {
    const auto option = std::ranges::find(corpus_options(), entry.key, &OptionSpec::name);
    if (option == corpus_options().end()) {
      std::vector<std::string_view> names;
      for (const OptionSpec& known : corpus_options()) names.push_back(known.name);
      const bool is_top_level = find_option(Command::train, entry.key) != nullptr;
      throw UsageError(fmt::format(
          "{}: unknown key '{:.80}' in corpus {}{}", entry.place, entry.key, corpus.key,
          is_top_level ? "; it belongs at the top level" : suggestion(entry.key, names)));
    }
    set_from_yaml(*option, entry, result.settings);
  }
  return result;
}

constexpr std::array kRecipeCommands{Command::train, Command::preprocess, Command::translate};

std::vector<std::string_view> recipe_keys() {
  std::vector<std::string_view> names;
  for (const Command command : kRecipeCommands) {
    for (const OptionSpec* option : options_of(command)) names.push_back(option->name);
  }
  return names;
}

void read_top_level(const Entry& entry, const Path& path, Recipe& recipe) {
  if (entry.key == "config") {
    throw UsageError(fmt::format("{}: a recipe cannot load another; remove config", entry.place));
  }
  const OptionSpec* option = find_option(recipe.command, entry.key);
  if (option == nullptr) recipe.other_commands_keys.push_back(entry.key);
  for (const Command other : kRecipeCommands) {
    if (option == nullptr) option = find_option(other, entry.key);
  }
  if (option == nullptr) {
    throw UsageError(fmt::format("{}: unknown key '{:.80}'{}", entry.place, entry.key,
                                 suggestion(entry.key, recipe_keys())));
  }
  if (entry.key == "data" && entry.value.IsMap()) {
    for (const Entry& corpus : entries_of(entry.value, path)) {
      recipe.corpora.push_back(read_corpus(corpus, path));
    }
  } else {
    set_from_yaml(*option, entry, recipe.settings);
  }
}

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

}  // namespace

std::vector<std::pair<std::string, Words>> parse_mapping(const std::string& text,
                                                         std::string_view key) {
  const std::string refusal =
      fmt::format("{} is '{:.80}', but must be a mapping such as {{mode: aggressive}}", key, text);
  if (text.size() > kMaxValueBytes) throw UsageError(refusal);
  try {
    const YAML::Node mapping = YAML::Load(text);
    if (!mapping.IsMap()) throw UsageError(refusal);
    std::vector<std::pair<std::string, Words>> entries;
    for (const Entry& entry : entries_of(mapping, key)) {
      auto words = as_words(entry.value);
      if (!words || !is_valid_utf8(join_tokens(*words))) throw UsageError(refusal);
      entries.emplace_back(entry.key, std::move(*words));
    }
    return entries;
  } catch (const YAML::Exception&) {
    throw UsageError(refusal);
  }
}

void read_yaml_recipe(const Path& path, Recipe& recipe) {
  require_readable(path, "config");
  for (const Entry& entry : entries_of(parse_document(path), path)) {
    read_top_level(entry, path, recipe);
  }
}

}  // namespace onmt
