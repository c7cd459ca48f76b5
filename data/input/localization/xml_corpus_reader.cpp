#include "data/input/localization/xml_corpus_reader.h"

#include <expat.h>
#include <fmt/format.h>
#include <simdutf.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <new>
#include <utility>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/input/unpacker_process.h"

namespace onmt {
namespace {

constexpr std::size_t kMaxDepth = 64;
constexpr std::size_t kMaxMarkupBytes = 4 * kMaxLineBytes;
// A noncharacter that XML allows. It stands for invalid bytes, at which the parser would stop.
constexpr std::string_view kInvalidMark = "\uFDD0";

// Whether the text starts with a digit or with a letter of one or two bytes. The letters of scripts
// that have no spaces take three.
bool starts_spaced_word(std::string_view text) {
  const unsigned char first = text.empty() ? 0 : static_cast<unsigned char>(text[0]);
  return std::isalnum(first) != 0 || (first >= 0xc3 && first <= 0xdf);
}

constexpr std::size_t kLongestReference = 12;

// XML forbids control characters and two noncharacters, even as references, yet translation
// memories are full of them.
void blank_forbidden_characters(std::string& text) {
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' ' && byte != '\n' && byte != '\r'; }, ' ');
  for (const std::string_view noncharacter : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    if (text.find(noncharacter) != std::string::npos) text = replace_all(text, noncharacter, " ");
  }
  for (std::size_t at = 0; (at = text.find("&#", at)) != std::string::npos; ++at) {
    const std::string_view rest = std::string_view(text).substr(at, kLongestReference);
    const bool is_hex = rest.starts_with("&#x");
    const char* const end = rest.data() + rest.size();
    unsigned code = ' ';
    const char* const stop =
        std::from_chars(rest.data() + (is_hex ? 3 : 2), end, code, is_hex ? 16 : 10).ptr;
    if (stop != end && *stop == ';' && (code < ' ' || code == 0xfffe || code == 0xffff)) {
      text.replace(at, static_cast<std::size_t>(stop + 1 - rest.data()), " ");
    }
  }
}

// The length of the text without a trailing character or reference that the next chunk completes.
std::size_t whole_bytes(std::string_view text) {
  const std::size_t reference =
      text.find('&', text.size() - std::min(text.size(), kLongestReference));
  return reference != std::string_view::npos ? reference
                                             : simdutf::trim_partial_utf8(text.data(), text.size());
}

}  // namespace

std::string_view XmlAttributes::exactly(std::string_view name) const {
  for (const char* const* each = list_; *each != nullptr; each += 2) {
    if (each[0] == name) return each[1];
  }
  return "";
}

XmlCorpusReader::XmlCorpusReader(const CorpusInput& input, std::string_view kind)
    : XmlCorpusReader(open_source(input.files.at(0)), input, kind) {}

XmlCorpusReader::XmlCorpusReader(NamedSource file, const CorpusInput& input, std::string_view kind)
    : PairReader(input.text.on_invalid),
      name_(file.name),
      kind_(kind),
      source_(decode_text(open_unpacked(std::move(file)), input.text.encoding, name_)),
      carries_on_(input.text.on_invalid != OnInvalid::error),
      keeps_markup_(input.keeps_markup),
      parser_(XML_ParserCreate("UTF-8"), XML_ParserFree) {
  if (!parser_) throw std::bad_alloc();
  set_handlers();
}

void XmlCorpusReader::start_unit() {
  unit_ = {.number = ++units_};
  tag_numbers_.clear();
}

void XmlCorpusReader::finish_unit() {
  finished_.push_back(std::exchange(unit_, {}));
}

void XmlCorpusReader::append_within_limit(std::string& segment, std::string_view text) {
  if (segment.append(text).size() <= kMaxLineBytes) return;
  if (!carries_on_) {
    throw DataError(
        fmt::format("a segment is longer than the limit of {} bytes; set on_invalid to skip it",
                    kMaxLineBytes));
  }
  unit_.drop_reason = kOverlongLine;
  segment.clear();
  tag_numbers_.clear();
}

void XmlCorpusReader::append(Side side, std::string_view text) {
  std::string& segment = unit_.texts[side];
  // A placeholder between two words is most often a line break or a tab.
  if (std::exchange(follows_placeholder_, false) && starts_spaced_word(text) &&
      !segment.ends_with(' '))
    segment += ' ';
  append_within_limit(segment, text);
}

void XmlCorpusReader::add_inline(Side side, InlineKind kind, std::string_view code,
                                 std::string_view id) {
  if (!code.empty()) {
    append(side, code);
    return;
  }
  const std::size_t number =
      tag_numbers_.try_emplace(checksum(id), tag_numbers_.size() + 1).first->second;
  append(side, kind == InlineKind::alone
                   ? fmt::format("<x{}/>", number)
                   : fmt::format("<{}g{}>", kind == InlineKind::end ? "/" : "", number));
}

void XmlCorpusReader::strip_inline(bool is_placeholder) {
  ++unit_.stripped_tags;
  follows_placeholder_ |= is_placeholder;
}

void XmlCorpusReader::add_code(std::string_view text) {
  if (code_ && keeps_markup_) append_within_limit(*code_, text);
}

