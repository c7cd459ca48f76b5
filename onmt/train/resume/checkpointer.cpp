#include "onmt/train/resume/checkpointer.h"

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <unordered_map>

#include "data/base/json.h"
#include "data/base/paths.h"
#include "data/word_tables.h"
#include "onmt/formats/checkpoint/adapter_file.h"
#include "onmt/formats/checkpoint/quantization.h"
#include "onmt/log/log.h"
#include "onmt/ops/ops.h"
#include "onmt/runtime/long_work.h"

namespace onmt {
namespace {

std::string stored_name(const ops::Parameter& parameter) {
  return stored_weight_name(parameter.name);
}

std::string state_name(std::string_view tensor, const ops::Parameter& parameter) {
  return fmt::format("optimizer.{}.{}", tensor, parameter.name);
}

// With a moving average, the average has the weight's own name, and the trained values this one.
std::string unaveraged_name(const ops::Parameter& parameter) {
  return state_name("unaveraged", parameter);
}

// It takes the memory that is planned for a micro-batch, which may be too little.
at::Tensor room_for_former_rows(at::IntArrayRef shape, const ops::Parameter& parameter) {
  try {
    return at::empty(shape);
  } catch (const std::bad_alloc&) {
    throw UsageError(fmt::format(
        "update_vocab: the former {} does not fit in memory beside the new model; raise "
        "memory_limit until the run has saved once",
        parameter.name));
  }
}

// Reads a checkpoint's tensors for a model whose vocabulary may have changed.
class StoredValues {
 public:
  explicit StoredValues(const TensorFile& file) : file_(file) {}

  // From now on, the rows of the embeddings and the output layer are matched by token. The model
  // has the updated vocabularies, and the file the former.
  void carry_rows(const Model& model, const Vocabularies& former, const Vocabularies& updated) {
    for (const Side side : kSides) {
      by_token_[&model.embeddings(side)] = {.former_count = former[side].size(),
                                            .kept = kept_tokens(former[side], updated[side])};
    }
    const Rows target = by_token_.at(&model.embeddings(Side::target));
    const ops::Linear& output = model.output_layer();
    by_token_[output.weight] = target;
    if (output.bias != nullptr) by_token_[output.bias] = target;
  }

  [[nodiscard]] const TensorFile& file() const { return file_; }
  [[nodiscard]] bool has_new_rows(const ops::Parameter& parameter) const {
    return by_token_.contains(&parameter);
  }

  // `destination` is fp32 and has the parameter's rows. Those of new tokens stay as they are.
  void read_into(const std::string& name, const ops::Parameter& parameter,
                 const at::Tensor& destination) const {
    const auto found = by_token_.find(&parameter);
    if (parameter.storage() == ops::Storage::narrow) {
      read_narrow(file_, name, parameter);
      return;
    }
    if (found == by_token_.end()) {
      read_plain_or_scaled(file_, name, destination);
      return;
    }
    std::vector<std::int64_t> shape = destination.sizes().vec();
    shape[0] = found->second.former_count;
    const at::Tensor stored = room_for_former_rows(shape, parameter);
    read_plain_or_scaled(file_, name, stored);
    const at::Tensor values = destination.cpu();
    const std::int64_t width = values.numel() / values.size(0);
    for (const auto& [former_id, id] : found->second.kept) {
      std::copy_n(stored.const_data_ptr<float>() + (former_id * width), width,
                  values.data_ptr<float>() + (id * width));
    }
    destination.copy_(values);
  }

 private:
  struct Rows {
    TokenId former_count = 0;
    std::vector<KeptToken> kept;
  };

