#pragma once

#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

// The exceptions that commands report to the user, and the exit status of each.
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

// Runs the part of a command that follows its checks. Bad input that is found there counts as a
// failed run, so a UsageError becomes a RunError.
template <class Work>
auto as_started_work(const Work& work) {
  try {
    return work();
  } catch (const UsageError& error) {
    throw RunError(error.what());
  }
}

// How a command ends when its work has thrown.
struct Failure {
  int status = 1;
  std::string message;
};

// The exit status and message for the exception that is being handled. Call it only inside a catch
// block for a std::exception.
inline Failure current_failure() {
  try {
    throw;
  } catch (const UsageError& error) {
    return {.status = 2, .message = error.what()};
  } catch (const std::bad_alloc&) {
    return {.message = "out of memory"};
  } catch (const std::exception& error) {
    // LibTorch appends a stack trace to its messages.
    const std::string_view message = error.what();
    return {.message = std::string(message.substr(0, message.find("\nException raised from")))};
  }
}

}  // namespace onmt
