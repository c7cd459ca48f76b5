#pragma once

#include <map>
#include <string>
#include <vector>

#include "data/vocabulary.h"
#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/model/model.h"

namespace onmt {

// A token that two vocabularies have in common.
struct KeptToken {
  TokenId former_id = 0;
  TokenId id = 0;
};

// By text, specials included.
std::vector<KeptToken> kept_tokens(const Vocabulary& former, const Vocabulary& updated);

// Reads what a checkpoint holds for each of a model's parameters, whose vocabulary may have
// changed.
class StoredValues {
 public:
  // The file outlives this object.
  explicit StoredValues(const TensorFile& file) : file_(file) {}

  // From now on, the rows of the embeddings and the output layer go by token. The model has the
  // updated vocabularies, and the file the former.
  void carry_rows(const Model& model, const Vocabularies& former, const Vocabularies& updated);

  [[nodiscard]] const TensorFile& file() const { return file_; }
  [[nodiscard]] bool has_new_rows(const ops::Parameter& parameter) const {
    return by_token_.contains(&parameter);
  }

  // The tensor {prefix}{parameter's name}. `destination` is fp32, with the parameter's shape; the
  // rows of new tokens stay as they are.
  void read_into(const std::string& prefix, const ops::Parameter& parameter,
                 const at::Tensor& destination) const;
  void read_weights(const ParameterSet& parameters) const;

 private:
  struct Rows {
    TokenId former_count = 0;
    std::vector<KeptToken> kept;
  };

  const TensorFile& file_;
  std::map<const ops::Parameter*, Rows> by_token_;
};

}  // namespace onmt
