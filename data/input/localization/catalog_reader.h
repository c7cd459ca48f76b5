#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "data/input/corpus_format.h"
#include "data/input/localization/direction.h"

// What the readers of gettext's PO and MO files share: the way from entries to pairs. gettext's own
// library is not used for corpora, because it holds a whole catalogue in memory, refuses the
// repeated messages of joined files, and reads no MO file.
namespace onmt {

inline constexpr std::size_t kMostPluralForms = 100;

struct CatalogMessage {
  std::uint64_t line = 0;
  bool has_context = false;
  Tokens originals;     // The message, and perhaps its plural. Neither list is empty.
  Tokens translations;  // One, or one for each plural form.
  std::string_view drop_reason;
  bool was_repaired = false;
};

// The encoding that the header in this text names: empty if there is none that is known.
std::string catalog_charset(std::string_view text);

class CatalogReader : public PairReader {
 public:
  [[nodiscard]] std::string findings() const final;

 protected:
  explicit CatalogReader(const CorpusInput& input)
      : PairReader(input.text.on_invalid), languages_(input.languages) {}

  // Returns nothing at the end.
  virtual std::optional<CatalogMessage> read_message() = 0;

  std::optional<Record> read() final;

 private:
  void take_header(std::string_view header);
  void list_pairs();

  BothSides<std::string> languages_;
  std::set<std::string> languages_seen_;
  Direction direction_ = Direction::as_written;
  bool has_zero_form_ = false;  // The first plural form is for none, as in Arabic.
  CatalogMessage message_;
  std::deque<Record> records_;  // They point into the message.
};

}  // namespace onmt
