#include "onmt/documents/formats/markdown/markdown_block.h"

#include <algorithm>
#include <ranges>

#include "data/base/text.h"
#include "onmt/documents/formats/markdown/markdown_writer.h"

namespace onmt {

MarkdownBlock::MarkdownBlock(cmark_node* node, const SourceText& source, HtmlScope& scope,
                             std::size_t& cursor, std::vector<Segment>& segments)
    : node_(node), place_(BlockPlace::find(node, source, cursor)), first_segment_(segments.size()) {
  const std::string_view content = markdown_content(node);
  if (place_) cursor = place_->range().end;
  if (place_ && holds_inlines(node)) inlines_ = read_markdown_inlines(node);
  is_unwritable_ = !place_ || (holds_inlines(node) && !inlines_);
  if (is_unwritable_) {
    // It is still a segment, so that the user learns that it was left.
    segments.push_back(text_segment(content, source.place_of(cursor)));
  } else if (!holds_inlines(node)) {
    // Most tags start a block of HTML only if they are alone in their line.
    const bool starts_with_lone_tag =
        trim_blanks(content.substr(0, content.find('\n'))).ends_with('>');
    html_.emplace_back(
        0,
        HtmlText(content, {.source = source,
                           .to_source_offset =
                               [&](std::size_t offset) { return place_->to_source_offset(offset); },
                           .scope = scope,
                           .segments = segments,
                           .pins_first_tag = starts_with_lone_tag}));
  } else if (place_ && inlines_ && scope.translates()) {
    add_inline_segments(*inlines_, place_->range().begin, source, segments);
  }
  last_segment_ = segments.size();
}

void MarkdownBlock::add_inline_segments(MarkdownInlines& read, std::size_t begin,
                                        const SourceText& source, std::vector<Segment>& segments) {
  if (has_visible_text(read.inlines)) {
    core_ = find_core(read.inlines);
    segments.push_back(
        {.source = trimmed_part(read.inlines, *core_), .place = source.place_of(begin)});
  }
  std::erase_if(read.asides,
                [](const MarkdownAside& aside) { return !has_visible_text(aside.text); });
  for (const MarkdownAside& aside : read.asides)
    segments.push_back(text_segment(aside.text, source.place_of(begin)));
  for (const TextRange tag : read.tags) {
    HtmlScope scope;
    html_.emplace_back(tag.begin,
                       HtmlText(markdown_content(node_).substr(tag.begin, tag.end - tag.begin),
                                {.source = source,
                                 .to_source_offset = [&](std::size_t) { return begin; },
                                 .scope = scope,
                                 .segments = segments}));
  }
}

std::vector<TextEdit> MarkdownBlock::edit_html(std::vector<Segment>& segments) {
  std::vector<TextEdit> edits;
  for (auto& [offset, html] : html_) {
    html.take_targets(segments);
    for (TextEdit& edit : html.edits())
      edits.push_back(
          {{offset + edit.range.begin, offset + edit.range.end}, std::move(edit.replacement)});
  }
  return edits;
}

void MarkdownBlock::edit_inlines(const MarkdownInlines& source, const BlockPlace& place,
                                 std::vector<Segment>& segments) {
  std::vector<TextEdit> edits = edit_html(segments);
  std::size_t next = first_segment_;
  Inlines inlines = source.inlines;
  if (const auto target = core_ ? changed_target(segments[next++]) : std::nullopt)
    inlines = replace_part(inlines, *core_, *target);
  for (const MarkdownAside& aside : source.asides) {
    if (const auto target = changed_target(segments[next++]))
      edits.push_back(
          {aside.range, escape_markdown(plain_text(*target), true) + aside.labelled_end});
  }
  if (edits.empty() && inlines == source.inlines) return;

  auto content = write_markdown_inlines(node_, source, inlines, std::move(edits));
  if (!content) {
    reject(segments);
    return;
  }
  new_content_ = *content;
  if (markdown_type(node_) == "table_cell") {
    content = replace_all(*content, "|", "\\|");
    // It would escape the pipe that ends the cell.
    if (content->ends_with('\\')) *content += ' ';
  }
  edits_.push_back({place.range(), place.indent(*content)});
}

void MarkdownBlock::take_targets(std::vector<Segment>& segments) {
  if (is_unwritable_ || !place_) {
    reject(segments);
  } else if (inlines_) {
    edit_inlines(*inlines_, *place_, segments);
  } else {
    const BlockPlace& place = *place_;
    const std::vector<TextEdit> edits = edit_html(segments);
    new_content_ = apply_edits(markdown_content(node_), edits);
    for (const auto& [range, replacement] : edits) {
      edits_.push_back({{place.to_source_offset(range.begin), place.to_source_offset(range.end)},
                        place.indent(replacement)});
    }
  }
}

bool MarkdownBlock::has_become(cmark_node* translated) const {
  const auto is_seen = [](char byte) { return kBlanks.find(byte) == std::string_view::npos; };
  const std::string_view meant = edits_.empty() ? markdown_content(node_) : new_content_;
  return std::ranges::equal(meant | std::views::filter(is_seen),
                            markdown_content(translated) | std::views::filter(is_seen));
}

void MarkdownBlock::reject(std::vector<Segment>& segments) {
  edits_.clear();
  for (std::size_t at = first_segment_; at < last_segment_; ++at)
    segments[at].is_target_rejected =
        segments[at].target && segments[at].target != segments[at].source;
}

}  // namespace onmt
