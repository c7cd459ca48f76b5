#include "onmt/formats/import/imported_model.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/input/line_reader.h"
#include "onmt/model/positions.h"

namespace onmt {
namespace {

// Tensors may share a storage: tied tables do, and all weights of an RNN that cuDNN has run. Past
// these multiples of the file's size, sharing only serves to make a small file take long or fill
// the disk.
constexpr std::uint64_t kMostReadsOfFile = 256;
constexpr std::uint64_t kMostElementsPerByte = 8;

bool lies_in_order(const StoredTensor& stored) {
  std::int64_t stride = 1;
  for (std::size_t axis = stored.shape.size(); axis-- > 0; stride *= stored.shape[axis]) {
    if (stored.shape[axis] > 1 && stored.strides[axis] != stride) return false;
  }
  return true;
}

// Only a view that does not lie in order needs its whole storage in memory.
void read_view(const StoredTensor& stored, at::ScalarType type,
               const TensorStream::Visitor& visit) {
  if (!lies_in_order(stored)) {
    std::string bytes;
    stored.read([&](std::string_view part) { bytes += part; });
    visit(vector_over(bytes, type)
              .as_strided(stored.shape, stored.strides, stored.offset)
              .contiguous()
              .view({-1}));
    return;
  }
  std::int64_t begin = stored.offset;  // Both count from the start of the current part.
  std::int64_t end = begin + c10::multiply_integers(stored.shape);
  stored.read([&](std::string_view part) {
    const at::Tensor elements = vector_over(part, type);
    if (begin < elements.numel() && end > 0)
      visit(elements.slice(0, std::max<std::int64_t>(begin, 0), end));
    begin -= elements.numel();
    end -= elements.numel();
  });
}

std::uint64_t digest_of(const TensorStream& stream) {
  return checksum_in_parts([&](const BytesVisitor& add) {
    stream.read([&](const at::Tensor& part) { add(bytes_of(part.to(at::kFloat))); });
  });
}

}  // namespace

ForeignWeights::ForeignWeights(StoredTensors tensors, std::string origin, std::uint64_t file_bytes)
    : tensors_(std::move(tensors)), origin_(std::move(origin)), file_bytes_(file_bytes) {}

Tokens ForeignWeights::names() const {
  Tokens all;
  for (const auto& [name, tensor] : tensors_) all.push_back(name);
  return all;
}

const std::string& ForeignWeights::first_stored(const Tokens& names) const {
  const auto found =
      std::ranges::find_if(names, [&](const std::string& name) { return has(name); });
  return found == names.end() ? names.front() : *found;
}

void ForeignWeights::rename(const std::function<std::string(const std::string&)>& new_name) {
  for (auto& [name, tensor] : std::exchange(tensors_, {})) {
    if (!tensors_.emplace(new_name(name), std::move(tensor)).second)
      refuse(fmt::format("it has the tensor {:.120} twice", new_name(name)));
  }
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

TensorStream ForeignWeights::open(const std::string& name) {
  const StoredTensor& stored = find(name);
  bytes_read_ += stored.storage_bytes;
  elements_taken_ += static_cast<std::uint64_t>(c10::multiply_integers(stored.shape));
  if (bytes_read_ > kMostReadsOfFile * file_bytes_ ||
      elements_taken_ > kMostElementsPerByte * file_bytes_) {
    refuse("its tensors overlap");
  }
  constexpr std::array kTypes{at::kHalf, at::kBFloat16, at::kFloat, at::kDouble};
  const at::ScalarType stored_type = kTypes.at(static_cast<std::size_t>(stored.type));
  const at::ScalarType type = stored_type == at::kDouble ? at::kFloat : stored_type;
  const auto read = [=, origin = origin_](const TensorStream::Visitor& visit) {
    read_view(stored, stored_type, [&](const at::Tensor& part) {
      const at::Tensor values = part.to(type);
      const auto [least, most] = values.aminmax();
      if (!std::isfinite(least.item<float>()) || !std::isfinite(most.item<float>()))
        throw DataError(
            fmt::format("cannot import {}: {} has values that are not finite", origin, name));
      visit(values);
    });
  };
  return {.shape = stored.shape, .type = type, .read = read};
}

TensorStream ForeignWeights::take(const std::string& name, at::IntArrayRef shape) {
  if (const StoredTensor& stored = find(name); !shape.equals(stored.shape)) {
    refuse(fmt::format("{} has the shape {:.80}, and its options and vocabulary call for {}", name,
                       fmt::format("{}", stored.shape), shape.vec()));
  }
  taken_.insert(name);
  return open(name);
}

TensorStream ForeignWeights::take_stacked(const Tokens& names, at::IntArrayRef shape) {
  std::vector<std::int64_t> part_shape = shape.vec();
  part_shape[0] /= std::ssize(names);
  std::vector<TensorStream> parts;
  for (const std::string& name : names) parts.push_back(take(name, part_shape));
  return stacked_rows(std::move(parts));
}

bool ForeignWeights::are_equal(const std::string& first, const std::string& second) {
  const StoredTensor& left = find(first);
  const StoredTensor& right = find(second);
  if (left.shape != right.shape) return false;
  if (left.storage_name == right.storage_name && left.offset == right.offset &&
      left.strides == right.strides && left.type == right.type)
    return true;
  return digest_of(open(first)) == digest_of(open(second));
}

TensorStream ForeignWeights::take_tied(const Tokens& names, at::IntArrayRef shape) {
  const std::string first = first_stored(names);
  TensorStream values = take(first, shape);
  for (const std::string& name : names) {
    if (has(name) && !taken_.contains(name) && !are_equal(first, name))
      refuse(fmt::format("its options tie {} to {}, but they differ", name, first));
    pass_over(name);
  }
  return values;
}

void ForeignWeights::take_positions(const std::string& name, std::int64_t width,
                                    PositionKind kind) {
  if (!has(name)) return;
  const std::vector<std::int64_t>& shape = find(name).shape;
  if (c10::multiply_integers(shape) / shape[0] != width) refuse(name + " has another width");
  // Later rows show the rounding of their angles. The tolerance is that of bf16.
  const auto rows = static_cast<std::int32_t>(std::min<std::int64_t>(shape[0], 64));
  const at::Tensor stored = take(name, shape).whole().reshape({-1, width}).narrow(0, 0, rows);
  const at::Tensor own = SinusoidalPositions(width, kind).first_rows(rows);
  if (!stored.allclose(own, 0, 1e-2))
    refuse(fmt::format("{} is not the table of {} positions", name, name_of(kind)));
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

TensorStream stacked_rows(std::vector<TensorStream> parts) {
  TensorStream all{.shape = parts[0].shape, .type = parts[0].type};
  for (const TensorStream& part : std::span(parts).subspan(1)) {
    all.shape[0] += part.shape[0];
    if (part.type != all.type) all.type = at::kFloat;
  }
  all.read = [parts = std::move(parts), type = all.type](const TensorStream::Visitor& visit) {
    for (const TensorStream& part : parts)
      part.read([&](const at::Tensor& values) { visit(values.to(type)); });
  };
  return all;
}

ImportedWeights imported_weights(const ModelDescription& description, const ValueOf& value_of) {
  ImportedWeights weights;
  const auto shapes = description.make_model(at::kFloat, at::kMeta);
  for (const ops::Parameter& parameter : shapes->parameters().all()) {
    TensorStream values = value_of(ParameterName(parameter.name), parameter.value.sizes());
    if (c10::multiply_integers(values.shape) != parameter.value.numel())
      throw std::logic_error("an importer gives another size for " + parameter.name);
    values.shape = parameter.value.sizes().vec();
    weights.emplace_back(parameter.name, std::move(values));
  }
  return weights;
}

TensorFileContent describe_import(const ImportedModel& model) {
  TensorFileContent content = describe_model(model.description, ParameterSet(at::kFloat));
  for (const auto& [name, values] : model.weights)
    content.streams.emplace_back(stored_weight_name(name), values);
  return content;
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

std::size_t name_fillers(Tokens& tokens) {
  absl::flat_hash_set<std::string_view> seen;
  std::size_t count = 0;
  for (std::size_t id = tokens.size(); id-- > 0;) {
    if (!tokens[id].empty() && seen.insert(tokens[id]).second) continue;
    tokens[id] = fmt::format("{}{}", kFillerToken, id);
    ++count;
  }
  return count;
}

Json read_json_mapping(const Path& path) {
  constexpr std::size_t kMostBytes = 64 << 20;
  open_foreign_file(path);
  try {
    Json json = parse_json(read_text_file(path, kMostBytes));
    if (json.is_object()) return json;
    throw DataError(fmt::format("{} does not hold a JSON mapping", path.string()));
  } catch (const Json::exception& error) {
    throw DataError(fmt::format("{} is not valid JSON ({:.200})", path.string(), error.what()));
  }
}

}  // namespace onmt
