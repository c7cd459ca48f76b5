#pragma once

#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/recipe/command_line.h"

// What every main does: it reads the recipe, runs the command and turns an exception into an exit
// code.

namespace onmt {

// `run` takes the Recipe and returns the exit code, or throws.
template <class Run>
int exit_code_of(Command command, int argc, char** argv, const Run& run) noexcept {
  // A file-size limit should fail the write, with its reason, and not kill the process.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    auto recipe = parse_command_line(command, Words(argv + 1, argv + argc), std::cout);
    if (!recipe) return 0;
    open_log_file(recipe->settings);
    return run(*recipe);
  } catch (const std::exception&) {
    const Failure failure = current_failure();
    log::error(failure.message);
    return failure.status;
  }
}

// Ends the process without the libraries' destructors. Those of a CUDA LibTorch bring tens of
// megabytes of its code into memory, which would pass memory_limit at the last moment.
template <class Run>
[[noreturn]] void run_command(Command command, int argc, char** argv, const Run& run) noexcept {
  const int code = exit_code_of(command, argc, argv, run);
  std::cout.flush();
  std::_Exit(code);
}

}  // namespace onmt