  const TensorFile& file_;
  std::map<const ops::Parameter*, Rows> by_token_;
};

// Replaces a side's embeddings by the vectors of its file, and by zeros for the tokens that it
// lacks. Throws UsageError if a file is malformed, has another width, or has none of the tokens.
void load_embeddings(const PretrainedEmbeddings& embeddings, const Vocabularies& vocabularies,
                     const Model& model) {
  const LongWork reading;
  const ops::Parameter* loaded = nullptr;
  for (const Side side : kSides) {
    const Path& path = embeddings.files[side];
    const ops::Parameter& table = model.embeddings(side);
    if (path.empty() || &table == loaded) continue;
    loaded = &table;
    require_readable(path, side_name(side) + "_embeddings");
    const at::Tensor values = table.value.cpu().zero_();
    const std::size_t found =
        read_word_vectors(path, embeddings.has_header, vocabularies[side],
                          {values.data_ptr<float>(), static_cast<std::size_t>(values.numel())});
    table.value.copy_(values);
    table.refresh_compute_weight();
    log::info("{} has vectors for {} of {} {} tokens; the others start at zero", path.string(),
              found, vocabularies[side].size(), side_name(side));
  }
}

std::map<std::string, Narrowing> types_of_frozen(const StoredValues& stored,
                                                 const ParameterSet& parameters) {
  std::map<std::string, Narrowing> narrowed;
  const TensorFile& file = stored.file();
  for (const ops::Parameter& parameter : parameters.all()) {
    const std::string name = stored_name(parameter);
    if (parameter.storage() != ops::Storage::frozen || stored.has_new_rows(parameter)) continue;
    if (has_scaled_rows(file, name)) {
      narrowed[parameter.name] = {.type = at::kChar, .row_scales = read_scales(file, name)};
    } else if (file.type_of(name) != at::kFloat) {
      narrowed[parameter.name] = {.type = file.type_of(name)};
    }
  }
  return narrowed;
}

[[noreturn]] void refuse_other_adapters(const TensorFile& checkpoint) {
  throw UsageError(fmt::format(
      "cannot continue from {}: the options of LoRA, freeze or train_only have changed. Restore "
      "them, or choose another save_model",
      checkpoint.name()));
}

void read_optimizer(const StoredValues& stored, const Inheritance& inherits, Optimizer& optimizer) {
  if (!inherits.step) return;
  const TensorFile& file = stored.file();
  const Json state = parse_json(file.metadata("optimizer"));
  optimizer.counts().of_run = state.at("updates");
  if (!inherits.moments) return;
  if (const std::string kind = state.at("optim"); kind != optimizer.name()) {
    throw UsageError(
        fmt::format("cannot continue from {}: optim is {}, and {} in the checkpoint; "
                    "its state suits only that optimizer, so restore optim, or start a new run "
                    "with train_from and reset_optim: states",
                    file.name(), optimizer.name(), kind));
  }
  optimizer.counts().of_state = state.at("moment_updates");
  for (const TrainedParameter& trained : optimizer.trained()) {
    for (const StateTensor& tensor : trained.state) {
      const std::string name = state_name(tensor.name, *trained.parameter);
      if (!file.has_tensor(name)) {
        throw UsageError(fmt::format(
            "cannot continue from {}: it has no {}, since that part was frozen; start a new run "
            "with train_from and reset_optim: states",
            file.name(), name));
      }
      if (tensor.follows_rows) {
        stored.read_into(name, *trained.parameter, tensor.values);
      } else {
        file.read_into(name, tensor.values);
      }
    }
  }
}

void add_optimizer(TensorFileContent& content, Optimizer& optimizer) {
  const Json entry{{"optim", optimizer.name()},
                   {"updates", optimizer.counts().of_run},
                   {"moment_updates", optimizer.counts().of_state}};
  content.metadata["optimizer"] = entry.dump();
  for (const auto& [parameter, state] : optimizer.trained()) {
    for (const StateTensor& tensor : state)
      content.tensors.emplace_back(state_name(tensor.name, *parameter), tensor.values);
  }
}

// Puts the average under the weights' names, so that translation uses it.
void add_average(TensorFileContent& content, const WeightAverage& average) {
  for (std::size_t index = 0; index < average.averages().size(); ++index) {
    const ops::Parameter& parameter = *average.trained()[index];
    for (auto& [name, tensor] : content.tensors) {
      if (tensor.is_same(parameter.value)) tensor = average.averages()[index];
    }
    content.tensors.emplace_back(unaveraged_name(parameter), parameter.value);
  }
}

}  // namespace

Diverged::Diverged(std::string_view finding)
    : RunError(fmt::format("training has diverged: {}. The earlier checkpoints are intact; lower "
                           "learning_rate or max_grad_norm and run the command again",
                           finding)) {}

std::vector<KeptToken> kept_tokens(const Vocabulary& former, const Vocabulary& updated) {
  std::unordered_map<std::string_view, TokenId> former_ids;
  for (const std::string& token : former.tokens())
    former_ids.emplace(token, static_cast<TokenId>(former_ids.size()));
  std::vector<KeptToken> kept;
  for (TokenId id = 0; id < updated.size(); ++id) {
    const auto found = former_ids.find(updated.tokens()[static_cast<std::size_t>(id)]);
    if (found != former_ids.end()) kept.push_back({.former_id = found->second, .id = id});
  }
  return kept;
}

void Checkpointer::restore(const RunStart& start, const TrainOptions& options, std::uint64_t seed) {
  ParameterSet& parameters = model_.parameters();
  const WeightSource drawn = initial_weights(options.init, seed);
  if (!start.checkpoint) {
    parameters.fill(drawn);
    load_embeddings(options.embeddings, description_.vocabularies, model_);
    average_.restart();
    return;
  }
  StoredValues stored(*start.checkpoint);
  if (start.former_vocabularies) {
    parameters.fill(drawn);
    stored.carry_rows(model_, *start.former_vocabularies, description_.vocabularies);
  }
  if (options.tuning.lora || is_adapter(stored.file())) {
    parameters.fill([&](const ops::Parameter& parameter, const at::Tensor& values) {
      if (parameter.is_of_adapter()) drawn(parameter, values);
    });
    read_adapted(stored.file(), start.is_of_other_run, options);
  } else {
    parameters.fill([&](const ops::Parameter& parameter, const at::Tensor& values) {
      stored.read_into(stored_name(parameter), parameter, values);
    });
    narrowed_ = types_of_frozen(stored, parameters);
  }
  read_optimizer(stored, start.inherits, optimizer_);
  // If the checkpoint has an average, the weights hold it now, and the trained values come next.
  average_.restart();
  if (!start.inherits.moments) return;
  for (const ops::Parameter* parameter : average_.trained()) {
    if (!stored.file().has_tensor(unaveraged_name(*parameter))) continue;
    stored.read_into(unaveraged_name(*parameter), *parameter, parameter->value);
    parameter->refresh_compute_weight();
  }
}

void Checkpointer::read_adapted(const TensorFile& start, bool is_base,
                                const TrainOptions& options) {
  if (!is_base && !(options.tuning.lora && is_adapter(start))) refuse_other_adapters(start);
  const auto opened =
      is_base ? std::nullopt : std::optional(open_base(start, options.tuning.base_model));
  const TensorFile& base = opened ? *opened : start;
  const Json entry =
      describe_adapters(model_.parameters(), base, folder_of(options.run.save_model));
  if (!is_base &&
      parse_json(start.metadata("adapter")).value("adapters", Json()) != entry["adapters"])
    refuse_other_adapters(start);
  adapters_ = entry.dump();
  model_.parameters().fill([&](const ops::Parameter& parameter, const at::Tensor& values) {
    if (!parameter.trains()) {
      require_whole_model(base);
      StoredValues(base).read_into(stored_name(parameter), parameter, values);
    } else if (!is_base) {
      start.read_into(stored_name(parameter), values);
    }
  });
}

// A frozen weight is stored in the type that it came in or, with LoRA, left to the base model.
void Checkpointer::store_frozen_as_they_came(TensorFileContent& content) const {
  if (adapters_) content.metadata["adapter"] = *adapters_;
  for (const ops::Parameter& parameter : model_.parameters().all()) {
    const auto narrowed = narrowed_.find(parameter.name);
    const bool is_scaled = parameter.row_scales.defined();
    if (parameter.trains() || (!adapters_ && !is_scaled && narrowed == narrowed_.end())) continue;
    const std::string name = stored_name(parameter);
    std::erase_if(content.tensors, [&](const auto& named) { return named.first == name; });
    if (adapters_) continue;
    if (is_scaled) {
      add_scaled_rows(content, name, {.values = parameter.value, .scales = parameter.row_scales});
    } else {
      add_narrowed(content, name, parameter.value, narrowed->second);
    }
  }
}

TensorFileContent Checkpointer::content(const RunState& state) const {
  for (const ops::Parameter& parameter : model_.parameters().all()) {
    if (parameter.storage() == ops::Storage::narrow) continue;
    if (!std::isfinite(ops::sum_of_squares(parameter.value).read()))
      throw Diverged(fmt::format("{} has overflowed at step {}", parameter.name, state.step));
  }
  TensorFileContent result = describe_model(description_, model_.parameters());
  store_frozen_as_they_came(result);
  add_average(result, average_);
  add_optimizer(result, optimizer_);
  state.add_to(result);
  return result;
}

}  // namespace onmt
