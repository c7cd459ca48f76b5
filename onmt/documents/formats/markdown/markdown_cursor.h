#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "onmt/documents/formats/common/source_text.h"

namespace onmt {

// Steps over the spelling of inlines that the library has already recognised. It validates nothing:
// if it does not find what it is told to pass, it is lost from then on.
class MarkdownCursor {
 public:
  explicit MarkdownCursor(std::string_view content) : content_(content) {}

  [[nodiscard]] std::size_t at() const { return at_; }
  [[nodiscard]] bool is_lost() const { return is_lost_; }
  [[nodiscard]] std::string_view rest() const { return content_.substr(at_); }
  [[nodiscard]] std::string_view since(std::size_t begin) const {
    return content_.substr(begin, at_ - begin);
  }

  // Passes these bytes if they come next.
  bool take(std::string_view bytes);
  void pass(std::string_view bytes);
  void pass_through(std::string_view bytes);
  void pass_any_of(std::string_view bytes);

  // The text may be spelled with escapes and entities.
  void pass_text(std::string_view text);
  void pass_code_span();
  // Passes a destination in parentheses, if one comes next. Returns the range within the quotes of
  // its title, which may be empty.
  std::optional<TextRange> take_destination();
  // Passes a label in brackets, if one comes next, and returns it without them.
  std::optional<std::string_view> take_label();

 private:
  // Stops before the first of `stops` that is neither escaped nor within parentheses that `nests`.
  void pass_until(std::string_view stops, bool nests = false);

  std::string_view content_;
  std::size_t at_ = 0;
  bool is_lost_ = false;
};

}  // namespace onmt
