#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/input/line_reader.h"
#include "data/base/sides.h"
#include "data/base/text.h"
#include "data/base/text_pair.h"

namespace onmt {

// What is unset is judged from the first rows.
struct TsvFormat {
  std::optional<char> delimiter;
  std::optional<bool> has_header;
  std::optional<bool> has_quotes;
  Tokens columns;  // None, or the source's and the target's: numbers from 1, or names.
};

enum class CorpusFormat : std::uint8_t { paired, tsv, tmx };

struct CorpusInput {
  CorpusFormat format = CorpusFormat::paired;
  std::vector<Path> files;  // Source and target, or the one file.
  TextFormat text;
  TsvFormat tsv;
  BothSides<std::string> languages;  // Needed for TMX; a TSV header may use them.
};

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

// Reads a corpus from start to end, once, in bounded memory. Wrong content is a DataError.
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
  [[nodiscard]] virtual double share_read() const = 0;
  // See LineReader.
  [[nodiscard]] virtual std::uint64_t inner_returns() const { return 0; }
  // For people: what the reader has found out about the file, if anything.
  [[nodiscard]] virtual std::string findings() const { return ""; }

 protected:
  struct Record {
    TextPair pair;  // Valid UTF-8.
    bool was_repaired = false;
    std::uint64_t stripped_tags = 0;
    std::string_view drop_reason;
  };

  // Nothing at the end.
  virtual std::optional<Record> read() = 0;

 private:
  OnInvalid on_invalid_;
  ReadTotals totals_;
  BothSides<std::string> tidied_;
};

std::unique_ptr<PairReader> open_pairs(const CorpusInput& input);

}  // namespace onmt
