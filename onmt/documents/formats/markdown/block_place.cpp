#include "onmt/documents/formats/markdown/block_place.h"

#include <algorithm>

#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"

namespace onmt {
namespace {

constexpr std::size_t kMostDefinitionLines =
    100;  // It keeps the search from taking quadratic time.

std::size_t first_line_of(cmark_node* node) {
  return static_cast<std::size_t>(std::max(cmark_node_get_start_line(node), 1));
}

std::size_t last_line_of(cmark_node* node) {
  return static_cast<std::size_t>(std::max(cmark_node_get_end_line(node), 1));
}

// A header has the line of the paragraph that its table has interrupted.
std::size_t line_of_row(cmark_node* row) {
  if (cmark_node_previous(row) != nullptr) return first_line_of(row);
  cmark_node* next = cmark_node_next(row);
  return next == nullptr ? last_line_of(cmark_node_parent(row)) - 1 : first_line_of(next) - 2;
}

std::optional<TextRange> find_cell(cmark_node* cell, const SourceText& source, std::size_t cursor) {
  const std::size_t number = line_of_row(cmark_node_parent(cell));
  if (number == 0 || number > source.line_count()) return std::nullopt;
  const TextRange line = source.line(number);
  const std::string_view text = source.text().substr(0, line.end);
  const std::string content = replace_all(markdown_content(cell), "|", "\\|");
  std::size_t at = cursor > line.begin && cursor <= line.end ? cursor : line.begin;
  for (; (at = text.find(content, at)) != std::string_view::npos; ++at) {
    const std::size_t next = text.find_first_not_of(kBlanks, at + content.size());
    if (next == std::string_view::npos || text[next] == '|')
      return TextRange{at, at + content.size()};
  }
  return std::nullopt;
}

std::optional<TextRange> find_heading(cmark_node* heading, const SourceText& source) {
  const TextRange line = source.line(first_line_of(heading));
  const std::string_view text = source.text().substr(0, line.end);
  const std::string_view content = markdown_content(heading);
  const std::size_t at =
      text.find(content, text.find_first_not_of('#', text.find('#', line.begin)));
  if (at == std::string_view::npos) return std::nullopt;
  return TextRange{at, at + content.size()};
}

bool is_underlined_heading(cmark_node* heading) {
  return last_line_of(heading) > first_line_of(heading);
}

}  // namespace

BlockPlace::BlockPlace(const SourceText& source, TextRange range, std::vector<LineEnd> line_ends)
    : source_(&source), range_(range), line_ends_(std::move(line_ends)) {}

std::optional<BlockPlace> BlockPlace::find(cmark_node* block, const SourceText& source,
                                           std::size_t cursor) {
  const std::string_view type = markdown_type(block);
  if (type != "table_cell" && (type != "heading" || is_underlined_heading(block)))
    return find_lines(block, source);
  const auto range =
      type == "heading" ? find_heading(block, source) : find_cell(block, source, cursor);
  if (!range) return std::nullopt;
  const std::size_t size = markdown_content(block).size();
  return BlockPlace(source, *range, {{size, range->begin + size}});
}

// Each line of the content is the end of a line of the file. Definitions of links may come first.
std::optional<BlockPlace> BlockPlace::find_lines(cmark_node* block, const SourceText& source) {
  const std::string_view content = markdown_content(block);
  std::vector<TextRange> lines;
  for (std::size_t at = 0, end = 0; at < content.size(); at = end + 1) {
    end = std::min(content.find('\n', at), content.size());
    lines.push_back(trim_range(content, {at, end}));
  }
  // A paragraph that a table has interrupted has no lines of its own.
  const bool has_lines = cmark_node_get_start_line(block) > 0;
  cmark_node* lined = has_lines ? block : cmark_node_next(block);
  if (lined == nullptr) return std::nullopt;
  std::size_t first = first_line_of(lined);
  const std::size_t last = std::max(first, last_line_of(lined));
  if (has_lines && markdown_type(block) == "paragraph" && last >= first + lines.size())
    first = last + 1 - lines.size();

  const std::size_t latest = std::min(last, first + kMostDefinitionLines);
  for (; first <= latest && first + lines.size() <= source.line_count() + 1; ++first) {
    std::vector<LineEnd> ends;
    for (const TextRange line : lines) {
      const TextRange found = trim_range(source.text(), source.line(first + ends.size()));
      if (!source.text(found).ends_with(content.substr(line.begin, line.end - line.begin))) break;
      ends.push_back({.in_content = line.end, .in_source = found.end});
    }
    if (ends.size() < lines.size()) continue;
    const TextRange range{ends[0].in_source - (lines[0].end - lines[0].begin),
                          ends.back().in_source};
    return BlockPlace(source, range, std::move(ends));
  }
  return std::nullopt;
}

std::size_t BlockPlace::to_source_offset(std::size_t offset) const {
  const auto end = std::ranges::lower_bound(line_ends_.begin(), line_ends_.end() - 1, offset, {},
                                            &LineEnd::in_content);
  return end->in_source + offset - end->in_content;
}

std::string BlockPlace::indent(std::string_view replacement) const {
  if (replacement.find('\n') == std::string_view::npos) return std::string(replacement);
  std::string line_start(source_->newline());
  for (const char sign :
       source_->text({source_->line(source_->line_at(range_.begin)).begin, range_.begin}))
    line_start += sign == '>' || sign == '\t' ? sign : ' ';
  return replace_all(replacement, "\n", line_start);
}

}  // namespace onmt
