#include "onmt/documents/formats/markdown/markdown.h"

#include <algorithm>
#include <deque>

#include "onmt/documents/formats/markdown/markdown_block.h"

namespace onmt {
namespace {

// Each costs a parse of the whole file.
constexpr std::size_t kMostMarkdownRepairs = 100;
constexpr std::size_t kMostMissingCells = 50'000;

// The lines of YAML or TOML at the start, with their fences.
std::size_t count_front_matter_lines(const SourceText& source) {
  const auto line = [&](std::size_t number) {
    return trim_blanks(source.text(source.line(number)));
  };
  if (source.line_count() < 3 || (line(1) != "---" && line(1) != "+++") || line(2).empty())
    return 0;
  for (std::size_t number = 2; number <= source.line_count(); ++number) {
    if (line(number) == line(1) || line(number) == "...") return number;
  }
  return 0;
}

// The library fills up each row to the width of the header, so a small file could ask for any
// amount of memory.
void check_table_cells(const SourceText& source) {
  std::size_t width = 0;
  std::size_t missing = 0;
  for (std::size_t number = 1; number <= source.line_count(); ++number) {
    const std::string_view line = trim_blanks(source.text(source.line(number)));
    if (line.empty()) width = 0;
    const auto pipes = static_cast<std::size_t>(std::ranges::count(line, '|'));
    if (line.find_first_not_of("-|:> \t") == std::string_view::npos) width = std::max(width, pipes);
    // A row may leave out the pipes at both its ends.
    missing += width - std::min(width, pipes + 2);
    if (missing > kMostMissingCells)
      refuse_document(source.name(), number,
                      "the rows of the tables lack too many cells; fill them up");
  }
}

class Markdown final : public Document {
 public:
  explicit Markdown(const DocumentSource& source)
      : source_(source),
        front_matter_lines_(count_front_matter_lines(source_)),
        tree_(nullptr, cmark_node_free) {
    check_table_cells(source_);
    tree_ = parse_body({});
    int line = 1;
    walk_markdown(tree_.get(), [&](cmark_node* node, std::size_t depth) {
      line = std::max(line, cmark_node_get_start_line(node));
      if (depth > kMostDocumentDepth)
        refuse_document(source_.name(), static_cast<std::size_t>(line), explain_excess_depth());
    });
    HtmlScope scope;
    std::size_t cursor = 0;
    walk_markdown(tree_.get(), [&](cmark_node* node, std::size_t /*depth*/) {
      if (!holds_inlines(node) && cmark_node_get_type(node) != CMARK_NODE_HTML_BLOCK) return;
      if (markdown_content(node).empty()) return;
      MarkdownBlock block(node, source_, scope, cursor, segments);
      if (block.has_segments()) blocks_.push_back(std::move(block));
    });
  }

  // Each block has been checked alone, but in rare cases its neighbours give it another meaning.
  // Such a block gets its source back.
  std::string render() override {
    for (MarkdownBlock& block : blocks_) block.take_targets(segments);
    for (std::size_t repairs = 0;; ++repairs) {
      std::vector<TextEdit> edits;
      for (const MarkdownBlock& block : blocks_)
        std::ranges::copy(block.edits(), std::back_inserter(edits));
      const auto culprit = edits.empty() ? std::nullopt : find_culprit(parse_body(edits));
      if (!culprit) return source_.edited(std::move(edits));
      const std::size_t end = repairs < kMostMarkdownRepairs ? *culprit + 1 : blocks_.size();
      for (std::size_t at = *culprit; at < end; ++at) blocks_[at].reject(segments);
    }
  }

 private:
  using BlockOutline = std::vector<std::pair<cmark_node*, std::size_t>>;  // With their depths.

  // Front matter becomes blank lines, so that the line numbers stay right.
  [[nodiscard]] MarkdownTree parse_body(std::vector<TextEdit> edits) const {
    if (front_matter_lines_ > 0)
      edits.push_back(
          {{0, source_.line(front_matter_lines_).end}, std::string(front_matter_lines_ - 1, '\n')});
    return parse_markdown(apply_edits(source_.text(), std::move(edits)));
  }

  // Footnotes are left out, since the library sorts them by their use.
  static BlockOutline outline_of(const MarkdownTree& tree) {
    BlockOutline outline;
    bool is_in_footnotes = false;
    walk_markdown(tree.get(), [&](cmark_node* node, std::size_t depth) {
      const cmark_node_type type = cmark_node_get_type(node);
      is_in_footnotes |= type == CMARK_NODE_FOOTNOTE_DEFINITION;
      if (!is_in_footnotes && (type & CMARK_NODE_TYPE_MASK) == CMARK_NODE_TYPE_BLOCK)
        outline.emplace_back(node, depth);
    });
    return outline;
  }

  // The last edited block up to the first difference between the trees, or else the next one.
  [[nodiscard]] std::optional<std::size_t> find_culprit(const MarkdownTree& translated) const {
    const BlockOutline before = outline_of(tree_);
    const BlockOutline after = outline_of(translated);
    std::optional<std::size_t> culprit;
    std::size_t block = 0;
    bool is_same = true;
    for (std::size_t at = 0; is_same && at < before.size(); ++at) {
      const auto [node, depth] = before[at];
      is_same = at < after.size() && depth == after[at].second &&
                markdown_type(node) == markdown_type(after[at].first);
      if (block == blocks_.size() || blocks_[block].node() != node) continue;
      is_same = is_same && blocks_[block].has_become(after[at].first);
      if (!blocks_[block].edits().empty()) culprit = block;
      ++block;
    }
    if (is_same && before.size() == after.size()) return std::nullopt;
    while (!culprit && blocks_.at(block).edits().empty()) ++block;
    return culprit.value_or(block);
  }

  SourceText source_;
  std::size_t front_matter_lines_;
  MarkdownTree tree_;
  std::deque<MarkdownBlock> blocks_;
};

}  // namespace

std::unique_ptr<Document> open_markdown(const DocumentSource& source) {
  return std::make_unique<Markdown>(source);
}

}  // namespace onmt
