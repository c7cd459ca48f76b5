#include "onmt/documents/formats/word/word_passage.h"

#include <algorithm>
#include <map>

#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/word/word_runs.h"

namespace onmt {
namespace {

using WordNodes = std::span<xmlNode* const>;

// The elements within it, but not its own properties, with the runs split.
std::vector<xmlNode*> word_content_of(const xmlNode* parent) {
  std::vector<xmlNode*> nodes;
  for (xmlNode* node : children_of(parent)) {
    if (word_name(node) == "r") {
      std::ranges::copy(split_run(node), std::back_inserter(nodes));
    } else if (!element_name(node).empty() && !word_name(node).ends_with("Pr")) {
      nodes.push_back(node);
    }
  }
  return nodes;
}

// "begin", "separate", "end", or empty.
std::string field_sign_of(const xmlNode* node) {
  const xmlNode* content = run_content(node);
  return word_name(content) == "fldChar" ? attribute_of(content, "fldCharType") : "";
}

// For each node, the index of the end of the field that it begins, or else its own.
std::vector<std::size_t> find_field_ends(WordNodes nodes) {
  std::vector<std::size_t> ends;
  std::vector<std::size_t> begins;
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    ends.push_back(at);
    const std::string sign = field_sign_of(nodes[at]);
    if (sign == "begin") begins.push_back(at);
    // Deeper fields stay unmatched, which limits the recursion over them.
    if (sign == "end" && !begins.empty()) {
      if (begins.size() <= 16) ends[begins.back()] = at;
      begins.pop_back();
    }
  }
  return ends;
}

bool is_field_part(const xmlNode* node) {
  return is_among("fldChar instrText", word_name(run_content(node)));
}

bool is_word_text(const xmlNode* node) {
  return word_name(run_content(node)) == "t";
}

// They describe the source's text, and Word makes them anew.
bool is_stale_in_word(const xmlNode* node) {
  return word_name(node) == "proofErr" || word_name(run_content(node)) == "lastRenderedPageBreak" ||
         (word_name(node) == "r" && run_content(node) == nullptr);
}

std::string word_text_of(WordNodes nodes, const char* element) {
  std::string text;
  for (const xmlNode* node : nodes) {
    for (const xmlNode* found : find_elements(node, element)) text += text_within(found);
  }
  return text;
}

xmlNode* commonest_word_run(WordNodes nodes, const std::vector<std::size_t>& field_ends) {
  std::map<std::string, std::size_t> bytes;
  xmlNode* best = nullptr;
  std::size_t most = 0;
  for (std::size_t at = 0; at < nodes.size(); at = field_ends[at] + 1) {
    if (!is_word_text(nodes[at])) continue;
    const std::size_t count = bytes[run_format(nodes[at])] +=
        text_within(run_content(nodes[at])).size();
    if (best != nullptr && count <= most) continue;
    best = nodes[at];
    most = count;
  }
  return best;
}

Inline::Kind kind_in_word(const xmlNode* node) {
  const xmlNode* content = run_content(node);
  const std::string_view name = element_name(content == nullptr ? node : content);
  if (is_among("br cr ptab tab", name)) return Inline::Kind::line_break;
  const bool is_word = is_among(
      "AlternateContent drawing fldSimple noBreakHyphen oMath oMathPara object pgNum pict ruby sdt "
      "sym",
      name);
  return is_word ? Inline::Kind::word : Inline::Kind::mark;
}

}  // namespace

std::vector<WordPassage> WordPassage::of_paragraph(xmlNode* paragraph) {
  const std::vector<xmlNode*> nodes = word_content_of(paragraph);
  const std::vector<std::size_t> ends = find_field_ends(nodes);
  std::vector<WordPassage> passages;
  std::size_t first = 0;
  for (std::size_t at = 0; at <= nodes.size(); at = (at < nodes.size() ? ends[at] : at) + 1) {
    if (at < nodes.size() && (ends[at] > at || !is_field_part(nodes[at]))) continue;
    if (at > first) passages.push_back(WordPassage(Nodes(nodes).subspan(first, at - first)));
    first = at + 1;
  }
  std::erase_if(passages,
                [](const WordPassage& passage) { return !has_visible_text(passage.inlines_); });
  return passages;
}

WordPassage::WordPassage(Nodes nodes) : first_(nodes.front()) {
  model_ = read(nodes);
}

void WordPassage::add(Inline::Kind kind, Code code, std::string seen) {
  inlines_.push_back({.kind = kind, .text = std::move(seen), .id = codes_.size()});
  codes_.push_back(std::move(code));
}

