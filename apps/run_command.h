#pragma once

#include <csignal>
#include <exception>
#include <iostream>
#include <new>
#include <string_view>

#include "data/errors.h"
#include "onmt/log/log.h"
#include "onmt/recipe/command_line.h"
#include "onmt/recipe/common_options.h"

namespace onmt {

// The one place where exceptions become exit codes. `run` takes the Recipe and returns the code.
template <class Run>
int run_command(Command command, int argc, char** argv, const Run& run) noexcept {
  // A file-size limit should fail the write, with its reason, and not kill the process.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    auto recipe = parse_command_line(command, Words(argv + 1, argv + argc), std::cout);
    if (!recipe) return 0;
    open_log_file(recipe->settings);
    return run(*recipe);
  } catch (const UsageError& error) {
    log::error(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    log::error("out of memory");
  } catch (const std::exception& error) {
    // LibTorch appends a stack trace to its messages.
    const std::string_view message = error.what();
    log::error(message.substr(0, message.find("\nException raised from")));
  }
  return 1;
}

}  // namespace onmt
