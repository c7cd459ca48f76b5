#include "onmt/documents/formats/markdown/markdown_inlines.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/html/html_elements.h"
#include "onmt/documents/formats/markdown/markdown_cursor.h"

namespace onmt {
namespace {

// NOLINTBEGIN(misc-no-recursion): the tree's depth is limited.
class MarkdownInlineReader {
 public:
  explicit MarkdownInlineReader(std::string_view content) : cursor_(content) {}

  std::optional<MarkdownInlines> read(cmark_node* block) && {
    cursor_.pass_any_of(kBlanks);
    read_children(block);
    if (cursor_.is_lost() || !cursor_.rest().empty()) return std::nullopt;
    return std::move(result_);
  }

 private:
  // How much had been read when a construct began.
  struct Start {
    std::size_t inlines = 0;
    std::size_t asides = 0;
    std::size_t tags = 0;
    bool forbids_translation = false;
  };

  [[nodiscard]] Start start_here() const {
    return {result_.inlines.size(), result_.asides.size(), result_.tags.size()};
  }

  // The code reaches from `begin` to the cursor.
  void add(Inline::Kind kind, std::string element, std::size_t begin, std::string seen = "") {
    result_.inlines.push_back({.kind = kind, .text = std::move(seen), .id = result_.codes.size()});
    result_.codes.push_back({.element = std::move(element), .start = {begin, cursor_.at()}});
  }

  MarkdownCode& code_at(const Start& start) {
    return result_.codes[result_.inlines[start.inlines].id];
  }

  void close_pair(const Start& start, std::size_t begin) {
    code_at(start).end = {begin, cursor_.at()};
    result_.inlines[start.inlines].kind = Inline::Kind::open;
    result_.inlines.push_back(
        {.kind = Inline::Kind::close, .id = result_.inlines[start.inlines].id});
  }

  // All that has been read since `start` becomes one word. Returns its text.
  std::string close_word(const Start& start) {
    std::string text;
    for (std::size_t at = start.inlines; at < result_.inlines.size(); ++at)
      text += result_.inlines[at].text;
    code_at(start).start.end = cursor_.at();
    result_.inlines.resize(start.inlines + 1);
    result_.inlines.back().kind = Inline::Kind::word;
    result_.asides.resize(start.asides);
    result_.tags.resize(start.tags);
    return text;
  }

  void read_children(cmark_node* parent) {
    std::vector<Start> open_tags;
    for (cmark_node* node = cmark_node_first_child(parent); node != nullptr && !cursor_.is_lost();
         node = cmark_node_next(node)) {
      const std::size_t begin = cursor_.at();
      const cmark_node_type type = cmark_node_get_type(node);
      if (type == CMARK_NODE_TEXT) {
        read_text(cmark_node_get_literal(node));
      } else if (type == CMARK_NODE_SOFTBREAK || type == CMARK_NODE_LINEBREAK) {
        read_break(type == CMARK_NODE_LINEBREAK);
      } else if (type == CMARK_NODE_CODE) {
        cursor_.pass_code_span();
        add(Inline::Kind::word, "code", begin, cmark_node_get_literal(node));
      } else if (type == CMARK_NODE_HTML_INLINE) {
        read_tag(cmark_node_get_literal(node), open_tags);
      } else if (type == CMARK_NODE_FOOTNOTE_REFERENCE) {
        cursor_.pass_through("]");
        add(Inline::Kind::mark, "footnote", begin);
        result_.definitions += fmt::format("{}: x\n\n", cursor_.since(begin));
      } else if (type == CMARK_NODE_LINK && !cursor_.rest().starts_with('[')) {
        read_address(node);
      } else if (type == CMARK_NODE_LINK || type == CMARK_NODE_IMAGE) {
        read_link(node);
      } else {
        read_emphasis(node);
      }
    }
  }

  void read_text(std::string_view text) {
    // The library does not know GitHub's alerts, nor its tasks within a quote.
    const std::string_view sign = text.substr(0, text.find(']') + 1);
    const bool is_alert = sign == text && sign.starts_with("[!");
    if (cursor_.at() == 0 && (is_alert || sign == "[ ]" || sign == "[x]") && cursor_.take(sign)) {
      add(Inline::Kind::mark, is_alert ? "alert" : "task", 0);
      text.remove_prefix(sign.size());
    }
    cursor_.pass_text(text);
    append_collapsed(result_.inlines, text);
  }

