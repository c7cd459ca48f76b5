// The CUDA forms of a decoding step's ops: attention over the cache, and the choice of next tokens.

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "onmt/ops/base/uploads.h"
#include "onmt/ops/cuda/backend.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/device.h"

namespace onmt::ops::cuda {
namespace {

void store_in_cache(const at::Tensor& cache, std::span<const std::int32_t> rows,
                    const at::Tensor& key_value) {
  const at::Tensor places = device_indices(rows, cache.device());
  const at::Tensor stored = key_value.slice(1, -cache.size(1)).narrow(0, 0, std::ssize(rows));
  launch(StoreRows{.cache = view(cache), .input = view(stored), .rows = indices_in(places)});
}

at::Tensor cached_attention(const at::Tensor& query, const at::Tensor& cache,
                            const CachedLayout& layout, const Parameter* relative_positions) {
  const auto key_width = static_cast<int>(cache.size(1) / 2);
  const auto heads_per_key = static_cast<int>(layout.heads_per_key);
  const int width = key_width * heads_per_key;
  const auto heads = static_cast<int>(layout.heads);
  if ((relative_positions != nullptr && layout.buckets == nullptr) ||
      width > heads * AttendCached::kWidestHead)
    return reference_backend().cached_attention(query, cache, layout, relative_positions);
  const at::Tensor keys = device_indices(layout, cache.device());
  at::Tensor output = empty_beside(query, {query.size(0), width}, query.scalar_type());
  launch(AttendCached{.output = view(output),
                      .inputs = {.query = view(query),
                                 .key = view(cache),
                                 .value = view(cache).of_columns(key_width, key_width)},
                      .keys = indices_in(keys),
                      .heads = heads,
                      .heads_per_key = heads_per_key,
                      .scale = layout.scale(static_cast<std::size_t>(width / heads)),
                      .biases = biases_of(layout, relative_positions)});
  return output;
}

// Room on the device for a kernel's choices, which `fetch` copies to the host.
class Choices {
 public:
  Choices(std::span<ScoredToken> on_host, const at::Tensor& scores)
      : on_host_(on_host),
        bytes_(empty_beside(scores, {static_cast<std::int64_t>(on_host.size_bytes())}, at::kByte)) {
  }

  [[nodiscard]] ScoredToken* on_device() const {
    return static_cast<ScoredToken*>(bytes_.data_ptr());
  }
  void fetch() const {
    std::memcpy(on_host_.data(), bytes_.cpu().const_data_ptr(), on_host_.size_bytes());
  }

 private:
  std::span<ScoredToken> on_host_;
  at::Tensor bytes_;
};

void find_best(const at::Tensor& scores, const Parameter* bias, bool are_normalized,
               std::span<const TokenRule> rules, std::span<ScoredToken> best) {
  const at::Tensor listed = device_indices(rules, scores.device());
  const Choices choices(best, scores);
  launch(BestTokens{{.scores = view(scores),
                     .bias = view_of(bias),
                     .are_normalized = are_normalized,
                     .rules = indices_in(listed)},
                    choices.on_device(),
                    static_cast<int>(best.size() / rules.size())});
  choices.fetch();
}

void best_tokens(const at::Tensor& scores, bool are_normalized, std::span<const TokenRule> rules,
                 std::span<ScoredToken> best) {
  find_best(scores, nullptr, are_normalized, rules, best);
}

void best_output_tokens(const at::Tensor& hidden, const Linear& layer,
                        std::span<const TokenRule> rules, std::span<ScoredToken> best) {
  find_best(unbiased_logits(cast(hidden, layer.compute_type()), layer), layer.bias,
            /*are_normalized=*/false, rules, best);
}

void sample_tokens(const at::Tensor& scores, bool are_normalized, std::span<const TokenRule> rules,
                   std::span<const double> uniforms, const Sampling& sampling,
                   std::span<ScoredToken> drawn) {
  const at::Tensor listed = device_indices(rules, scores.device());
  const at::Tensor numbers = upload(
      at::tensor(at::ArrayRef(uniforms.data(), uniforms.size())).to(at::kFloat), scores.device());
  const at::Tensor weights = empty_beside(scores, scores.sizes(), at::kFloat);
  const Choices choices(drawn, scores);
  launch(SampleTokens{
      {.scores = view(scores), .are_normalized = are_normalized, .rules = indices_in(listed)},
      choices.on_device(),
      view(weights),
      numbers.const_data_ptr<float>(),
      static_cast<int>(std::min(sampling.top_k, static_cast<std::size_t>(scores.size(1)))),
      static_cast<float>(sampling.top_p),
      static_cast<float>(sampling.temperature)});
  choices.fetch();
}

}  // namespace

void add_decoding_ops(Backend& backend) {
  backend.store_in_cache = cuda::store_in_cache;
  backend.cached_attention = cuda::cached_attention;
  backend.best_tokens = cuda::best_tokens;
  backend.best_output_tokens = cuda::best_output_tokens;
  backend.sample_tokens = cuda::sample_tokens;
}

}  // namespace onmt::ops::cuda
