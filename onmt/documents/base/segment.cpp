#include "onmt/documents/base/segment.h"

namespace onmt {

void append_text(Inlines& inlines, std::string_view text) {
  if (text.empty()) return;
  if (inlines.empty() || inlines.back().kind != Inline::Kind::text) inlines.emplace_back();
  inlines.back().text += text;
}

}  // namespace onmt
