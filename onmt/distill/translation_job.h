#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/base/file.h"
#include "data/options/yaml.h"

// Has the toolkit's other commands do parts of a command's work. A model that runs in a process of
// its own leaves nothing in this one's memory, and any model that onmt-translate takes will do.
namespace onmt {

// Runs the program of that name beside this one. Its messages go to `log`, or else to this
// program's standard error. It throws a UsageError or a RunError if that fails, by its exit code.
// It ends the program and throws Interrupted once a stop signal has come, or `is_overdue` says so.
void run_program(const std::string& name, Tokens arguments,
                 const std::optional<Path>& log = std::nullopt,
                 const std::function<bool()>& is_overdue = {});

struct TranslationJob {
  std::vector<Path> models;  // Checkpoints.
  yaml::Mapping options;     // Of onmt-translate. Unless they say otherwise, precision is auto.
  Path source;

  // Eight hexadecimal digits, which change with all that decides the translations.
  [[nodiscard]] std::string digest() const;
  // Translates anew, as run_program runs a program.
  void run(const Path& output, const Path& log) const;
  // Goes on from where an earlier call was stopped. The output appears only when it is whole, and
  // nothing is done if it is there. Up to 1% of the lines may get no result; they stay empty, with
  // a warning.
  void run_to_end(const Path& output, const std::function<bool()>& is_overdue = {}) const;
};

}  // namespace onmt
