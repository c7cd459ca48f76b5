#pragma once

#include <string>
#include <vector>

#include "data/base/errors.h"

// Collects the faults of independent checks, so that the user can mend them all in one go.
namespace onmt {

class Faults {
 public:
  // Runs the check, and keeps the UsageError that it may throw.
  template <class Check>
  void check(const Check& run) {
    try {
      run();
    } catch (const UsageError& error) {
      add(error.what());
    }
  }

  void add(std::string message);

  // Throws one UsageError that lists the faults, if there are any.
  void throw_if_any() const;

 private:
  std::vector<std::string> messages_;
  std::size_t unlisted_ = 0;
};

}  // namespace onmt