  void read_break(bool is_hard) {
    const std::size_t begin = cursor_.at();
    cursor_.pass_through("\n");
    if (is_hard) {
      add(Inline::Kind::line_break, "br", begin);
    } else if (result_.inlines.size() == 1 && !result_.codes.empty() &&
               result_.codes[0].element == "alert") {
      result_.codes[0].start.end = cursor_.at();
    } else {
      append_collapsed(result_.inlines, " ");
    }
    cursor_.pass_any_of(" \t");
  }

  void read_emphasis(cmark_node* node) {
    const Start start = start_here();
    const std::size_t begin = cursor_.at();
    const bool is_struck = markdown_type(node) == "strikethrough";
    const bool is_strong = cmark_node_get_type(node) == CMARK_NODE_STRONG;
    const std::string_view sign =
        cursor_.rest().substr(0, is_strong || cursor_.rest().starts_with("~~") ? 2 : 1);
    cursor_.pass(sign);
    add(Inline::Kind::open, is_strong ? "strong" : "em", begin);
    if (is_struck) code_at(start).element = "del";
    read_children(node);
    const std::size_t end = cursor_.at();
    cursor_.pass(sign);
    close_pair(start, end);
  }

  // In angle brackets, or bare.
  void read_address(cmark_node* node) {
    const std::size_t begin = cursor_.at();
    const char* literal = cmark_node_get_literal(cmark_node_first_child(node));
    const std::string text = literal == nullptr ? "" : literal;
    if (cursor_.take("<")) {
      cursor_.pass_through(">");
    } else if (!cursor_.take(text)) {
      cursor_.pass_text(text);
    }
    add(Inline::Kind::word, "address", begin, text);
  }

  void read_link(cmark_node* node) {
    const Start start = start_here();
    const bool is_image = cmark_node_get_type(node) == CMARK_NODE_IMAGE;
    const std::size_t begin = cursor_.at();
    cursor_.pass(is_image ? "![" : "[");
    add(Inline::Kind::open, is_image ? "img" : "a", begin);
    TextRange text{.begin = cursor_.at()};
    read_children(node);
    cursor_.pass_any_of(kBlanks);
    text.end = cursor_.at();
    std::string label = replace_all(cursor_.since(text.begin), "\n", " ");
    cursor_.pass("]");

    std::string labelled_end;
    const std::optional<TextRange> title = cursor_.take_destination();
    if (!title) {
      const std::string_view own_label = trim_blanks(cursor_.take_label().value_or(""));
      if (own_label.empty()) {
        labelled_end = fmt::format("][{}]", label);
      } else {
        label = own_label;
      }
      result_.definitions += fmt::format("[{}]: x\n\n", label);
    }
    if (is_image) {
      if (!labelled_end.empty()) text.end = cursor_.at();
      std::string description = close_word(start);
      result_.asides.push_back({text, std::move(description), std::move(labelled_end)});
    } else {
      code_at(start).labelled_end = std::move(labelled_end);
      close_pair(start, text.end);
    }
    if (title) result_.asides.push_back({*title, cmark_node_get_title(node)});
  }

  // A tag is a mark until its partner is found among its siblings.
  void read_tag(std::string_view html, std::vector<Start>& open_tags) {
    const std::size_t begin = cursor_.at();
    cursor_.pass(html);
    const std::vector<HtmlToken> tokens = tokenize_html(html);
    const HtmlToken tag = tokens.empty() ? HtmlToken() : tokens[0];
    if (tag.kind == HtmlToken::Kind::end && !open_tags.empty() &&
        code_at(open_tags.back()).element == tag.text) {
      if (open_tags.back().forbids_translation) {
        std::string text = close_word(open_tags.back());
        result_.inlines.back().text = std::move(text);
      } else {
        close_pair(open_tags.back(), begin);
      }
      open_tags.pop_back();
      return;
    }
    if (tag.kind == HtmlToken::Kind::start && !is_empty_element(tag) &&
        open_tags.size() < kMostDocumentDepth) {
      open_tags.push_back(start_here());
      open_tags.back().forbids_translation = forbids_translation(tag);
    }
    if (!tag.attributes.empty()) result_.tags.push_back({begin, cursor_.at()});
    add(tag.text == "img" ? Inline::Kind::word : Inline::Kind::mark, tag.text, begin);
    if (tag.text == "br") result_.inlines.back().kind = Inline::Kind::line_break;
    result_.codes.back().is_native = false;
  }

  MarkdownCursor cursor_;
  MarkdownInlines result_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<MarkdownInlines> read_markdown_inlines(cmark_node* block) {
  return MarkdownInlineReader(markdown_content(block)).read(block);
}

}  // namespace onmt
