#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Finds the parts of a text that a translation must not change.
namespace onmt {

struct ProtectedSpan {
  enum class Role : std::uint8_t {
    placeholder,  // A program fills it in or reads it, so a translation may not invent one either.
    verbatim,     // An address, a path, an option, inline code, an emoji or a match of the user's
                  // pattern.
    tag,
    boundary,  // A control character, a column's spaces, a bar, or the frame of a choice in ICU.
  };

  std::size_t begin = 0;  // In bytes.
  std::size_t end = 0;
  Role role = Role::placeholder;
};

// What a text is known to be written in.
struct TextSyntax {
  bool has_tags = false;     // Tags and entities are spelled out in it.
  bool is_printf = false;    // Each percent sign is a directive, such as "% d".
  bool has_choices = false;  // It is in ICU MessageFormat, with a plural or a select.
};

// One thread uses it.
class SpanFinder {
 public:
  // Throws UsageError for a pattern that is not a regular expression of ICU.
  explicit SpanFinder(std::span<const std::string> user_patterns = {});
  SpanFinder(const SpanFinder&) = delete;
  SpanFinder& operator=(const SpanFinder&) = delete;
  ~SpanFinder();

  // In order, and without overlaps. The text must be valid UTF-8.
  std::vector<ProtectedSpan> find(std::string_view text, TextSyntax syntax);

  // The placeholders alone, also those within tags, addresses and code.
  std::vector<ProtectedSpan> find_placeholders(std::string_view text, TextSyntax syntax);
  // Those of them that take their arguments in turn, such as %s and {}.
  std::vector<ProtectedSpan> find_unnumbered(std::string_view text, TextSyntax syntax);

  bool has_choices(std::string_view text);

 private:
  class Pattern;
  struct Patterns;

  std::unique_ptr<Patterns> patterns_;
};

}  // namespace onmt
