#include "transforms/subwords/json_conversion.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <sentencepiece_model.pb.h>
#include <simdutf.h>

#include <algorithm>
#include <tuple>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/unicode.h"

namespace onmt {
namespace {

using ProtoPiece = sentencepiece::ModelProto::SentencePiece;
using TokenPlaces = absl::flat_hash_map<std::string_view, std::size_t>;

// With the pieces outside its restriction marked as unused, as the library would mark them.
sentencepiece::ModelProto proto_of(const SubwordModel& model) {
  sentencepiece::ModelProto proto;
  if (!proto.ParseFromString(model.bytes())) throw std::logic_error("not a SentencePiece model");
  const absl::flat_hash_set<std::string_view> allowed(model.restriction().begin(),
                                                      model.restriction().end());
  for (ProtoPiece& piece : *proto.mutable_pieces()) {
    if (!allowed.empty() && piece.type() == ProtoPiece::NORMAL &&
        !allowed.contains(piece.piece()) && count_characters(piece.piece()) > 1)
      piece.set_type(ProtoPiece::UNUSED);
  }
  return proto;
}

TokenPlaces places_of(const Tokens& tokens) {
  TokenPlaces places;
  for (const std::string& token : tokens) places.emplace(token, places.size());
  return places;
}

Json metaspace_for(const sentencepiece::ModelProto& proto) {
  return {{"type", "Metaspace"},
          {"replacement", kSpaceMark},
          {"prepend_scheme", proto.normalizer_spec().add_dummy_prefix() ? "always" : "never"},
          {"split", proto.trainer_spec().split_by_whitespace()}};
}

Json normalizer_for(const sentencepiece::NormalizerSpec& spec) {
  Json steps = Json::array();
  if (const std::string& rules = spec.precompiled_charsmap(); !rules.empty()) {
    std::string base64(simdutf::base64_length_from_binary(rules.size()), '\0');
    std::ignore = simdutf::binary_to_base64(rules.data(), rules.size(), base64.data());
    steps.push_back({{"type", "Precompiled"}, {"precompiled_charsmap", base64}});
  }
  if (spec.remove_extra_whitespaces()) {
    for (const auto& [pattern, content] : {std::pair(" {2,}", " "), {R"(\A | \z)", ""}})
      steps.push_back(
          {{"type", "Replace"}, {"pattern", {{"Regex", pattern}}}, {"content", content}});
  }
  return {{"type", "Sequence"}, {"normalizers", steps}};
}

// SentencePiece merges any two neighbours that make a piece, in the order of the pieces' scores.
Json merges_for(const absl::flat_hash_map<std::string_view, double>& scores, const Tokens& tokens) {
  std::vector<std::tuple<double, std::string_view, std::string_view>> merges;
  for (const std::string_view token : tokens) {
    for (std::string_view right = token; scores.contains(token) && !right.empty();) {
      take_character(right);
      const std::string_view left = token.substr(0, token.size() - right.size());
      if (scores.contains(left) && scores.contains(right))
        merges.emplace_back(-scores.at(token), left, right);
    }
  }
  std::ranges::stable_sort(merges, {}, [](const auto& merge) { return std::get<0>(merge); });
  Json pairs = Json::array();
  for (const auto& [rank, left, right] : merges) pairs.push_back(Json::array({left, right}));
  return pairs;
}

}  // namespace

Tokens sentence_piece_tokens(const SubwordModel& model) {
  Tokens tokens;
  const sentencepiece::ModelProto proto = proto_of(model);
  for (const ProtoPiece& piece : proto.pieces()) tokens.push_back(piece.piece());
  return tokens;
}

std::string restricted_sentence_piece(const SubwordModel& model) {
  return model.restriction().empty() ? model.bytes() : proto_of(model).SerializeAsString();
}

Json special_token_entry(const std::string& token, const Json& id) {
  return {{"id", id},        {"content", token}, {"special", true},    {"single_word", false},
          {"lstrip", false}, {"rstrip", false},  {"normalized", false}};
}

Json json_of_sentence_piece(const SubwordModel& model, const Tokens& tokens) {
  using sentencepiece::TrainerSpec;
  const sentencepiece::ModelProto proto = proto_of(model);
  const TrainerSpec& trainer = proto.trainer_spec();
  const bool is_unigram = trainer.model_type() == TrainerSpec::UNIGRAM;
  if ((!is_unigram && trainer.model_type() != TrainerSpec::BPE) ||
      trainer.treat_whitespace_as_suffix())
    throw UsageError(
        "tokenizer.json can express only SentencePiece's usual unigram and BPE models");
  const TokenPlaces places = places_of(tokens);
  if (!places.contains("<unk>")) throw DataError("the SentencePiece model has no piece <unk>");
  absl::flat_hash_map<std::string_view, double> scores;
  for (const ProtoPiece& piece : proto.pieces()) {
    const bool is_usable = piece.type() == ProtoPiece::NORMAL || piece.type() == ProtoPiece::BYTE ||
                           piece.type() == ProtoPiece::USER_DEFINED;
    if (is_usable && places.contains(piece.piece())) scores[piece.piece()] = piece.score();
  }
  Json added = Json::array();
  Json vocabulary;
  for (std::size_t id = 0; const std::string& token : tokens) {
    const bool is_special = !scores.contains(token);
    if (is_special) added.push_back(special_token_entry(token, id));
    if (is_unigram) {
      vocabulary.push_back(Json::array({token, is_special ? 0 : scores.at(token)}));
    } else {
      vocabulary[token] = id;
    }
    ++id;
  }
  Json cutter{{"type", is_unigram ? "Unigram" : "BPE"}, {"byte_fallback", trainer.byte_fallback()}};
  cutter["vocab"] = std::move(vocabulary);
  if (is_unigram) {
    cutter["unk_id"] = places.at("<unk>");
  } else {
    cutter.update(
        {{"unk_token", "<unk>"}, {"fuse_unk", true}, {"merges", merges_for(scores, tokens)}});
  }
  Json decoder = metaspace_for(proto);
  if (trainer.byte_fallback()) {
    decoder = {
        {"type", "Sequence"},
        {"decoders", Json::array({decoder, {{"type", "ByteFallback"}}, {{"type", "Fuse"}}})}};
  }
  Json tokenizer{{"version", "1.0"},
                 {"added_tokens", std::move(added)},
                 {"normalizer", normalizer_for(proto.normalizer_spec())},
                 {"pre_tokenizer", metaspace_for(proto)},
                 {"post_processor", nullptr},
                 {"decoder", decoder}};
  tokenizer["model"] = std::move(cutter);
  return tokenizer;
}

Json json_with_tokens(Json tokenizer, const Tokens& tokens) {
  const TokenPlaces places = places_of(tokens);
  const auto is_kept = [&](const Json& token) {
    return places.contains(token.get_ref<const std::string&>());
  };
  const auto keep_if = [](Json& list, const auto& keeps) {
    std::erase_if(list.get_ref<Json::array_t&>(), [&](const Json& each) { return !keeps(each); });
  };
  keep_if(tokenizer["added_tokens"], [&](const Json& added) { return is_kept(added["content"]); });
  for (Json& added : tokenizer["added_tokens"])
    added["id"] = places.at(added["content"].get<std::string>());
  tokenizer["post_processor"] = nullptr;  // It has ids too, and an export writes it anew.
  Json& model = tokenizer["model"];
  Json& vocabulary = model["vocab"];
  if (vocabulary.is_array()) {
    if (const Json unknown = model.value("unk_id", Json()); !unknown.is_null())
      model["unk_id"] = places.at(vocabulary.at(unknown.get<std::size_t>())[0].get<std::string>());
    keep_if(vocabulary, [&](const Json& entry) { return is_kept(entry[0]); });
    return tokenizer;
  }
  Json kept;
  for (const auto& [token, place] : places) {
    if (vocabulary.contains(token)) kept[token] = place;
  }
  vocabulary = std::move(kept);
  keep_if(model["merges"], [&](const Json& merge) {
    const Tokens pair =
        merge.is_string() ? split_tokens(merge.get<std::string>()) : merge.get<Tokens>();
    return places.contains(pair[0]) && places.contains(pair[1]) &&
           places.contains(pair[0] + pair[1]);
  });
  return tokenizer;
}

}  // namespace onmt
