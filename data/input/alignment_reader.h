#pragma once

#include <string>
#include <string_view>

#include "data/base/text_pair.h"
#include "data/input/line_reader.h"

namespace onmt {

// Reads a file of word alignments, a line for each pair of a corpus. One thread uses it.
class AlignmentReader {
 public:
  explicit AlignmentReader(const Path& path);

  // Gives the pair its alignment, which lasts until the next call. Throws DataError if the file has
  // ended, or if the line has anything but links between the pair's words. A pair with an empty
  // side, which will be dropped, is not checked.
  void read_for(TextPair& pair);

  // Call it after the last pair. Throws DataError if anything but blank lines is left.
  void require_end();

 private:
  [[noreturn]] void refuse(std::string_view fault) const;

  LineReader lines_;
  std::string tidied_;
};

}  // namespace onmt
