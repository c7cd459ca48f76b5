#include "onmt/documents/formats/markdown/markdown_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"

namespace onmt {
namespace {

constexpr std::size_t kLongestEntityBytes = 40;

bool is_word_byte(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0;
}

bool needs_markdown_escape(std::string_view text, std::size_t at) {
  const std::string_view before = text.substr(0, at);
  const std::string_view after = text.substr(at + 1);
  switch (text[at]) {
    case '_':
      return before.empty() || after.empty() || !is_word_byte(before.back()) ||
             !is_word_byte(after[0]);
    case '&':
      return after.substr(0, kLongestEntityBytes).find(';') <
             after.substr(0, kLongestEntityBytes).find(' ');
    case '<':
      return !after.starts_with(' ');
    case '#':  // Such signs may close a heading.
      return (before.empty() || before.ends_with(' ')) &&
             after.find_first_not_of('#') == std::string_view::npos;
    case ':':
      return after.starts_with("//");
    case '.':
      return before.ends_with("www");
    default:
      return std::string_view("\\`*[]~").find(text[at]) != std::string_view::npos;
  }
}

// Keeps escaped text from starting a list, a quote, a heading, a rule or a table.
void escape_line_start(std::string& text) {
  const std::size_t digits = text.find_first_not_of("0123456789");
  if (digits == std::string::npos) return;
  const bool ends_word = digits + 1 == text.size() || text[digits + 1] == ' ';
  const std::string_view signs = digits == 0 ? "#+-:=>|" : ".)";
  if (signs.find(text[digits]) != std::string_view::npos && (digits == 0 || ends_word))
    text.insert(digits, "\\");
}

class MarkdownWriter {
 public:
  MarkdownWriter(cmark_node* block, const MarkdownInlines& source,
                 const std::vector<TextEdit>& edits, bool prefers_html)
      : content_(markdown_content(block)),
        is_cell_(markdown_type(block) == "table_cell"),
        source_(source),
        edits_(edits),
        prefers_html_(prefers_html) {}

  std::string write(const Inlines& inlines) && {
    for (const Inline& piece : inlines) {
      if (piece.kind == Inline::Kind::text) {
        write_text(piece.text);
      } else {
        write_code(piece);
      }
    }
    return std::string(trim_blanks(written_));
  }

 private:
  // Spaces move out of pairs, since an emphasis can neither start nor end with one.
  void write_space() {
    if (opens_ == 0 || written_[opens_ - 1] == ' ' || written_[opens_ - 1] == '\n') return;
    written_.insert(opens_++, " ");
  }

  void write_text(std::string_view text) {
    if (text.starts_with(' ')) write_space();
    std::string escaped = escape_markdown(trim_blanks(text), false);
    if (escaped.empty()) return;
    if (!is_cell_ && (written_.empty() || written_.ends_with('\n'))) escape_line_start(escaped);
    if (written_.ends_with(']') && (escaped[0] == '(' || escaped[0] == ':')) written_ += '\\';
    written_ += escaped;
    opens_ = written_.size();
    if (text.ends_with(' ')) write_space();
  }

  void write_code(const Inline& piece) {
    const std::string spelled = spell(piece);
    const bool moves_space = piece.kind == Inline::Kind::close && written_.ends_with(' ');
    if (moves_space) written_.pop_back();
    if (spelled.starts_with('[') && written_.ends_with('!'))
      written_.insert(written_.size() - 1, "\\");
    written_ += spelled;
    if (piece.kind != Inline::Kind::open) opens_ = written_.size();
    if (moves_space) write_space();
  }

  [[nodiscard]] std::string spell(const Inline& piece) const {
    const MarkdownCode& code = source_.codes.at(piece.id);
    const bool is_close = piece.kind == Inline::Kind::close;
    if (is_close && !code.labelled_end.empty()) return code.labelled_end;
    std::string spelled = edited(is_close ? code.end : code.start);
    if (!code.is_native) return spelled;
    if (prefers_html_ && is_among("br del em strong", code.element))
      return fmt::format("<{}{}>", is_close ? "/" : "", code.element);
    // A bare address would take in the text that touches it.
    if (prefers_html_ && code.element == "address" && !spelled.starts_with('<'))
      return fmt::format("<{}>", piece.text);
    return spelled;
  }

  [[nodiscard]] std::string edited(TextRange range) const {
    std::vector<TextEdit> within;
    for (auto edit = std::ranges::lower_bound(
             edits_, range.begin, {}, [](const TextEdit& each) { return each.range.begin; });
         edit != edits_.end() && edit->range.end <= range.end; ++edit)
      within.push_back(
          {{edit->range.begin - range.begin, edit->range.end - range.begin}, edit->replacement});
    return apply_edits(content_.substr(range.begin, range.end - range.begin), std::move(within));
  }

  std::string_view content_;
  bool is_cell_;
  const MarkdownInlines& source_;
  const std::vector<TextEdit>& edits_;
  bool prefers_html_;
  std::string written_;
  std::size_t opens_ = 0;  // Where the signs begin that open pairs at the end of `written_`.
};

// What a reader would see, but for the spaces.
std::string outline_of_inlines(const Inlines& inlines, const std::vector<MarkdownCode>& codes) {
  std::string outline;
  for (const Inline& piece : inlines) {
    outline += replace_all(piece.text, " ", "");
    if (piece.kind != Inline::Kind::text)
      outline += fmt::format("\n{}{}\n", static_cast<int>(piece.kind), codes.at(piece.id).element);
  }
  return outline;
}

// Empty unless the content makes one block of that type.
std::string outline_of_content(std::string_view type, const std::string& content,
                               const std::string& definitions) {
  std::string text = content;
  if (type == "table_cell") text = fmt::format("| {} |\n|-|", replace_all(content, "|", "\\|"));
  if (type == "heading")
    text = content.find('\n') == std::string::npos ? "# " + content : content + "\n=";
  const MarkdownTree tree = parse_markdown(text + "\n\n" + definitions);
  cmark_node* block = cmark_node_first_child(tree.get());
  if (type == "table_cell") block = cmark_node_first_child(cmark_node_first_child(block));
  if (markdown_type(block) != type) return "";
  const auto read = read_markdown_inlines(block);
  return read ? outline_of_inlines(read->inlines, read->codes) : "";
}

}  // namespace

std::string escape_markdown(std::string_view text, bool is_aside) {
  std::string escaped;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool ends_title =
        is_aside && std::string_view("\"'()").find(text[at]) != std::string_view::npos;
    if (ends_title || needs_markdown_escape(text, at)) escaped += '\\';
    escaped += text[at] == '\n' ? ' ' : text[at];
  }
  return escaped;
}

std::optional<std::string> write_markdown_inlines(cmark_node* block, const MarkdownInlines& source,
                                                  const Inlines& inlines,
                                                  std::vector<TextEdit> edits) {
  std::ranges::sort(edits, {}, [](const TextEdit& edit) { return edit.range.begin; });
  const std::string expected = outline_of_inlines(inlines, source.codes);
  const auto is_right = [&](const std::string& content) {
    return outline_of_content(markdown_type(block), content, source.definitions) == expected;
  };
  if (inlines == source.inlines) {
    std::string content = apply_edits(markdown_content(block), edits);
    if (is_right(content)) return content;
  }
  for (const bool prefers_html : {false, true}) {
    std::string content = MarkdownWriter(block, source, edits, prefers_html).write(inlines);
    if (is_right(content)) return content;
  }
  return std::nullopt;
}

}  // namespace onmt
