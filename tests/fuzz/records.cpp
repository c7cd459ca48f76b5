#include "tests/fuzz/fuzz.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  CorpusInput input{
      .format = &jsonl_format(), .files = {as_file(bytes)}, .text = text_format(choice)};
  if ((choice & 4U) == 0) input.languages = {"en", "de"};
  if ((choice & 8U) != 0) input.options = Tokens{"en", "translation.de"};
  read_pairs(input);
}
