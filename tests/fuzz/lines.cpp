// Decompression, encodings, line ends and paired files.

#include "tests/fuzz/fuzz.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  const std::string_view target = (choice & 4U) == 0 ? bytes : bytes.substr(bytes.size() / 2);
  read_pairs({.files = {as_file(bytes), as_file(target, "target")}, .text = text_format(choice)});
}
