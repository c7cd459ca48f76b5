#include "onmt/formats/huggingface/marian_config.h"

#include <fmt/format.h>

#include <utility>

#include "data/base/errors.h"
#include "data/input/line_reader.h"
#include "onmt/formats/torch/stored_tensor.h"

namespace onmt {
namespace {

constexpr std::int64_t kMostLayers = 1000;
constexpr std::int64_t kWidest = 1 << 20;

class Config {
 public:
  explicit Config(const Path& path) : name_(path.string()), json_(read_json_mapping(path)) {}

  // A key that is missing or null has `fallback`.
  [[nodiscard]] Json scalar(const std::string& key, const Json& fallback = {}) const {
    const auto found = json_.find(key);
    if (found == json_.end() || found->is_null()) return fallback;
    // Transformers also takes a list of end tokens.
    const Json& given = found->is_array() && found->size() == 1 ? found->front() : *found;
    if (given.is_structured()) refuse(key, "a list or mapping", "must be one value");
    return given;
  }

  [[nodiscard]] std::int64_t integer(const std::string& key, std::int64_t least,
                                     std::int64_t most) const {
    const Json given = scalar(key);
    if (!given.is_number_integer() || given < least || given > most)
      refuse(key, given.dump(), fmt::format("must be a whole number from {} to {}", least, most));
    return given;
  }

  [[nodiscard]] bool boolean(const std::string& key, bool fallback) const {
    const Json given = scalar(key, fallback);
    if (!given.is_boolean()) refuse(key, given.dump(), "must be true or false");
    return given;
  }

  void require(const std::string& key, const Json& fallback, const Json& only) const {
    if (const Json given = scalar(key, fallback); given != only)
      refuse(key, given.dump(), "only " + only.dump() + " can be imported");
  }

  // A size that our models have once, and theirs for each stack.
  [[nodiscard]] std::int64_t of_both(const std::string& name) const {
    const std::int64_t size = integer("encoder_" + name, 1, kWidest);
    if (const std::int64_t other = integer("decoder_" + name, 1, kWidest); other != size)
      refuse("decoder_" + name, std::to_string(other), "must equal encoder_" + name);
    return size;
  }

  [[noreturn]] void refuse(std::string_view key, std::string_view found,
                           std::string_view rule) const {
    throw UsageError(fmt::format("{}: {} is {:.80}, but {}", name_, key, found, rule));
  }

 private:
  std::string name_;
  Json json_;
};

Activation activation_of(const Config& config) {
  const Json name = config.scalar("activation_function");
  if (name == "swish" || name == "silu") return Activation::swish;
  if (name == "relu") return Activation::relu;
  if (name == "gelu") return Activation::gelu;
  config.refuse("activation_function", name.dump(), "must be swish, silu, relu or gelu");
}

}  // namespace

Json read_json_mapping(const Path& path) {
  constexpr std::size_t kMostBytes = 32 << 20;
  open_foreign_file(path);
  try {
    Json json = Json::parse(read_text_file(path, kMostBytes));
    if (json.is_object()) return json;
    throw DataError(fmt::format("{} does not hold a JSON mapping", path.string()));
  } catch (const Json::exception& error) {
    throw DataError(fmt::format("{} is not valid JSON ({:.200})", path.string(), error.what()));
  }
}

MarianConfig read_marian_config(const Path& path) {
  const Config config(path);
  config.require("model_type", {}, "marian");
  config.require("scale_embedding", false, true);
  config.require("static_position_embeddings", true, true);
  for (const char* key : {"normalize_before", "normalize_embedding", "add_final_layer_norm"})
    config.require(key, false, false);
  const ModelSpec options{
      .encoder_layers = config.integer("encoder_layers", 1, kMostLayers),
      .decoder_layers = config.integer("decoder_layers", 1, kMostLayers),
      .hidden_size = config.integer("d_model", 1, kWidest),
      .sinusoid_order = SinusoidOrder::marian,
      .share_embeddings = config.boolean("share_encoder_decoder_embeddings", true),
      .tie_output = config.boolean("tie_word_embeddings", true),
      .heads = config.of_both("attention_heads"),
      .feed_forward_size = config.of_both("ffn_dim"),
      .pre_norm = false,
      .norm_epsilon = 1e-5,
      .activation = activation_of(config),
      .attention_bias = true,
      .attention_output_bias = true,
      .feed_forward_bias = true};
  if (const std::string reason = options.contradiction(); !reason.empty())
    throw UsageError(fmt::format("{} has impossible sizes: {}", path.string(), reason));
  const auto id = [&](const char* key) {
    return static_cast<TokenId>(config.integer(key, 0, INT32_MAX));
  };
  return {.options = options,
          .padding = id("pad_token_id"),
          .start = id("decoder_start_token_id"),
          .end = id("eos_token_id")};
}

}  // namespace onmt
