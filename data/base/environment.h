#pragma once

#include <cstdlib>
#include <optional>
#include <string>

// Reads the process's environment.
namespace onmt {

inline std::optional<std::string> environment_variable(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): none is set while other threads run.
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

}  // namespace onmt
