#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "data/base/errors.h"
#include "data/input/localization/catalog_reader.h"
#include "data/input/unpacker_process.h"

// Reads a PO file, or several that have been joined end to end, one entry at a time.
namespace onmt {
namespace {

// Removes and returns the byte that an escape stands for. `text` starts after the backslash.
std::optional<char> take_po_escape(std::string_view& text) {
  constexpr std::string_view kLetters = "ntrabfv\\\"'?";
  constexpr std::string_view kMeanings = "\n\t\r\a\b\f\v\\\"'?";
  if (text.empty()) return std::nullopt;
  if (const std::size_t known = kLetters.find(text[0]); known != std::string_view::npos) {
    text.remove_prefix(1);
    return kMeanings[known];
  }
  const bool is_hex = text[0] == 'x';
  const std::string_view digits = is_hex ? text.substr(1, 2) : text.substr(0, 3);
  unsigned char byte = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), byte, is_hex ? 16 : 8);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return static_cast<char>(byte);
}

std::string_view without_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\f\r"), text.size()));
}

LineReader open_po_lines(const CorpusInput& input) {
  NamedSource file = open_source(input.files.at(0));
  const std::string name = file.name;
  auto peeked = std::make_unique<PeekedSource>(open_unpacked(std::move(file)),
                                               std::span<const std::string_view>());
  TextFormat format = input.text;
  if (format.encoding.empty()) format.encoding = catalog_charset(peeked->start());
  return {NamedSource{name, std::move(peeked)}, format};
}

class PoReader final : public CatalogReader {
 public:
  explicit PoReader(const CorpusInput& input)
      : CatalogReader(input),
        carries_on_(input.text.on_invalid != OnInvalid::error),
        lines_(open_po_lines(input)) {
    if (carries_on_) lines_.skip_long_lines();
  }

  [[nodiscard]] double share_read() const override { return lines_.share_read(); }

 protected:
  std::optional<CatalogMessage> read_message() override {
    CatalogMessage message;
    if (!skip_comments(message)) return std::nullopt;
    message.line = lines_.lines_read();
    message.has_context = take_keyword("msgctxt");
    if (message.has_context) take_strings(message);
    require_keyword("msgid");
    message.originals.push_back(take_strings(message));
    if (!take_keyword("msgid_plural")) {
      require_keyword("msgstr");
      message.translations.push_back(take_strings(message));
      return message;
    }
    message.originals.push_back(take_strings(message));
    require_keyword("msgstr[0]");
    message.translations.push_back(take_strings(message));
    while (message.translations.size() < kMostPluralForms &&
           take_keyword(fmt::format("msgstr[{}]", message.translations.size())))
      message.translations.push_back(take_strings(message));
    return message;
  }

 private:
  [[noreturn]] void refuse(std::string_view fault) const {
    throw DataError(fmt::format("{}:{}: {}", lines_.name(), lines_.lines_read(), fault));
  }

  // Moves on to the next thing that is not blank. Returns false at the end of the file.
  bool has_more() {
    for (rest_ = without_blanks(rest_); rest_.empty(); rest_ = without_blanks(rest_)) {
      if (!lines_.next_valid(rest_)) return false;
      if (lines_.was_too_long()) has_skipped_line_ = true;
      if (rest_.starts_with(kByteOrderMark)) rest_.remove_prefix(kByteOrderMark.size());
    }
    return true;
  }

  // Obsolete entries are comments too, and take their flags with them.
  bool skip_comments(CatalogMessage& message) {
    for (; has_more(); rest_ = {}) {
      if (rest_[0] != '#') return true;
      if (rest_.starts_with("#~")) message.drop_reason = "";
      if (!rest_.starts_with("#,")) continue;
      for_each_token(replace_all(rest_.substr(2), ",", " "), [&](std::string_view flag) {
        if (flag == "fuzzy") message.drop_reason = kUnreviewed;
      });
    }
    return false;
  }

  bool take_keyword(std::string_view keyword) {
    if (!has_more() || rest_.substr(0, rest_.find_first_of(" \t\"")) != keyword) return false;
    rest_.remove_prefix(keyword.size());
    return true;
  }

  void require_keyword(std::string_view keyword) {
    if (take_keyword(keyword)) return;
    if (has_skipped_line_)
      refuse(fmt::format("an entry has lost its {} to a line of over 1 MiB", keyword));
    refuse(rest_.empty()
               ? fmt::format("the file ends before {}; if it is cut short, fetch it again", keyword)
               : fmt::format("a PO file needs {} here, and this has '{:.40}'", keyword, rest_));
  }

  // Joins the quoted strings that follow a keyword.
  std::string take_strings(CatalogMessage& message) {
    has_skipped_line_ = false;
    if (!has_more() || rest_[0] != '"')
      refuse("a keyword must be followed by text in double quotes");
    std::string text;
    bool is_too_long = false;
    while (has_more() && rest_[0] == '"') {
      message.was_repaired |= lines_.was_repaired();
      take_string(text);
      if (text.size() <= kMaxLineBytes) continue;
      if (!carries_on_)
        refuse(
            fmt::format("a message is longer than the limit of {} bytes; set on_invalid to skip it",
                        kMaxLineBytes));
      is_too_long = true;
      text.clear();
    }
    if (is_too_long || has_skipped_line_) message.drop_reason = kOverlongLine;
    if (is_valid_utf8(text)) return text;
    if (!carries_on_)
      refuse("the escapes of the string before this line give bytes that are not UTF-8");
    message.was_repaired = true;
    return repair_utf8(text);
  }

  void take_string(std::string& text) {
    for (rest_.remove_prefix(1);;) {
      const std::size_t end = rest_.find_first_of("\"\\");
      if (end == std::string_view::npos) refuse("a string lacks its closing quote");
      const bool is_closed = rest_[end] == '"';
      text.append(rest_.substr(0, end));
      rest_.remove_prefix(end + 1);
      if (is_closed) return;
      const std::optional<char> byte = take_po_escape(rest_);
      if (!byte) refuse(fmt::format("\\{:.1} is no escape; write a backslash twice", rest_));
      text += *byte;
    }
  }

  bool carries_on_;
  LineReader lines_;
  std::string_view rest_;  // Of the current line.
  bool has_skipped_line_ = false;
};

}  // namespace

const CorpusFormat& po_format() {
  static const CorpusFormat format{
      .name = "po",
      .path_options = {option_kinds::path("path_po", "", "Instead, a gettext catalogue.")},
      .uses_languages = true,
      .open = open_reader<PoReader>};
  return format;
}

}  // namespace onmt
