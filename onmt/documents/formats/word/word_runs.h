#pragma once

#include <string>

#include "onmt/documents/formats/xml/xml_tree.h"

// The runs of WordprocessingML: pieces of a paragraph that have one format.
namespace onmt {

// Empty unless the node is an element of WordprocessingML, since drawings and formulas also have
// elements called p, r and t.
std::string_view word_name(const xmlNode* node);

// Gives each child of a run a run of its own, with the same format. Returns them in order.
std::vector<xmlNode*> split_run(xmlNode* run);

// About the most memory that splitting and rebuilding a paragraph's runs can take for their
// formats. A file could otherwise have one huge format copied a million times.
std::size_t most_copied_format_bytes(const xmlNode* paragraph);

// The only child of a split run, apart from its format. Null if there is none, or for another node.
xmlNode* run_content(const xmlNode* run);

// Equal for runs that look the same, although Word splits them where the spelling was checked or
// the text was typed on another day.
std::string run_format(const xmlNode* run);

// A new run with the format of `model`, which is not yet in the tree. `language` may be empty.
xmlNode* make_run(xmlNode* model, const std::string& text, const std::string& language);

}  // namespace onmt
