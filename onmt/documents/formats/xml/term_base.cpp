#include "onmt/documents/formats/xml/term_base.h"

#include <algorithm>

#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/xml/language_sides.h"

namespace onmt {
namespace {

enum class TbxStatus : std::uint8_t { forbidden, admitted, preferred };

struct TbxTerm {
  std::string text;
  TbxStatus status = TbxStatus::admitted;
};

// TBX 3 may also spell a status as an element of its own.
TbxStatus tbx_status_of(const xmlNode* section) {
  TbxStatus status = TbxStatus::admitted;
  for (const xmlNode* note : find_elements(section, "termNote administrativeStatus usageStatus")) {
    const std::string type = ascii_lower_case(attribute_of(note, "type"));
    if (element_name(note) == "termNote" && !type.ends_with("status") &&
        type != "normativeauthorization")
      continue;
    const std::string value = ascii_lower_case(trim_blanks(text_within(note)));
    for (const char* word :
         {"deprecated", "superseded", "forbidden", "notrecommended", "obsolete"}) {
      if (value.starts_with(word)) return TbxStatus::forbidden;
    }
    if (value.starts_with("preferred")) status = TbxStatus::preferred;
  }
  return status;
}

std::vector<TbxTerm> tbx_terms_of(const xmlNode* language) {
  std::vector<TbxTerm> terms;
  for (const xmlNode* section : find_elements(language, "tig ntig termSec")) {
    for (const xmlNode* term : find_elements(section, "term")) {
      Inlines text;
      append_collapsed(text, trim_blanks(text_within(term)));
      if (!text.empty()) terms.push_back({.text = text[0].text, .status = tbx_status_of(section)});
    }
  }
  return terms;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> read_tbx(std::string_view bytes,
                                                          std::string_view name,
                                                          const std::string& source_language,
                                                          const std::string& target_language) {
  const XmlTree tree = read_xml(bytes, name);
  const xmlNode* root = expect_root(tree, "tbx martif", name);
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const auto& [source, target] :
       pair_language_sides(find_elements(root, "termEntry conceptEntry"), "langSet langSec",
                           {source_language, target_language}, attribute_of(root, "lang"), name)) {
    const std::vector<TbxTerm> targets = tbx_terms_of(target);
    const auto best = std::ranges::max_element(targets, {}, &TbxTerm::status);
    if (best == targets.end() || best->status == TbxStatus::forbidden) continue;
    for (TbxTerm& term : tbx_terms_of(source)) pairs.emplace_back(std::move(term.text), best->text);
  }
  return pairs;
}

}  // namespace onmt
