#pragma once

#include <fmt/format.h>

#include <cmath>
#include <string>

#include "tests/commands/workspace.h"

namespace onmt::test {

inline constexpr const char* kSharedMemory = "self,vader";

// Runs the two commands as ranks 0 and 1.
inline std::string two_ranks(const std::string& first, const std::string& second,
                             std::string_view transport = kSharedMemory) {
  return fmt::format(
      "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 exec '{}' --oversubscribe "
      "--bind-to none --mca pml ob1 --mca btl {} --mca btl_tcp_if_include lo -n 1 {} : -n 1 {}",
      ONMT_MPIEXEC, transport, first, second);
}

inline std::string rank(std::string_view flags) {
  return fmt::format("{} {}", kTrain, flags);
}

// See tests/faults. It strikes once that file is there.
inline std::string faulty_rank(std::string_view fault, std::string_view flags,
                               const std::string& after = checkpoint("run", 2)) {
  return fmt::format("env FAULT={} FAULT_AFTER={} '{}/tests/faulty-train' -config recipe.yaml {}",
                     fault, after, build_dir().string(), flags);
}

// Of the runs under these two folders.
inline void check_same_losses(const std::string& found_in, const std::string& expected_in) {
  for (const char* event : {"train", "valid"}) {
    const auto expected = read_events(expected_in + "/model", event);
    const auto found = read_events(found_in + "/model", event);
    REQUIRE_FALSE(expected.empty());
    REQUIRE(found.size() == expected.size());
    for (std::size_t line = 0; line < found.size(); ++line) {
      CAPTURE(found[line], expected[line]);
      CHECK(found[line]["tgt_tokens"] == expected[line]["tgt_tokens"]);
      CHECK(std::abs(found[line]["xent"].get<double>() - expected[line]["xent"].get<double>()) <
            1e-4);
    }
  }
}

}  // namespace onmt::test
