#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "data/input/corpus_format.h"

struct XML_ParserStruct;

// What the readers of TMX and XLIFF share: a parser that streams XML in bounded memory and reads no
// entity, and the collecting of a segment's text.
namespace onmt {

class XmlAttributes {
 public:
  explicit XmlAttributes(const char** names_and_values) : list_(names_and_values) {}

  // Without outer spaces, and empty if it is missing.
  [[nodiscard]] std::string_view operator[](std::string_view name) const {
    return trim_spaces(exactly(name));
  }
  [[nodiscard]] std::string_view exactly(std::string_view name) const;

 private:
  const char** list_;
};

// An inline element stands alone, or starts or ends a pair.
enum class InlineKind : std::uint8_t { alone, start, end };

class XmlCorpusReader : public PairReader {
 public:
  [[nodiscard]] double share_read() const final { return source_.text->share_read(); }

 protected:
  struct Unit {
    std::uint64_t number = 0;
    BothSides<std::string> texts;
    std::uint64_t stripped_tags = 0;
    std::string_view drop_reason;
  };

  // `kind` is the format's name in messages.
  XmlCorpusReader(const CorpusInput& input, std::string_view kind);

  // The parser calls these. They throw DataError, to which it adds the file and the line.
  virtual void open(std::string_view name, XmlAttributes attributes) = 0;
  virtual void close(std::string_view name) = 0;
  virtual void add_text(std::string_view text) = 0;

  // Of the element that opens, closes or holds the text; the root's is 1.
  [[nodiscard]] std::size_t depth() const { return depth_; }
  [[nodiscard]] bool keeps_markup() const { return keeps_markup_; }

  Unit& unit() { return unit_; }
  void start_unit();
  void finish_unit();

  void start_segment() { follows_placeholder_ = false; }
  void append(Side side, std::string_view text);
  // With keep_markup it appends the native code, or if that is empty a tag such as <g1>, </g1> or
  // <x1/>. Elements with the same `id` get the same number throughout the unit.
  void add_inline(Side side, InlineKind kind, std::string_view code, std::string_view id);
  // Counts an element that is left out. A placeholder may separate two words.
  void strip_inline(bool is_placeholder);

  // Gathers the native code that an element has as its content. Returns it at the element's end.
  void start_code() { code_.emplace(); }
  [[nodiscard]] bool is_in_code() const { return code_.has_value(); }
  void add_code(std::string_view text);
  std::string end_code();

  std::optional<Record> read() final;

 private:
  XmlCorpusReader(NamedSource file, const CorpusInput& input, std::string_view kind);

  template <class Action>
  static void handle(void* reader, const Action& action);
  void set_handlers();
  [[nodiscard]] std::string with_place(std::string_view finding) const;
  void parse_more();
  void parse(const std::string& text);
  void append_within_limit(std::string& segment, std::string_view text);

  std::string name_;
  std::string_view kind_;
  DecodedSource source_;
  bool carries_on_;
  bool keeps_markup_;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_ParserStruct*)> parser_;
  std::exception_ptr failure_;
  std::string held_back_;  // The incomplete end of the last chunk.
  std::size_t bytes_without_event_ = 0;
  std::size_t depth_ = 0;
  bool has_begun_ = false;
  bool has_ended_ = false;

  Unit unit_;
  std::uint64_t units_ = 0;
  std::map<std::uint64_t, std::size_t> tag_numbers_;  // By a checksum of the id.
  std::optional<std::string> code_;
  bool follows_placeholder_ = false;
  std::deque<Unit> finished_;
  Unit returned_;
};

}  // namespace onmt