// NOLINTBEGIN(misc-no-recursion): the depths of the tree and of fields are limited.
xmlNode* WordPassage::read(Nodes nodes) {
  const std::vector<std::size_t> ends = find_field_ends(nodes);
  xmlNode* model = commonest_word_run(nodes, ends);
  const std::string plain = model == nullptr ? "" : run_format(model);
  std::string format = plain;
  const auto change_format = [&](const std::string& next, xmlNode* run) {
    if (next == format) return;
    if (format != plain) inlines_.push_back({.kind = Inline::Kind::close, .id = codes_.size() - 1});
    if (next != plain) add(Inline::Kind::open, {.model = run});
    format = next;
  };
  for (std::size_t at = 0; at < nodes.size(); at = ends[at] + 1) {
    xmlNode* node = nodes[at];
    if (is_stale_in_word(node)) {
      replaced_.push_back(node);
    } else if (is_word_text(node)) {
      replaced_.push_back(node);
      const std::string text = text_within(run_content(node));
      if (!text.empty()) change_format(run_format(node), node);
      append_text(inlines_, text);
    } else {
      change_format(plain, nullptr);
      ends[at] > at ? read_field(nodes.subspan(at, ends[at] + 1 - at)) : read_other(node);
    }
  }
  change_format(plain, nullptr);
  return model;
}

void WordPassage::read_pair(Code code, Nodes content) {
  const std::size_t id = codes_.size();
  add(Inline::Kind::open, std::move(code));
  xmlNode* model = read(content);
  codes_[id].model = model;
  inlines_.push_back({.kind = Inline::Kind::close, .id = id});
}

// Word computes what a field shows, but for the text of a link.
void WordPassage::read_field(Nodes field) {
  const auto separator = std::find_if(field.begin() + 1, field.end(), [](const xmlNode* node) {
    return !field_sign_of(node).empty();
  });
  const Nodes start(field.begin(), separator + 1);
  if (field_sign_of(*separator) == "separate" &&
      trim_blanks(word_text_of(start, "instrText")).starts_with("HYPERLINK")) {
    read_pair({.start = {start.begin(), start.end()}, .end = {field.back()}},
              Nodes(separator + 1, field.end() - 1));
  } else {
    add(Inline::Kind::word, {.start = {field.begin(), field.end()}}, word_text_of(field, "t"));
  }
}

void WordPassage::read_other(xmlNode* node) {
  xmlNode* inner = nullptr;
  if (is_among("bdo customXml dir hyperlink ins moveTo smartTag", word_name(node))) inner = node;
  if (word_name(node) == "fldSimple" &&
      trim_blanks(attribute_of(node, "instr")).starts_with("HYPERLINK"))
    inner = node;
  // Word would fill a bound control from its data again.
  if (word_name(node) == "sdt" && find_child(find_child(node, "sdtPr"), "dataBinding") == nullptr)
    inner = find_child(node, "sdtContent");
  if (inner != nullptr) {
    read_pair({.start = {node}, .inner = inner}, word_content_of(inner));
  } else {
    add(kind_in_word(node), {.start = {node}},
        word_name(node) == "fldSimple" ? word_text_of({&node, 1}, "t") : "");
  }
}
// NOLINTEND(misc-no-recursion)

void WordPassage::write(Inlines target, const std::string& language) {
  // A bookmark or a comment must not end before it starts.
  restore_order(target, ids_of(inlines_, Inline::Kind::mark));
  // Each level's nodes are put before a marker.
  struct Level {
    xmlNode* marker;
    xmlNode* model;
  };
  const auto make_marker = [&] { return xmlNewDocComment(first_->doc, to_xml("")); };
  xmlNode* any_run = *std::ranges::find_if(replaced_, is_word_text);
  std::vector<Level> levels{
      {xmlAddPrevSibling(first_, make_marker()), model_ == nullptr ? any_run : model_}};
  const auto put = [&](xmlNode* node) {
    xmlUnlinkNode(node);
    xmlAddPrevSibling(levels.back().marker, node);
    xmlDOMWrapReconcileNamespaces(nullptr, node, 0);
  };
  for (const Inline& piece : target) {
    if (piece.kind == Inline::Kind::text) {
      put(make_run(levels.back().model, piece.text, language));
      continue;
    }
    const Code& code = codes_.at(piece.id);
    if (piece.kind == Inline::Kind::close) {
      if (code.inner != nullptr) remove_node(levels.back().marker);
      levels.pop_back();
    }
    std::ranges::for_each(piece.kind == Inline::Kind::close ? code.end : code.start, put);
    if (piece.kind != Inline::Kind::open) continue;
    levels.push_back(
        {code.inner == nullptr ? levels.back().marker : xmlAddChild(code.inner, make_marker()),
         code.model == nullptr ? levels.back().model : code.model});
  }
  remove_node(levels.back().marker);
  std::ranges::for_each(replaced_, remove_node);
}

}  // namespace onmt
