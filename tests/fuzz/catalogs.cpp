// PO, MO and XLIFF files as corpora.

#include <array>

#include "tests/fuzz/fuzz.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  const std::array formats{&po_format(), &mo_format(), &xliff_format()};
  read_pairs({.format = formats.at((choice >> 5U) % formats.size()),
              .files = {as_file(bytes)},
              .text = text_format(choice),
              .languages = {"", (choice & 8U) == 0 ? "" : "en"},
              .keeps_markup = (choice & 16U) != 0});
}
