#pragma once

#include <string>

namespace onmt {

// How a command ends when its work has thrown.
struct Failure {
  int status = 1;
  std::string message;
};

// Call it while handling a std::exception.
Failure current_failure();

}  // namespace onmt
