#include "onmt/documents/formats/catalogs/po_entries.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/json.h"
#include "data/base/unicode.h"
#include "data/input/encoding.h"
#include "data/input/unpacker_process.h"
#include "onmt/documents/formats/common/inlines.h"

namespace onmt {
namespace {

constexpr std::size_t kPoLineWidth = 79;

// The value of the header's charset, which is ASCII in every encoding that gettext allows.
TextRange find_po_charset(std::string_view text) {
  constexpr std::string_view kKey = "charset=";
  const std::size_t header = text.find("msgstr");
  const std::size_t key = text.find(kKey, text.find("Content-Type:", header));
  if (key == std::string_view::npos || key > text.find("\nmsgid", header)) return {};
  const std::size_t begin = key + kKey.size();
  return {begin, std::min(text.find_first_of("\\\" \r\n", begin), text.size())};
}

// The text is UTF-8 by now, whatever it declares, and gettext knows only LF as a line end.
std::string ask_gettext(const char* action, std::string_view text, const std::string& name) {
  std::vector<TextEdit> edits;
  if (const TextRange charset = find_po_charset(text); charset.end > 0)
    edits.push_back({charset, "UTF-8"});
  const std::string lines =
      replace_all(replace_all(apply_edits(text, std::move(edits)), "\r\n", "\n"), "\r", "\n");
  return run_unpacker("unpack-catalog", {action}, lines, name);
}

template <class Visit>
void for_each_json_line(std::string_view lines, const Visit& visit) {
  for (std::size_t end = 0; (end = lines.find('\n')) != std::string_view::npos;) {
    visit(parse_json(lines.substr(0, end)));
    lines.remove_prefix(end + 1);
  }
}

// The end of the comment, string or keyword that starts at `at`.
std::size_t end_of_po_token(std::string_view text, std::size_t at) {
  if (text[at] != '"')
    return std::min(text.find_first_of(text[at] == '#' ? "\r\n" : " \t\r\n\"#", at), text.size());
  for (++at; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\') ++at;
  }
  return std::min(at + 1, text.size());
}

// Gives only the places of the entries, in a text that gettext has accepted.
std::vector<PoEntry> locate_po_entries(const SourceText& source) {
  const std::string_view text = source.text();
  std::vector<PoEntry> entries;
  std::optional<TextRange> flags;
  std::size_t begin = std::string_view::npos;
  bool is_in_translation = false;
  for (TextRange token; (token.begin = text.find_first_not_of(kBlanks, token.end)) < text.size();) {
    token.end = end_of_po_token(text, token.begin);
    const std::string_view word = source.text(token);
    if (word == "domain") source.refuse(token.begin, "a file with domains must be split by domain");
    if (word.starts_with("#,")) flags = token;
    if (word.starts_with("#|") || word == "msgctxt" || word == "msgid") {
      begin = std::min(begin, token.begin);
      is_in_translation = false;
    }
    if (word.starts_with("msgstr") && !is_in_translation) {
      entries.push_back({.begin = begin, .flags = flags, .translation_range = token});
      is_in_translation = true;
    }
    if (word.starts_with("#~") || word.starts_with("msgstr")) {
      flags.reset();
      begin = std::string_view::npos;
    }
    if (is_in_translation && word.starts_with('"'))
      entries.back().translation_range.end = token.end;
  }
  return entries;
}

std::string escape_for_po(std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\n\t\r\a\b\f\v";
  std::string escaped;
  for (const char byte : text) {
    const std::size_t special = kSpecial.find(byte);
    if (special != std::string_view::npos) escaped += '\\';
    escaped += special == std::string_view::npos ? byte : "\"\\ntrabfv"[special];
  }
  return escaped;
}

}  // namespace

SourceText read_po_text(const DocumentSource& source) {
  const TextRange range = find_po_charset(source.bytes);
  const std::string charset = source.bytes.substr(range.begin, range.end - range.begin);
  // A template has the word CHARSET there.
  return SourceText(source, is_known_encoding(charset) ? charset : "");
}

std::vector<PoEntry> read_po_entries(const SourceText& source) {
  const std::string lines = ask_gettext("read", source.text(), source.name());
  std::vector<PoEntry> entries = locate_po_entries(source);
  if (entries.size() != static_cast<std::size_t>(std::ranges::count(lines, '\n')))
    source.refuse(0, "the entries are laid out in an unusual way; rewrite the file with msgcat");
  auto entry = entries.begin();
  for_each_json_line(lines, [&](const Json& fields) {
    if (fields.contains("context")) entry->context = fields["context"].get<std::string>();
    if (fields.contains("plural_id")) entry->plural_id = fields["plural_id"].get<std::string>();
    fields["id"].get_to(entry->id);
    fields["translations"].get_to(entry->translations);
    fields["is_fuzzy"].get_to(entry->is_fuzzy);
    fields["formats"].get_to(entry->formats);
    // gettext was shown another charset than the file's own.
    if (entry->is_header()) {
      entry->translations[0] =
          replace_all(entry->translations[0], "charset=UTF-8",
                      fmt::format("charset={}", source.text(find_po_charset(source.text()))));
    }
    ++entry;
  });
  return entries;
}

std::vector<bool> check_po_entries(std::string_view text, const std::string& name) {
  std::vector<bool> are_valid;
  for_each_json_line(ask_gettext("check", text, name),
                     [&](const Json& is_valid) { are_valid.push_back(is_valid.get<bool>()); });
  return are_valid;
}

std::string write_po_string(std::string_view keyword, std::string_view value,
                            std::string_view newline) {
  std::string whole = fmt::format("{} \"{}\"", keyword, escape_for_po(value));
  if (count_characters(whole) <= kPoLineWidth && value.find('\n') >= value.size() - 1) return whole;

  whole = fmt::format("{} \"\"", keyword);
  std::size_t width = kPoLineWidth;  // Of the last line, with its quotes.
  while (!value.empty()) {
    const std::string_view word =
        value.substr(0, std::min(value.find_first_of(" \n"), value.size()) + 1);
    value.remove_prefix(word.size());
    const std::string escaped = escape_for_po(word);
    if (width + count_characters(escaped) > kPoLineWidth) {
      whole.append(newline).append("\"\"");
      width = 2;
    }
    whole.insert(whole.size() - 1, escaped);
    width += word.ends_with('\n') ? kPoLineWidth : count_characters(escaped);
  }
  return whole;
}

}  // namespace onmt
