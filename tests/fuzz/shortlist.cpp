// The shortlist of a checkpoint. Each byte of the input stands for a small int32 number, since
// others would hardly ever pass as lengths and ids.

#include "data/shortlist.h"

#include <algorithm>

#include "data/base/binary.h"
#include "data/vocabulary_file.h"
#include "tests/fuzz/fuzz.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  std::string numbers;
  for (const char byte : bytes) append_number(numbers, static_cast<std::uint32_t>(byte - '0'));
  const Vocabulary vocabulary = build_vocabulary({}, {"a", "b"}, {}).vocabulary;
  const std::string_view stored = choice % 2 == 0 ? numbers : bytes;
  const auto shortlist = Shortlist::from_bytes(stored, {vocabulary, vocabulary});
  if (!shortlist) return;
  require(Shortlist::from_bytes(shortlist->bytes(), {vocabulary, vocabulary}).has_value());
  const auto is_known = [&](TokenId id) { return id >= 0 && id < vocabulary.size(); };
  require(std::ranges::all_of(shortlist->common(), is_known));
  for (TokenId id = 0; id < vocabulary.size(); ++id)
    require(std::ranges::all_of(shortlist->own_tokens({&id, 1}), is_known));
}
