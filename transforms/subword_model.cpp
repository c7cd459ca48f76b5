#include "transforms/subword_model.h"

#include <fmt/format.h>
#include <sentencepiece_processor.h>

#include <utility>

#include "data/errors.h"
#include "data/paths.h"

namespace onmt {
namespace {

constexpr std::uint64_t kMaxModelBytes = 1 << 28;

void require_ok(const sentencepiece::util::Status& status) {
  if (!status.ok()) throw RunError(fmt::format("SentencePiece failed: {}", status.message()));
}

}  // namespace

SubwordModel::SubwordModel(std::string bytes, std::string_view origin)
    : bytes_(std::move(bytes)),
      processor_(std::make_unique<sentencepiece::SentencePieceProcessor>()) {
  if (!processor_->LoadFromSerializedProto(bytes_).ok()) {
    throw DataError(fmt::format("{} is not a SentencePiece model; give its .model file", origin));
  }
}

SubwordModel::~SubwordModel() = default;

SharedSubwordModel SubwordModel::load(const Path& path) {
  return std::make_shared<SubwordModel>(read_whole_file(path, kMaxModelBytes), path.string());
}

Tokens SubwordModel::pieces() const {
  Tokens pieces;
  for (int id = 0; id < processor_->GetPieceSize(); ++id) {
    if (processor_->IsControl(id) || processor_->IsUnknown(id)) continue;
    pieces.emplace_back(processor_->IdToPiece(id));
  }
  return pieces;
}

bool SubwordModel::has_byte_fallback() const {
  return processor_->IsByte(processor_->PieceToId("<0x00>"));
}

Tokens SubwordModel::encode(std::string_view text) const {
  Tokens pieces;
  require_ok(processor_->Encode(text, &pieces));
  return pieces;
}

std::string SubwordModel::decode(std::span<const std::string> pieces) const {
  std::string text;
  require_ok(
      processor_->Decode(std::vector<std::string_view>(pieces.begin(), pieces.end()), &text));
  return text;
}

}  // namespace onmt
