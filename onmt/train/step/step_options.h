#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "data/batching.h"
#include "data/options/settings.h"
#include "onmt/model/spec.h"

// The options of a step's loss, and the way in which options change in stages during a run.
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

// Reads options that have one number, or one for each of the steps that `steps_key` lists.
class StageReader {
 public:
  // The settings and the key outlive this object. Throws UsageError unless the steps start with 0
  // and rise.
  StageReader(const Settings& settings, std::string_view steps_key);

  [[nodiscard]] std::size_t stages() const { return steps_.size(); }
  [[nodiscard]] std::int64_t after_step(std::size_t stage) const {
    return static_cast<std::int64_t>(steps_[stage]);
  }
  [[nodiscard]] double number(std::string_view key, std::size_t stage) const;

 private:
  const Settings& settings_;
  std::string_view steps_key_;
  std::vector<double> steps_;
};

template <>
inline constexpr std::string_view kNames<BatchUnit> = "sents tokens";

// What training minimises: an index into the table in step.cpp.
enum class ObjectiveKind : std::uint8_t { cross_entropy, r_drop };

// The guided alignment loss. All are 0 without it.
struct GuidanceOptions {
  double weight = 0;
  std::int64_t layer = 0;     // Of the decoder, from 0.
  std::int64_t heads = 0;     // The first so many.
  bool learns_links = false;  // For the pairs that have none.
};

struct LossOptions {
  DropoutRates dropout;
  double label_smoothing = 0;
  BatchUnit normalization = BatchUnit::sentences;  // What a step's summed loss is divided by.
  double consistency = 0;                          // The weight of R-Drop's divergence.
  GuidanceOptions guidance;

  [[nodiscard]] bool has_twins() const { return consistency > 0; }
  [[nodiscard]] ObjectiveKind objective() const {
    return has_twins() ? ObjectiveKind::r_drop : ObjectiveKind::cross_entropy;
  }
};

std::vector<OptionSpec> loss_rows();
Scheduled<LossOptions> loss_options(const Settings& settings, const ModelSpec& model);

}  // namespace onmt
