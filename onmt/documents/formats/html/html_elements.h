#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onmt/documents/formats/html/html_tokens.h"

// What HTML's elements mean for translation.
namespace onmt {

// It lies within a sentence, as <b> and <img> do. Custom elements are taken to be blocks.
bool is_inline_element(std::string_view name);

// It has no content and no end tag.
bool is_empty_element(const HtmlToken& start);

// Its content is code, or it is marked translate="no" or class="notranslate".
bool forbids_translation(const HtmlToken& start);

// Whether a reader sees the attribute's value as text, as with alt and title.
bool is_text_attribute(const HtmlToken& start, std::string_view name);

// The elements that are open at a point of a page.
class HtmlScope {
 public:
  // Follows a token. Returns whether that token, and its text or attributes, may be translated.
  bool pass(const HtmlToken& token);

  [[nodiscard]] bool translates() const { return open_.empty() || open_.back().translates; }
  [[nodiscard]] std::size_t depth() const { return open_.size(); }

 private:
  struct OpenElement {
    std::string name;
    bool translates = true;
  };

  void close_implied_by(std::string_view name);

  std::vector<OpenElement> open_;
};

}  // namespace onmt
