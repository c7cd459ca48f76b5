#pragma once

#include <stdexcept>

namespace onmt {

// Every message names the place, what was found and what to do.

// A wrong recipe, flag or input, found before any work. Exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A file whose content is wrong or damaged.
class DataError : public UsageError {
 public:
  using UsageError::UsageError;
};

// Work that started and could not finish. Exit status 1.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The system refused a file operation; the message carries its reason.
class IoError : public RunError {
 public:
  using RunError::RunError;
};

// Runs the part of a command that follows its checks, where bad input is a failed run.
template <class Work>
auto as_started_work(const Work& work) {
  try {
    return work();
  } catch (const UsageError& error) {
    throw RunError(error.what());
  }
}

}  // namespace onmt