std::string XmlCorpusReader::end_code() {
  return std::exchange(code_, std::nullopt).value_or("");
}

std::optional<PairReader::Record> XmlCorpusReader::read() {
  while (finished_.empty() && !has_ended_) parse_more();
  if (finished_.empty()) return std::nullopt;
  returned_ = std::move(finished_.front());
  finished_.pop_front();
  Record record{.stripped_tags = returned_.stripped_tags, .drop_reason = returned_.drop_reason};
  for (const Side side : kSides) {
    std::string& text = returned_.texts[side];
    if (!carries_on_ || text.find(kInvalidMark) == std::string::npos) continue;
    text = replace_all(text, kInvalidMark, "\uFFFD");
    record.was_repaired = true;
  }
  record.pair = {returned_.number, returned_.texts.source, returned_.texts.target};
  return record;
}

// No exception may pass through the parser, which is C.
template <class Action>
void XmlCorpusReader::handle(void* reader, const Action& action) {
  XmlCorpusReader& self = *static_cast<XmlCorpusReader*>(reader);
  if (self.failure_) return;
  self.bytes_without_event_ = 0;
  try {
    action(self);
    return;
  } catch (const DataError& error) {
    self.failure_ = std::make_exception_ptr(DataError(self.with_place(error.what())));
  } catch (const std::exception&) {
    self.failure_ = std::current_exception();
  }
  XML_StopParser(self.parser_.get(), XML_FALSE);
}

void XmlCorpusReader::set_handlers() {
  XML_SetUserData(parser_.get(), this);
  XML_SetElementHandler(
      parser_.get(),
      [](void* reader, const char* name, const char** attributes) {
        handle(reader, [&](XmlCorpusReader& self) {
          if (++self.depth_ > kMaxDepth) {
            throw DataError(
                fmt::format("elements are nested deeper than the limit of {}", kMaxDepth));
          }
          self.open(name, XmlAttributes(attributes));
        });
      },
      [](void* reader, const char* name) {
        handle(reader, [&](XmlCorpusReader& self) {
          self.close(name);
          --self.depth_;
        });
      });
  XML_SetCharacterDataHandler(parser_.get(), [](void* reader, const char* text, int size) {
    handle(reader,
           [&](XmlCorpusReader& self) { self.add_text({text, static_cast<std::size_t>(size)}); });
  });
  // If the DOCTYPE names a DTD, the parser would silently skip undefined entities.
  XML_SetSkippedEntityHandler(parser_.get(), [](void* reader, const char* name, int) {
    handle(reader, [&](XmlCorpusReader&) {
      throw DataError(fmt::format("&{:.40}; is not defined in XML; write the character", name));
    });
  });
  XML_SetEntityDeclHandler(parser_.get(), [](void* reader, const char* name, auto...) {
    handle(reader, [&](XmlCorpusReader& self) {
      throw DataError(
          fmt::format("it declares the entity {:.40}, which {} does not allow; expand it first",
                      name, self.kind_));
    });
  });
}

std::string XmlCorpusReader::with_place(std::string_view finding) const {
  return fmt::format("{}:{}: {}", name_, XML_GetCurrentLineNumber(parser_.get()), finding);
}

void XmlCorpusReader::parse_more() {
  constexpr std::size_t kParsedAtOnce = 1 << 16;
  std::string text = std::move(held_back_);
  const std::size_t kept = text.size();
  text.resize(kept + kParsedAtOnce);
  text.resize(kept + source_.text->read_some(std::span(text).subspan(kept)));
  has_ended_ = text.size() == kept;
  const std::size_t whole = has_ended_ ? text.size() : whole_bytes(text);
  held_back_ = text.substr(whole);
  text.resize(whole);
  // XML allows nothing before its declaration, but editors leave blank lines there.
  if (!has_begun_) text.erase(0, text.find_first_not_of(" \t\r\n"));
  has_begun_ = has_begun_ || !text.empty();
  blank_forbidden_characters(text);
  if (carries_on_) text = repair_utf8(text, kInvalidMark);
  parse(text);
}

void XmlCorpusReader::parse(const std::string& text) {
  bytes_without_event_ += text.size();
  const XML_Status status = XML_Parse(parser_.get(), text.data(), static_cast<int>(text.size()),
                                      static_cast<int>(has_ended_));
  if (failure_) std::rethrow_exception(failure_);
  if (bytes_without_event_ > kMaxMarkupBytes) {
    throw DataError(with_place(
        fmt::format("a tag or comment is longer than the limit of {} bytes", kMaxMarkupBytes)));
  }
  if (status == XML_STATUS_OK) return;
  const XML_Error error = XML_GetErrorCode(parser_.get());
  if (error == XML_ERROR_NO_MEMORY) throw std::bad_alloc();
  if (!is_valid_utf8(text)) {
    throw DataError(with_place("the text is " + explain_invalid_text(source_.encoding)));
  }
  throw DataError(with_place(fmt::format(
      "not well-formed XML ({}); {}", XML_ErrorString(error),
      has_ended_ ? "if the file is cut short, fetch it again" : "repair it, or export it again")));
}

}  // namespace onmt
