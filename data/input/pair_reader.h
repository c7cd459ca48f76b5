#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "data/base/sides.h"
#include "data/base/text.h"
#include "data/base/text_pair.h"
#include "data/input/line_reader.h"

// The interface that the reader of every corpus format implements. See corpus_format.h.
namespace onmt {

struct EmptySide {
  std::uint64_t line = 0;
  Side side = Side::source;
};

struct ReadTotals {
  std::uint64_t pairs = 0;  // Dropped ones included.
  DropCounts dropped;
  std::uint64_t repaired = 0;       // Pairs in which U+FFFD has replaced invalid bytes.
  std::uint64_t stripped_tags = 0;  // Inline tags of TMX.
  std::optional<EmptySide> first_empty;
};

// Reads a corpus from start to end, once, in bounded memory. A format implements read(), and this
// class tidies the pairs and counts those that are dropped. One thread uses it. Wrong content is a
// DataError.
class PairReader {
 public:
  explicit PairReader(OnInvalid on_invalid) : on_invalid_(on_invalid) {}
  PairReader(const PairReader&) = delete;
  PairReader& operator=(const PairReader&) = delete;
  virtual ~PairReader() = default;

  // The next pair that is not dropped: valid, tidy (see tidy_text) and with text on both sides. It
  // lasts until the next call. Returns false at the end.
  bool next(TextPair& pair);

  [[nodiscard]] const ReadTotals& totals() const { return totals_; }
  // From 0 to 1, for the progress bar; 0 if the size is not known.
  [[nodiscard]] virtual double share_read() const = 0;
  // See LineReader::inner_returns.
  [[nodiscard]] virtual std::uint64_t inner_returns() const { return 0; }
  // What the reader has detected about the file, for the log. It may be empty.
  [[nodiscard]] virtual std::string findings() const { return ""; }

 protected:
  struct Record {
    TextPair pair;  // Valid UTF-8.
    bool was_repaired = false;
    std::uint64_t stripped_tags = 0;
    std::string_view drop_reason;
    bool is_verbatim = false;  // It is not to be tidied; see data/base/conversation.h.
  };

  // The next entry of the file, whose text must last until the next call. Returns nothing at the
  // end.
  virtual std::optional<Record> read() = 0;

 private:
  OnInvalid on_invalid_;
  ReadTotals totals_;
  BothSides<std::string> tidied_;
};

}  // namespace onmt
