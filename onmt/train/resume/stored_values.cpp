#include "onmt/train/resume/stored_values.h"

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <string_view>
#include <unordered_map>

#include "data/base/errors.h"
#include "onmt/formats/checkpoint/scaled_rows.h"

namespace onmt {
namespace {

// It takes the place of a step's pieces, which the memory plan may have left smaller.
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

}  // namespace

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

void StoredValues::carry_rows(const Model& model, const Vocabularies& former,
                              const Vocabularies& updated) {
  for (const Side side : kSides) {
    by_token_[&model.embeddings(side)] = {.former_count = former[side].size(),
                                          .kept = kept_tokens(former[side], updated[side])};
  }
  const Rows target = by_token_.at(&model.embeddings(Side::target));
  const ops::Linear& output = model.output_layer();
  by_token_[output.weight] = target;
  if (output.bias != nullptr) by_token_[output.bias] = target;
}

void StoredValues::read_into(const std::string& prefix, const ops::Parameter& parameter,
                             const at::Tensor& destination) const {
  const auto found = by_token_.find(&parameter);
  if (found == by_token_.end()) {
    read_plain_or_scaled(file_, prefix + parameter.name, destination);
    return;
  }
  std::vector<std::int64_t> shape = destination.sizes().vec();
  shape[0] = found->second.former_count;
  const at::Tensor stored = room_for_former_rows(shape, parameter);
  read_plain_or_scaled(file_, prefix + parameter.name, stored);
  const at::Tensor values = destination.cpu();
  const std::int64_t width = values.numel() / values.size(0);
  for (const auto& [former_id, id] : found->second.kept) {
    std::copy_n(stored.const_data_ptr<float>() + (former_id * width), width,
                values.data_ptr<float>() + (id * width));
  }
  destination.copy_(values);
}

void StoredValues::read_weights(const ParameterSet& parameters) const {
  for (const ops::Parameter& parameter : parameters.all()) {
    read_into("model.", parameter, parameter.value);
    parameter.refresh_compute_weight();
  }
}

}  // namespace onmt
