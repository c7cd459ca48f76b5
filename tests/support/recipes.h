#pragma once

#include <string>
#include <string_view>

#include "onmt/options/recipe.h"

// Makes recipes and corpora for tests.

namespace onmt::test {

// The recipe that the command would get from these arguments, which are split at spaces.
Recipe parse_flags(Command command, std::string_view flags);

// The same, after writing the text to recipe.yaml and naming that file.
Recipe parse_yaml(Command command, std::string_view yaml, std::string_view flags = "");

// Writes {name}.src and {name}.tgt. Line n is "{name} s{n}" and "t{n}", then n % 7 more words.
void write_numbered_corpus(const std::string& name, int pairs);

}  // namespace onmt::test
