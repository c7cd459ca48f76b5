#pragma once

#include "onmt/model/model.h"
#include "onmt/model/pass_memory.h"

// OpenNMT's recurrent encoder-decoder with global attention: its cases of make_model and
// pass_bytes.

namespace onmt {

std::unique_ptr<Model> make_rnn(const ModelSpec& spec, const RnnSpec& rnn,
                                BothSides<TokenId> vocabulary_sizes, at::ScalarType compute_type,
                                at::Device device);
std::uint64_t rnn_pass_bytes(const PassMemory& pass, const RnnSpec& rnn,
                             const MicroBatchShape& shape, PassKind kind);

}  // namespace onmt
