#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "data/base/errors.h"
#include "data/base/file.h"
#include "data/base/text.h"
#include "data/input/corpus_format.h"

// A target runs in a scratch folder. It may end in a UsageError, which is a clear refusal. Any
// other exception, a failed `require` and a sanitizer's finding are faults.
namespace onmt::fuzz {

// Each target defines this. `choice` is the input's last byte, for picking among options.
void run(std::string_view bytes, unsigned choice);

inline void require(bool holds) {
  if (!holds) std::abort();
}

inline Path as_file(std::string_view bytes, const Path& path = "input") {
  File::create(path).write(bytes);
  return path;
}

inline void require_tidy(std::string_view text) {
  std::string flat(text);
  flatten_line(flat);
  require(is_valid_utf8(text) && flat == text && trim_spaces(text) == text);
}

// Takes the two lowest bits.
inline TextFormat text_format(unsigned choice) {
  if (choice % 4 == 3) return {.encoding = "Shift_JIS", .on_invalid = OnInvalid::replace};
  return {.on_invalid = static_cast<OnInvalid>(choice % 4)};
}

// Every entry is either a tidy pair or counted as dropped.
inline void read_pairs(const CorpusInput& input) {
  const auto reader = open_pairs(input);
  std::uint64_t entries = 0;
  for (TextPair pair; reader->next(pair); ++entries) {
    require(!pair.source.empty() && !pair.target.empty());
    require_tidy(pair.source);
    require_tidy(pair.target);
  }
  for (const auto& [reason, pairs] : reader->totals().dropped) entries += pairs;
  require(entries == reader->totals().pairs && reader->findings().size() < 1000);
}

}  // namespace onmt::fuzz

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): libFuzzer's entry.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  if (size == 0) return 0;
  try {
    onmt::fuzz::run({bytes, size - 1}, static_cast<unsigned char>(bytes[size - 1]));
  } catch (const onmt::UsageError& refusal) {
    onmt::fuzz::require(*refusal.what() != '\0');
  }
  return 0;
}
