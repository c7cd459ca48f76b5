#include "onmt/documents/formats/word/word_package.h"

#include <fmt/format.h>

#include <array>
#include <set>

#include "data/base/errors.h"
#include "data/input/unpacker_process.h"
#include "onmt/documents/formats/word/package_frames.h"
#include "onmt/documents/formats/xml/xml_tree.h"

namespace onmt {
namespace {

// The ends of the content types of members that have text, in the order of their segments. The
// first is that of the body, in documents and templates, with and without macros.
constexpr std::array<std::string_view, 6> kWordPartTypes{
    ".main+xml", ".header+xml", ".footer+xml", ".footnotes+xml", ".endnotes+xml", ".comments+xml"};

}  // namespace

WordPackage::WordPackage(const DocumentSource& source) : name_(source.name) {
  append_frame(frame_, source.bytes);
}

void WordPackage::fill(std::span<WordMember> members) const {
  std::string request = frame_;
  for (const WordMember& member : members) append_frame(request, member.name);
  const std::string answer = run_unpacker("unpack-package", {"read"}, request, name_);
  std::string_view frames = answer;
  for (WordMember& member : members) member.xml = take_frame(frames);
}

std::vector<WordMember> WordPackage::read_text_members() const {
  WordMember types{.name = "[Content_Types].xml"};
  fill({&types, 1});
  const XmlTree tree = read_xml(types.xml, name_ + "/" + types.name);
  const std::vector<xmlNode*> entries =
      find_elements(xmlDocGetRootElement(tree.get()), "Override Default");
  std::vector<WordMember> members;
  std::set<std::string> seen;
  for (const std::string_view wanted : kWordPartTypes) {
    for (const xmlNode* entry : entries) {
      const std::string type = attribute_of(entry, "ContentType");
      if (type.find("word") == std::string::npos || !type.ends_with(wanted)) continue;
      // Some programs make the body's type the default of all XML members.
      std::string name =
          element_name(entry) == "Default" ? "word/document.xml" : attribute_of(entry, "PartName");
      name.erase(0, name.find_first_not_of('/'));
      if (seen.insert(ascii_lower_case(name)).second) members.push_back({.name = std::move(name)});
    }
    if (members.empty())
      throw DataError(fmt::format("{} is a package, but not a Word document", name_));
  }
  fill(members);
  return members;
}

std::string WordPackage::replace(std::span<const WordMember> members) const {
  if (members.empty()) {
    std::string_view frames = frame_;
    return std::string(take_frame(frames));
  }
  std::string request = frame_;
  for (const WordMember& member : members) {
    append_frame(request, member.name);
    append_frame(request, member.xml);
  }
  return run_unpacker("unpack-package", {"replace"}, request, name_);
}

}  // namespace onmt
