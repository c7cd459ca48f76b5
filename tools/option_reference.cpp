// Prints docs/options.md.

#include <iostream>

#include "onmt/recipe/option_table.h"

int main() {
  std::cout << onmt::option_reference_page();
  return std::cout.flush() ? 0 : 1;
}
