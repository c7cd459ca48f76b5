#include "data/input/tsv_columns.h"
#include "tests/fuzz/fuzz.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  CorpusInput input{
      .format = &tsv_format(), .files = {as_file(bytes)}, .text = text_format(choice)};
  if ((choice & 4U) != 0) input.languages = {"en", "de"};
  auto& options = input.options.emplace<TsvOptions>();
  if ((choice & 8U) != 0) options.columns = {"3", (choice & 16U) != 0 ? "de" : "1"};
  if ((choice & 32U) != 0) options.has_quotes = (choice & 16U) != 0;
  if ((choice & 64U) != 0) options.has_header = (choice & 16U) != 0;
  if ((choice & 128U) != 0) options.delimiter = ',';
  read_pairs(input);
}
