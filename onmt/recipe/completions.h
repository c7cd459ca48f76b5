#pragma once

#include <string>

// Scripts that complete the commands' options and their values, made from the option table.
namespace onmt {

std::string bash_completions();
std::string zsh_completions();

}  // namespace onmt
