#include "data/vocabulary_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <unordered_set>
#include <utility>

#include "data/atomic_file.h"
#include "data/errors.h"
#include "data/line_reader.h"

namespace onmt {
namespace {

std::optional<VocabularyEntry> parse_entry(const Tokens& fields) {
  if (fields.size() == 1) return VocabularyEntry{.token = fields[0]};
  const char* const end = fields[1].data() + fields[1].size();
  std::uint64_t count = 0;
  const auto parsed = std::from_chars(fields[1].data(), end, count);
  if (fields.size() > 2 || parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return VocabularyEntry{.token = fields[0], .count = count};
}

SpecialIds find_specials(const Tokens& tokens) {
  const auto id = [&](std::size_t special) {
    return static_cast<TokenId>(std::ranges::find(tokens, kSpecialTokens[special]) -
                                tokens.begin());
  };
  return {.unknown = id(0), .padding = id(1), .start = id(2), .end = id(3)};
}

}  // namespace

std::vector<VocabularyEntry> read_vocabulary_file(const Path& path) {
  LineReader reader(File::open(path));
  std::vector<VocabularyEntry> entries;
  std::unordered_set<std::string> seen;
  for (std::string line; reader.next(line);) {
    if (line.empty()) continue;
    auto entry = parse_entry(split_tokens(line));
    if (!entry || (!entries.empty() && entry->count.has_value() != entries[0].count.has_value())) {
      throw DataError(
          fmt::format("{}:{}: found '{:.80}'; either every line is a token, or every "
                      "line is a token and a whole-number count",
                      reader.name(), reader.lines_read(), line));
    }
    if (!seen.insert(entry->token).second) {
      throw DataError(fmt::format("{}:{}: '{}' is listed twice; remove one", reader.name(),
                                  reader.lines_read(), entry->token));
    }
    entries.push_back(std::move(*entry));
  }
  if (std::ranges::all_of(seen, is_special_token)) {
    throw DataError(
        fmt::format("{} lists no ordinary token; remove it to have it rebuilt", reader.name()));
  }
  return entries;
}

void write_vocabulary_file(const Path& path, const std::vector<VocabularyEntry>& entries) {
  std::string text;
  for (const auto& entry : entries) {
    text += fmt::format("{}\t{}\n", entry.token, entry.count.value_or(0));
  }
  // The reader drops one leading mark, which must not be the first token's own.
  if (text.starts_with(kByteOrderMark)) text.insert(0, kByteOrderMark);
  write_atomically(path, text);
}

BuiltVocabulary build_vocabulary(const std::vector<VocabularyEntry>& entries,
                                 const Tokens& reserved, const VocabularyLimits& limits) {
  Tokens tokens;
  std::unordered_set<std::string> present;
  const auto add = [&](const std::string& token) {
    if (present.insert(token).second) tokens.push_back(token);
  };

  std::size_t specials_to_come = 0;
  for (const std::string_view special : kSpecialTokens) {
    if (std::ranges::find(entries, special, &VocabularyEntry::token) != entries.end()) {
      ++specials_to_come;
    } else {
      add(std::string(special));
    }
  }
  std::ranges::for_each(reserved, add);

  std::size_t left_out = 0;
  for (const auto& [token, count] : entries) {
    const bool is_full = limits.max_size > 0 && tokens.size() + specials_to_come >= limits.max_size;
    const bool is_rare = count && *count < limits.min_frequency;
    if (is_special_token(token)) {
      --specials_to_come;
      add(token);
    } else if (!is_full && !is_rare) {
      add(token);
    } else if (!present.contains(token)) {
      ++left_out;
    }
  }
  // OpenNMT-py's name for its fillers, so that vocabularies agree id for id.
  for (int filler = 0; tokens.size() % limits.size_multiple != 0; ++filler) {
    add(fmt::format("averyunlikelytoken{}", filler));
  }
  const SpecialIds specials = find_specials(tokens);
  return {.vocabulary = Vocabulary(std::move(tokens), specials), .entries_left_out = left_out};
}

}  // namespace onmt
