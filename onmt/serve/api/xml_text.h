#pragma once

#include <string_view>

#include "data/base/text.h"
#include "onmt/documents/base/segment.h"

namespace onmt {

// Cuts XML, or a fragment of it, into inlines whose texts together are the same bytes. An element
// that stands among text stays spelled out in that text. The tags of any other are line breaks, so
// that its content is translated apart. Comments and instructions are line breaks too, and CDATA
// and the elements that are `ignored` are words. Throws HttpError if the tags are not well nested.
Inlines xml_inlines(std::string_view xml, const Tokens& ignored);

}  // namespace onmt
