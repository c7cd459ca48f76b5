#include "data/input/alignment_reader.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "data/base/word_links.h"
#include "data/input/unpacker_process.h"

namespace onmt {

AlignmentReader::AlignmentReader(const Path& path) : lines_(open_source(path), {}) {}

void AlignmentReader::refuse(std::string_view fault) const {
  throw DataError(fmt::format("{}:{}: {}", lines_.name(), lines_.lines_read(), fault));
}

void AlignmentReader::read_for(TextPair& pair) {
  if (!lines_.next(pair.alignment)) {
    throw DataError(
        fmt::format("{} has {} lines, and the corpus has more; each pair needs a line of links, "
                    "which may be blank",
                    lines_.name(), lines_.lines_read()));
  }
  const std::size_t sources = count_tokens(tidy_text(pair.source, tidied_));
  const std::size_t targets = count_tokens(tidy_text(pair.target, tidied_));
  if (sources == 0 || targets == 0) return;
  for_each_token(pair.alignment, [&](std::string_view word) {
    const std::optional<WordLink> link = parse_word_link(word);
    if (!link) {
      refuse(
          fmt::format("'{:.40}' is no link; write 2-3 for source word 2 and target word 3", word));
    } else if (link->source >= sources || link->target >= targets) {
      refuse(fmt::format(
          "the link {:.40} is outside the pair, which has {} and {} words. They count from "
          "0, and must be the corpus's own words, between its spaces",
          word, sources, targets));
    }
  });
}

void AlignmentReader::require_end() {
  for (std::string_view line; lines_.next(line);) {
    if (!line.empty()) refuse("the corpus has ended, and the alignments go on");
  }
}

}  // namespace onmt
