#include "onmt/documents/formats/markdown/markdown_cursor.h"

#include <algorithm>
#include <cctype>

#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/markdown/markdown_tree.h"

namespace onmt {
namespace {

bool starts_with_markdown_escape(std::string_view text) {
  return text.size() > 1 && text[0] == '\\' &&
         std::ispunct(static_cast<unsigned char>(text[1])) != 0;
}

// Empty unless the text starts with something that has the form of an entity.
std::string_view leading_markdown_entity(std::string_view text) {
  if (!text.starts_with('&')) return "";
  const auto* end = std::find_if(text.begin() + 1, text.end(), [](unsigned char byte) {
    return std::isalnum(byte) == 0 && byte != '#';
  });
  return end != text.end() && *end == ';' ? std::string_view(text.begin(), end + 1) : "";
}

// An unknown one stands for itself.
std::string resolve_markdown_entity(std::string_view entity) {
  const MarkdownTree tree = parse_markdown(entity);
  return cmark_node_get_literal(cmark_node_first_child(cmark_node_first_child(tree.get())));
}

}  // namespace

bool MarkdownCursor::take(std::string_view bytes) {
  if (!rest().starts_with(bytes)) return false;
  at_ += bytes.size();
  return true;
}

void MarkdownCursor::pass(std::string_view bytes) {
  is_lost_ |= !take(bytes);
}

void MarkdownCursor::pass_through(std::string_view bytes) {
  at_ = std::min(content_.find(bytes, at_), content_.size());
  pass(bytes);
}

void MarkdownCursor::pass_any_of(std::string_view bytes) {
  at_ = std::min(content_.find_first_not_of(bytes, at_), content_.size());
}

void MarkdownCursor::pass_text(std::string_view text) {
  while (!text.empty() && !is_lost_) {
    if (const std::string_view entity = leading_markdown_entity(rest()); !entity.empty()) {
      const std::string resolved = resolve_markdown_entity(entity);
      is_lost_ = !text.starts_with(resolved);
      text.remove_prefix(std::min(resolved.size(), text.size()));
      at_ += entity.size();
      continue;
    }
    if (starts_with_markdown_escape(rest())) ++at_;
    pass(text.substr(0, 1));
    text.remove_prefix(1);
  }
}

void MarkdownCursor::pass_code_span() {
  const std::size_t begin = at_;
  pass_any_of("`");
  const std::size_t count = at_ - begin;
  is_lost_ |= count == 0;
  while (!is_lost_) {
    pass_through("`");
    const std::size_t run = at_ - 1;
    pass_any_of("`");
    if (at_ - run == count) return;
  }
}

void MarkdownCursor::pass_until(std::string_view stops, bool nests) {
  for (std::size_t depth = 0; at_ < content_.size(); ++at_) {
    const char byte = content_[at_];
    if (starts_with_markdown_escape(rest())) {
      ++at_;
    } else if (nests && byte == '(') {
      ++depth;
    } else if (depth > 0 && byte == ')') {
      --depth;
    } else if (stops.find(byte) != std::string_view::npos) {
      return;
    }
  }
}

std::optional<TextRange> MarkdownCursor::take_destination() {
  MarkdownCursor ahead = *this;
  if (!ahead.take("(")) return std::nullopt;
  ahead.pass_any_of(kBlanks);
  if (ahead.take("<")) {
    ahead.pass_until(">");
    ahead.pass(">");
  } else {
    ahead.pass_until(" \t\n)", true);
  }
  ahead.pass_any_of(kBlanks);
  TextRange title;
  for (const std::string_view quotes : {"\"\"", "''", "()"}) {
    if (!ahead.take(quotes.substr(0, 1))) continue;
    title.begin = ahead.at_;
    ahead.pass_until(quotes.substr(1));
    title.end = ahead.at_;
    ahead.pass(quotes.substr(1));
    ahead.pass_any_of(kBlanks);
    break;
  }
  if (!ahead.take(")") || ahead.is_lost_) return std::nullopt;
  *this = ahead;
  return title;
}

std::optional<std::string_view> MarkdownCursor::take_label() {
  MarkdownCursor ahead = *this;
  if (!ahead.take("[")) return std::nullopt;
  ahead.pass_until("[]");
  const std::string_view label = ahead.since(at_ + 1);
  if (!ahead.take("]")) return std::nullopt;
  *this = ahead;
  return label;
}

}  // namespace onmt
