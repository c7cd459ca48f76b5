#pragma once

#include <cstdint>
#include <vector>

namespace onmt {

// A value that changes in the course of a run.
template <class Value>
struct Scheduled {
  struct Stage {
    std::int64_t after_step = 0;
    Value value{};
  };
  std::vector<Stage> stages{Stage{}};  // By rising step; the first holds from the start.

  [[nodiscard]] const Value& at(std::int64_t step) const {
    auto stage = stages.rbegin();
    while (stage + 1 != stages.rend() && step <= stage->after_step) ++stage;
    return stage->value;
  }
};

}  // namespace onmt
