#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "onmt/documents/formats/document_format.h"
#include "onmt/documents/formats/xml/xml_tree.h"
#include "tests/support/checks.h"

// Stand-ins for a model, and short ways to take a document through them.
namespace onmt::test::formats {

using FakeTranslator = std::function<Inlines(const Segment&)>;

Inlines copy_source(const Segment& segment);
// Puts ASCII letters into upper case.
Inlines shout_source(const Segment& segment);
// Gives these targets in turn. They are in the notation of `spelled`, and each sign in them takes
// the source's next inline of that kind; a backslash makes the next character text.
FakeTranslator answer_with(std::vector<std::string> targets);
// Shuffles the inlines within each pair, and puts random syntax of all formats, or nothing,
// between.
FakeTranslator hostile_translator(unsigned seed);

// A pair is <text>, a word is {text}, a mark is ^, and a line break is |.
std::string spelled(const Inlines& inlines);
std::string repeated(std::string_view text, std::size_t times);

// The file is called "file", and the target language is German. Checks the segments' contract.
std::unique_ptr<Document> open_as(DocumentFormat format, std::string_view bytes);
std::vector<std::string> spelled_sources(DocumentFormat format, std::string_view bytes);
std::string refusal_of(DocumentFormat format, std::string_view bytes);

std::string translate_with(Document& document, const FakeTranslator& translator);
std::string translate_with(DocumentFormat format, std::string_view bytes,
                           const FakeTranslator& translator);

// The elements of a tree, with their attributes but for those in `ignored`. Each one's children are
// sorted, so that reordering inline elements does not change it.
std::string skeleton_of(const xmlNode* node, std::string_view ignored = "");

// From tests/documents/samples.
std::string read_sample(std::string_view name);

}  // namespace onmt::test::formats
