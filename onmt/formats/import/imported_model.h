#pragma once

#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "data/base/json_fwd.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/import/import_options.h"
#include "onmt/formats/torch/stored_tensor.h"

// What every importer returns, and the helpers that they share. Weights pass through as streams, so
// an import holds a few megabytes of them at a time, whatever the size of the model.
namespace onmt {

// By our names, in the order of the model's parameters. Reading one throws DataError for damage.
using ImportedWeights = std::vector<std::pair<std::string, TensorStream>>;

struct ImportedModel {
  ModelDescription description;
  ImportedWeights weights;
  std::vector<Path> inputs;  // The files that it was read from.
};

// Another toolkit's tensors, each of which must be accounted for. What does not fit is a DataError.
// An importer owns it, on one thread.
class ForeignWeights {
 public:
  // `origin` names them in messages. They come from files of that many bytes.
  ForeignWeights(StoredTensors tensors, std::string origin, std::uint64_t file_bytes);

  [[nodiscard]] bool has(std::string_view name) const { return tensors_.contains(name); }
  [[nodiscard]] Tokens names() const;
  // The first of the names that it has, or else the first of all.
  [[nodiscard]] const std::string& first_stored(const Tokens& names) const;
  void rename(const std::function<std::string(const std::string&)>& new_name);

  // Checks a tensor's shape, and counts it as taken. The result has the stored type, or fp32 for
  // fp64, checks that its values are finite, and may outlive this object.
  TensorStream take(const std::string& name, at::IntArrayRef shape);
  // Takes tensors of equal shape, and stacks them by rows into one of the given shape.
  TensorStream take_stacked(const Tokens& names, at::IntArrayRef shape);
  // Takes one tensor that is stored under any of these names, and is the same under all.
  TensorStream take_tied(const Tokens& names, at::IntArrayRef shape);
  // A table [positions, ..., width], if it is stored, must be the one that the model computes.
  void take_positions(const std::string& name, std::int64_t width, PositionKind kind);
  // For a tensor, if there is one, that its own toolkit does not use either.
  void pass_over(const std::string& name) { taken_.insert(name); }

  // Whether two tensors have the same shape and values.
  [[nodiscard]] bool are_equal(const std::string& first, const std::string& second);
  // A tensor's first dimension. The file is large enough for it, so it is safe to allocate by.
  [[nodiscard]] std::int64_t rows_of(const std::string& name) const;
  void require_all_taken() const;
  [[noreturn]] void refuse(std::string_view finding) const;

 private:
  [[nodiscard]] const StoredTensor& find(const std::string& name) const;
  [[nodiscard]] TensorStream open(const std::string& name);

  StoredTensors tensors_;
  std::string origin_;
  std::uint64_t file_bytes_;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t elements_taken_ = 0;
  std::set<std::string> taken_;
};

// The rows of all, one after another. It is fp32 unless they have the same type.
TensorStream stacked_rows(std::vector<TensorStream> parts);

// A parameter's name, such as decoder.layers.3.feed_forward.inner.bias, in its parts.
struct ParameterName {
  explicit ParameterName(const std::string& name);

  std::string stack;  // Empty for a shared table and for the generator.
  std::string layer;  // Its number; empty outside the layers.
  std::string part;   // feed_forward.inner
  std::string kind;   // weight or bias
};

using ValueOf = std::function<TensorStream(const ParameterName& name, at::IntArrayRef shape)>;

// Asks `value_of` for each parameter of the model. A result may have any shape with as many
// elements.
ImportedWeights imported_weights(const ModelDescription& description, const ValueOf& value_of);

// The content of the model's checkpoint.
TensorFileContent describe_import(const ImportedModel& model);

// The index of a token in the list, or `otherwise`.
TokenId find_token(const Tokens& tokens, std::string_view token, TokenId otherwise = -1);

// Names each empty token, and each but the last of equal ones, as a filler. Returns how many.
std::size_t name_fillers(Tokens& tokens);

// Reads a file that must hold one JSON mapping.
Json read_json_mapping(const Path& path);

}  // namespace onmt
