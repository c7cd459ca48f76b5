#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "onmt/documents/base/segment.h"
#include "onmt/documents/formats/html/html_elements.h"
#include "onmt/documents/formats/html/html_tokens.h"

namespace onmt {

// The text of a page, or of any piece of HTML, whose tags need not be balanced.
class HtmlText {
 public:
  // Where the piece lies in its document.
  struct Context {
    const SourceText& source;
    std::function<std::size_t(std::size_t)> to_source_offset;
    HtmlScope& scope;  // It is moved on to the end of the piece.
    std::vector<Segment>& segments;
    bool pins_first_tag = false;  // That tag is never part of a segment.
  };

  // Adds its segments to the context's. `html` must outlive this object. Throws DataError if the
  // elements are nested too deeply.
  HtmlText(std::string_view html, const Context& context);

  [[nodiscard]] std::span<const HtmlToken> tokens() const { return tokens_; }

  // Gives a start tag's attribute a new value, or adds it.
  void set_attribute(std::size_t token, std::string_view name, std::string value);

  // Takes the changed targets, and returns whether there are any. Call it once, before `edits`.
  bool take_targets(std::vector<Segment>& segments);
  [[nodiscard]] std::vector<TextEdit> edits() const;

 private:
  // What is known of each token. An inline's id is the index of its first token.
  struct Role {
    std::size_t last = 0;  // The end tag of an inline element, or the token itself.
    bool translates = false;
    bool is_boundary = false;
    bool is_rewritten = false;
  };

  // A segment is the value of a token's attribute, or the tokens from `first` to `last`.
  struct Unit {
    std::size_t segment = 0;
    std::size_t first = 0;
    std::size_t last = 0;
    std::string attribute;
    std::optional<Inlines> target;
  };

  void assign_roles(const Context& context);
  void add_run(std::size_t begin, std::size_t end, const Context& context);
  void add_attributes(std::size_t token, const Context& context);
  void add_unit(Unit unit, Inlines source, const Context& context);
  [[nodiscard]] Inline make_inline(std::size_t token) const;
  [[nodiscard]] TextRange range_of(const Unit& unit) const;
  [[nodiscard]] std::string write_tokens(std::size_t first, std::size_t last) const;
  [[nodiscard]] std::string write_target(const Inlines& target) const;

  std::string_view html_;
  std::vector<HtmlToken> tokens_;
  std::vector<Role> roles_;
  std::vector<Unit> units_;
};

}  // namespace onmt
