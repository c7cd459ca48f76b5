#include "onmt/documents/formats/xml/translation_units.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/xml/language_sides.h"

namespace onmt {
namespace {

// A word or a pair, with the keys by which its counterpart is sought, the best first.
struct TmxCode {
  bool is_pair = false;
  std::array<std::string, 4> keys;
};

struct TmxSide {
  Inlines inlines;  // Their ids are indexes into `codes`.
  std::vector<TmxCode> codes;

  // Returns its index among the inlines.
  std::size_t add_word(const xmlNode* element, const std::string& native) {
    inlines.push_back({.kind = Inline::Kind::word, .text = native, .id = codes.size()});
    codes.push_back(
        {.keys = {attribute_of(element, "x"), native, attribute_of(element, "i"), "in order"}});
    return inlines.size() - 1;
  }

  void close_pair(std::size_t open, const std::string& native) {
    inlines[open].kind = Inline::Kind::open;
    codes[inlines[open].id].is_pair = true;
    inlines.push_back({.kind = Inline::Kind::close, .text = native, .id = inlines[open].id});
  }

  // NOLINTNEXTLINE(misc-no-recursion): the tree's depth is limited.
  void read(const xmlNode* parent) {
    std::vector<std::pair<std::string, std::size_t>> opens;  // The attribute i, and the inline.
    for (const xmlNode* node : children_of(parent)) {
      if (is_text_node(node)) append_text(inlines, from_xml(node->content));
      const std::string_view name = element_name(node);
      if (name.empty()) continue;
      const std::string number = attribute_of(node, "i");
      if (name == "hi") {
        const std::size_t open = add_word(node, "");
        read(node);
        close_pair(open, "");
      } else if (name == "ept" && !opens.empty() && opens.back().first == number) {
        close_pair(opens.back().second, text_within(node));
        opens.pop_back();
      } else {
        const std::size_t word = add_word(node, text_within(node));
        if (name == "bpt") opens.emplace_back(number, word);
      }
    }
  }
};

void give_source_ids(const TmxSide& source, TmxSide& target) {
  const std::size_t count = source.codes.size();
  std::vector<std::size_t> ids(target.codes.size());
  for (std::size_t code = 0; code < ids.size(); ++code) ids[code] = count + code;
  std::vector<bool> is_taken(count);
  for (std::size_t key = 0; key < TmxCode().keys.size(); ++key) {
    std::map<std::pair<bool, std::string>, std::deque<std::size_t>> free_codes;
    for (std::size_t code = 0; code < count; ++code) {
      const TmxCode& free = source.codes[code];
      if (!is_taken[code] && !free.keys[key].empty())
        free_codes[{free.is_pair, free.keys[key]}].push_back(code);
    }
    for (std::size_t code = 0; code < ids.size(); ++code) {
      const auto found =
          free_codes.find({target.codes[code].is_pair, target.codes[code].keys[key]});
      if (ids[code] < count || found == free_codes.end() || found->second.empty()) continue;
      ids[code] = found->second.front();
      is_taken[ids[code]] = true;
      found->second.pop_front();
    }
  }
  for (Inline& piece : target.inlines) {
    if (piece.kind != Inline::Kind::text) piece.id = ids[piece.id];
  }
}

TmxSide read_tmx_side(const xmlNode* variant) {
  TmxSide side;
  if (const xmlNode* segment = find_child(variant, "seg")) side.read(segment);
  return side;
}

}  // namespace

std::vector<std::pair<Inlines, Inlines>> read_tmx_units(std::string_view bytes,
                                                        std::string_view name,
                                                        const std::string& source_language,
                                                        const std::string& target_language) {
  const XmlTree tree = read_xml(bytes, name);
  const xmlNode* root = expect_root(tree, "tmx", name);
  const std::string stated = attribute_of(find_child(root, "header"), "srclang");
  std::vector<std::pair<Inlines, Inlines>> units;
  for (const auto& [source_variant, target_variant] :
       pair_language_sides(find_elements(root, "tu"), "tuv", {source_language, target_language},
                           stated == "*all*" ? "" : stated, name)) {
    TmxSide source = read_tmx_side(source_variant);
    TmxSide target = read_tmx_side(target_variant);
    if (source.inlines.empty() || target.inlines.empty()) continue;
    give_source_ids(source, target);
    units.emplace_back(std::move(source.inlines), std::move(target.inlines));
  }
  return units;
}

}  // namespace onmt
