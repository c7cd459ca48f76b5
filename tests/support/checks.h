#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>

#include "data/base/errors.h"
#include "tests/support/files.h"

namespace onmt::test {

using Catch::Matchers::ContainsSubstring;

// The message of the Error that `action` throws.
template <class Error = UsageError, class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace onmt::test
