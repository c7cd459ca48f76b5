#pragma once

#include <span>
#include <string>
#include <vector>

#include "onmt/documents/base/document.h"

namespace onmt {

struct WordMember {
  std::string name;
  std::string xml;
};

// The zip file of a Word document. The program unpack-package reads and writes it.
class WordPackage {
 public:
  explicit WordPackage(const DocumentSource& source);

  // The body, and then any headers, footers, notes and comments. Throws DataError if the file is
  // damaged, unpacks to more than kMostDocumentBytes, or is no Word document.
  [[nodiscard]] std::vector<WordMember> read_text_members() const;

  // The file with these members replaced. Without any, its own bytes.
  [[nodiscard]] std::string replace(std::span<const WordMember> members) const;

 private:
  void fill(std::span<WordMember> members) const;

  std::string name_;
  std::string frame_;  // The file.
};

}  // namespace onmt
