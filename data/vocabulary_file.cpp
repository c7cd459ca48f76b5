#include "data/vocabulary_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/input/foreign_files.h"
#include "data/input/line_reader.h"

namespace onmt {
namespace {

// This many entries are kept whatever the limits, so that the kind of file can be recognised.
constexpr std::size_t kSampleEntries = 4096;

struct Line {
  VocabularyEntry entry;
  bool has_number = false;
  bool has_score = false;  // Log probabilities and SentencePiece's ranks are negative.
};

std::string_view trim_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

// `text` must be trimmed. Returns nothing if the line is malformed.
std::optional<Line> parse_line(std::string_view text) {
  const std::size_t gap = text.find_first_of(" \t");
  Line line{.entry = {.token = std::string(text.substr(0, gap))}};
  if (gap == std::string_view::npos) return line;
  const std::string_view number = trim_blanks(text.substr(gap));
  line.has_number = true;
  line.entry.count = parse_number<std::uint64_t>(number);
  line.has_score = number.starts_with('-') && parse_number<double>(number);
  return line.entry.count || line.has_score ? std::optional(line) : std::nullopt;
}

// Recognises lines like "the,120", which would otherwise pass for bare tokens.
bool is_saved_as_csv(const std::vector<VocabularyEntry>& entries) {
  const auto ends_in_count = [](const VocabularyEntry& entry) {
    const std::size_t gap = entry.token.find_last_of(",;");
    return !entry.count && gap != std::string::npos && gap > 0 &&
           parse_number<double>(std::string_view(entry.token).substr(gap + 1));
  };
  return 2 * std::ranges::count_if(entries, ends_in_count) > std::ssize(entries);
}

// Recognises JSON, Marian's YAML and a spreadsheet that quotes all cells, whose keys and quoted
// strings would otherwise pass for tokens.
bool has_keys_or_quotes(const std::vector<VocabularyEntry>& entries) {
  const auto is_marked_up = [](const std::string& token) {
    return token.size() > 1 && (token.ends_with(':') || (token.starts_with('"') &&
                                                         token.find('"', 1) != std::string::npos));
  };
  return 2 * std::ranges::count_if(entries, is_marked_up, &VocabularyEntry::token) >
             std::ssize(entries) &&
         entries.size() > 2;
}

std::size_t max_size_for(const VocabularyList& list, const VocabularyLimits& limits) {
  return list.is_of_sentencepiece && limits.size_is_default ? 0 : limits.max_size;
}

bool is_rare(const VocabularyEntry& entry, const VocabularyLimits& limits) {
  return entry.count && *entry.count < limits.min_frequency;
}

bool is_surely_left_out(const VocabularyEntry& entry, const VocabularyList& list,
                        const VocabularyLimits& limits) {
  if (list.entries.size() < kSampleEntries || is_special_token(entry.token)) return false;
  const std::size_t max_size = max_size_for(list, limits);
  return (!list.is_of_sentencepiece && is_rare(entry, limits)) ||
         (max_size > 0 && list.entries.size() >= kSampleEntries + max_size);
}

SpecialIds find_specials(const Tokens& tokens, std::string_view start) {
  const auto id = [&](std::string_view token) {
    return static_cast<TokenId>(std::ranges::find(tokens, token) - tokens.begin());
  };
  return {.unknown = id(kSpecialTokens[0]),
          .padding = id(kSpecialTokens[1]),
          .start = id(start),
          .end = id(kSpecialTokens[3])};
}

}  // namespace

VocabularyList read_vocabulary_file(const Path& path, const VocabularyLimits& limits) {
  LineReader reader(File::open(path));
  if (starts_as_json(reader.start())) {
    throw DataError(fmt::format(
        "{} is JSON, as the vocabularies of Hugging Face, CTranslate2 and Eole are; list one bare "
        "token a line, in the order of their ids",
        reader.name()));
  }
  VocabularyList list;
  std::unordered_set<std::string> seen;
  std::optional<bool> has_numbers;
  for (std::string_view text; reader.next_valid(text);) {
    text = trim_blanks(text);
    if (text.empty()) continue;
    auto line = parse_line(text);
    if (!line || line->has_number != has_numbers.value_or(line->has_number)) {
      throw DataError(
          fmt::format("{}:{}: found '{:.80}'; either every line is a token, or every "
                      "line is a token and a whole-number count or SentencePiece's score",
                      reader.name(), reader.lines_read(), text));
    }
    has_numbers = line->has_number;
    list.is_of_sentencepiece |= line->has_score;
    if (is_surely_left_out(line->entry, list, limits)) {
      ++list.entries_passed_over;
    } else if (seen.insert(line->entry.token).second) {
      list.entries.push_back(std::move(line->entry));
    } else {
      throw DataError(fmt::format("{}:{}: '{:.80}' is listed twice; remove one", reader.name(),
                                  reader.lines_read(), line->entry.token));
    }
  }
  if (std::ranges::all_of(seen, is_special_token)) {
    throw DataError(
        fmt::format("{} lists no ordinary token; remove it to have it rebuilt", reader.name()));
  }
  if (is_saved_as_csv(list.entries)) {
    throw DataError(
        fmt::format("{} has a comma or semicolon before each count; save it as tab-separated text",
                    reader.name()));
  }
  if (has_keys_or_quotes(list.entries)) {
    throw DataError(fmt::format(
        "{} has quotes around its tokens or colons after them, as in Marian's YAML; list one bare "
        "token a line",
        reader.name()));
  }
  for (VocabularyEntry& entry : list.entries) {
    if (list.is_of_sentencepiece) entry.count.reset();
  }
  return list;
}

void write_vocabulary_file(const Path& path, const std::vector<VocabularyEntry>& entries) {
  std::string text;
  for (const auto& entry : entries) {
    text += fmt::format("{}\t{}\n", entry.token, entry.count.value_or(0));
  }
  // The reader drops one leading byte order mark, so a first token that starts with one needs
  // another in front.
  if (text.starts_with(kByteOrderMark)) text.insert(0, kByteOrderMark);
  write_atomically(path, text);
}

BuiltVocabulary build_vocabulary(const VocabularyList& list, const Tokens& reserved,
                                 const VocabularyLimits& limits, const SpecialTokens& specials) {
  const std::vector<VocabularyEntry>& entries = list.entries;
  const std::size_t max_size = max_size_for(list, limits);
  Tokens tokens;
  std::unordered_set<std::string> present;
  const auto add = [&](const std::string& token) {
    if (present.insert(token).second) tokens.push_back(token);
  };

  // A special that the list has keeps its place there, whatever the limits.
  std::unordered_set<std::string> specials_to_come;
  const auto add_special = [&](const std::string& token) {
    if (std::ranges::find(entries, token, &VocabularyEntry::token) == entries.end()) add(token);
    if (!present.contains(token)) specials_to_come.insert(token);
  };
  std::ranges::for_each(specials.order, add_special);
  std::ranges::for_each(reserved, add);
  add_special(specials.start);

  std::size_t taken = 0;
  std::uint64_t left_out = list.entries_passed_over;
  for (const VocabularyEntry& entry : entries) {
    const std::string& token = entry.token;
    const bool is_full = max_size > 0 && tokens.size() + specials_to_come.size() >= max_size;
    if (specials_to_come.erase(token) > 0) {
      add(token);
    } else if (!is_full && !is_rare(entry, limits)) {
      ++taken;
      add(token);
    } else if (!present.contains(token)) {
      ++left_out;
    }
  }
  // OpenNMT-py's name for its fillers, so that vocabularies agree id for id.
  for (int filler = 0; tokens.size() % limits.size_multiple != 0; ++filler) {
    add(fmt::format("{}{}", kFillerToken, filler));
  }
  const SpecialIds ids = find_specials(tokens, specials.start);
  return {.vocabulary = Vocabulary(std::move(tokens), ids),
          .entries_taken = taken,
          .entries_left_out = left_out};
}

}  // namespace onmt
