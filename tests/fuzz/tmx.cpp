#include "tests/fuzz/fuzz.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  read_pairs({.format = &tmx_format(),
              .files = {as_file(bytes)},
              .text = text_format(choice),
              .languages = {"en", (choice & 4U) == 0 ? "de" : "en-GB"}});
}
