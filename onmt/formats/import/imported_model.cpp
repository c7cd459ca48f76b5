#include "onmt/formats/import/imported_model.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "data/base/errors.h"
#include "onmt/model/positions.h"

namespace onmt {
namespace {

// Tensors may share a storage: tied tables do, and all weights of an RNN that cuDNN has run. Past
// these multiples of the file's size, sharing only serves to make a small file take long or fill
// memory.
constexpr std::uint64_t kMostReadsOfFile = 256;
constexpr std::uint64_t kMostElementsPerByte = 4;

}  // namespace

ForeignWeights::ForeignWeights(StoredTensors tensors, std::string origin, std::uint64_t file_bytes)
    : tensors_(std::move(tensors)), origin_(std::move(origin)), file_bytes_(file_bytes) {}

Tokens ForeignWeights::names() const {
  Tokens all;
  for (const auto& [name, tensor] : tensors_) all.push_back(name);
  return all;
}

const StoredTensor& ForeignWeights::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) refuse("it lacks " + name);
  const StoredTensor& stored = found->second;
  if (stored.type == ElementType::other)
    refuse(name + " is not of a floating-point type; quantized models cannot be imported");
  if (stored.shape.empty() || std::ranges::count(stored.shape, 0) > 0) refuse(name + " is empty");
  return stored;
}

std::int64_t ForeignWeights::rows_of(const std::string& name) const {
  return find(name).shape[0];
}

at::Tensor ForeignWeights::take(const std::string& name, at::IntArrayRef shape) {
  const StoredTensor& stored = find(name);
  if (!shape.equals(stored.shape)) {
    refuse(fmt::format("{} has the shape {:.80}, and its options and vocabulary call for {}", name,
                       fmt::format("{}", stored.shape), shape.vec()));
  }
  bytes_read_ += stored.storage_bytes;
  elements_taken_ += static_cast<std::uint64_t>(c10::multiply_integers(shape));
  if (bytes_read_ > kMostReadsOfFile * file_bytes_ ||
      elements_taken_ > kMostElementsPerByte * file_bytes_) {
    refuse("its tensors overlap");
  }
  constexpr std::array kTypes{at::kHalf, at::kBFloat16, at::kFloat, at::kDouble};
  const at::ScalarType type = kTypes.at(static_cast<std::size_t>(stored.type));
  std::string bytes = stored.read();
  char* first = &bytes[static_cast<std::size_t>(stored.offset) * c10::elementSize(type)];
  at::Tensor values = at::from_blob(first, shape, stored.strides, type)
                          .to(at::kFloat, /*non_blocking=*/false, /*copy=*/true);
  if (!values.isfinite().all().item<bool>()) refuse(name + " has values that are not finite");
  taken_.insert(name);
  return values;
}

at::Tensor ForeignWeights::take_stacked(const Tokens& names, at::IntArrayRef shape) {
  std::vector<std::int64_t> part_shape = shape.vec();
  part_shape[0] /= std::ssize(names);
  std::vector<at::Tensor> parts;
  for (const std::string& name : names) parts.push_back(take(name, part_shape));
  return at::cat(parts);
}

at::Tensor ForeignWeights::take_tied(const Tokens& names, at::IntArrayRef shape) {
  const auto present = [&](const std::string& name) { return has(name); };
  const auto found = std::ranges::find_if(names, present);
  const std::string& first = found == names.end() ? names.front() : *found;
  at::Tensor values = take(first, shape);
  for (const std::string& name : names) {
    if (name != first && has(name) && !take(name, shape).equal(values))
      refuse(fmt::format("its options tie {} to {}, but they differ", name, first));
  }
  return values;
}

void ForeignWeights::take_positions(const std::string& name, std::int64_t width,
                                    SinusoidOrder order) {
  if (!has(name)) return;
  const std::vector<std::int64_t>& shape = find(name).shape;
  if (c10::multiply_integers(shape) / shape[0] != width) refuse(name + " has another width");
  // Later rows show the rounding of their angles. The tolerance is that of bf16.
  const auto rows = static_cast<std::int32_t>(std::min<std::int64_t>(shape[0], 64));
  const at::Tensor stored = take(name, shape).reshape({-1, width}).narrow(0, 0, rows);
  const at::Tensor own = SinusoidalPositions(width, order).first_rows(rows);
  if (!stored.allclose(own, 0, 1e-2))
    refuse(fmt::format("{} is not the table of {} positions", name, name_of(order)));
}

void ForeignWeights::require_all_taken() const {
  for (const auto& [name, tensor] : tensors_) {
    if (taken_.contains(name)) continue;
    refuse(fmt::format("it has the tensor {:.120}, for which no model here has a place", name));
  }
}

void ForeignWeights::refuse(std::string_view finding) const {
  throw DataError(fmt::format("cannot import {}: {}", origin_, finding));
}

std::unique_ptr<Model> filled_model(const ModelDescription& description, const ValueOf& value_of) {
  const auto shapes = description.make_model(at::kFloat, at::kMeta);
  std::deque<at::Tensor> values;
  for (const ops::Parameter& parameter : shapes->parameters().all())
    values.push_back(value_of(parameter.name, parameter.value.sizes()));
  auto model = description.make_model(at::kFloat);
  model->parameters().fill([&](const ops::Parameter& /*parameter*/, const at::Tensor& own) {
    own.copy_(values.front());
    values.pop_front();
  });
  return model;
}

ParameterName::ParameterName(const std::string& name) {
  const Tokens words = split_tokens(replace_all(name, ".", " "));
  auto first = words.begin();
  if (*first == "encoder" || *first == "decoder") stack = *first++;
  if (*first == "layers") {
    layer = first[1];
    first += 2;
  }
  part = fmt::to_string(fmt::join(first, words.end() - 1, "."));
  kind = words.back();
}

TokenId find_token(const Tokens& tokens, std::string_view token, TokenId otherwise) {
  const auto found = std::ranges::find(tokens, token);
  return found == tokens.end() ? otherwise : static_cast<TokenId>(found - tokens.begin());
}

}  // namespace onmt
