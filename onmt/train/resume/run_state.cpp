#include "onmt/train/resume/run_state.h"

#include <fmt/format.h>

#include <random>

#include "data/base/checksum.h"
#include "data/base/json.h"

// Stores an empty optional as null, which not every release of the library does by itself.
template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& stored, const std::optional<Value>& value) {
    stored = value ? json(*value) : json();
  }
  static void from_json(const json& stored, std::optional<Value>& value) {
    value = stored.is_null() ? std::nullopt : std::optional(stored.get<Value>());
  }
};

template <>
struct nlohmann::adl_serializer<onmt::MicroBatchLimits> {
  static void to_json(json& stored, const onmt::MicroBatchLimits& limits) {
    stored = {{"shared_bytes", limits.shared_bytes}, {"piece_bytes", limits.micro_batch_bytes}};
  }
  static void from_json(const json& stored, onmt::MicroBatchLimits& limits) {
    limits = {.shared_bytes = stored.at("shared_bytes"),
              .micro_batch_bytes = stored.at("piece_bytes")};
  }
};

namespace onmt {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DataPosition, bucket, pairs_drawn, batches_taken, batching,
                                   epochs, pairs_trained)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ValidationScore, xent, acc, tgt_tokens, bleu, chrf)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BestValidation, step, score)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Patience, best, worse, stalled)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LossScale, value, updates)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunState, run_id, seed, step, skipped_steps, skipped_pairs,
                                   elapsed_s, corpus_digests, position, patience, memory,
                                   loss_scale, step_ranks, validation_due, validation_is_extra,
                                   best)

RunState RunState::start(std::optional<std::uint64_t> seed) {
  std::random_device entropy;
  return {.run_id = to_hex(std::uniform_int_distribution<std::uint64_t>()(entropy)),
          .seed = seed.value_or(entropy())};
}

RunState RunState::from_text(const std::string& text) {
  const Json json = parse_json(text);
  auto state = json.get<RunState>();
  if (json.contains("starting_score")) json["starting_score"].get_to(state.starting_score);
  return state;
}

std::string RunState::to_text() const {
  Json json(*this);
  if (starting_score) json["starting_score"] = starting_score;
  return json.dump();
}

RunState RunState::read(const TensorFile& file) {
  try {
    RunState state = from_text(file.metadata("run"));
    parse_json(file.metadata("options")).get_to(state.options);
    return state;
  } catch (const Json::exception& error) {
    file.refuse(fmt::format("its run state is malformed ({})", error.what()));
  }
}

void RunState::add_to(TensorFileContent& content) const {
  content.metadata["run"] = to_text();
  content.metadata["options"] = Json(options).dump();
}

}  // namespace onmt
