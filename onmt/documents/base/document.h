#pragma once

#include <memory>
#include <string>
#include <vector>

#include "onmt/documents/base/segment.h"

// A file that has been taken apart into its text and all the rest.
namespace onmt {

constexpr std::size_t kMostDocumentBytes = 64 << 20;  // Also of what an archive unpacks to.
constexpr std::size_t kMostDocumentDepth = 256;       // Of elements, lists or objects in others.

// What a format's reader is given.
struct DocumentSource {
  std::string bytes;  // The whole file, at most kMostDocumentBytes.
  std::string name;   // For messages.
  // A tag such as "de" or "pt-BR", for formats that record it. Empty if it is not known.
  std::string target_language;
  bool retranslates = false;  // Translations that a bilingual file already has are replaced.
  std::string encoding;       // Of a file that is not Unicode and declares none. Usually empty.
};

// A reader throws DataError, with the file's name, the line and the cause, for a malformed file.
class Document {
 public:
  Document() = default;
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;
  virtual ~Document() = default;

  // The whole translated file. It is valid whatever the targets' text is, and that text is never
  // markup. A segment with no target, or with one that equals its source, stays as it was in a
  // file of one language. Call it once.
  virtual std::string render() = 0;

  std::vector<Segment> segments;      // In the order of the file. The translator sets each target.
  std::size_t kept_translations = 0;  // Units of a bilingual file that already had one.
};

}  // namespace onmt
