#pragma once

#include "onmt/documents/base/document.h"

// Subtitles in SubRip's format and in WebVTT. A sentence that runs over several cues is one
// segment, and its translation is shared among them in proportion to their lengths.
namespace onmt {

std::unique_ptr<Document> open_srt(const DocumentSource& source);
std::unique_ptr<Document> open_vtt(const DocumentSource& source);

}  // namespace onmt
