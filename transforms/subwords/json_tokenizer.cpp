#include "transforms/subwords/json_tokenizer.h"

#include <fmt/format.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/unicode.h"
#include "transforms/subwords/bpe_model.h"

namespace onmt {
namespace {

using AddedToken = JsonTokenizer::AddedToken;

std::string_view without_leading_white_space(std::string_view text) {
  for (std::string_view rest = text;
       !rest.empty() && u_isUWhiteSpace(take_character(rest).code) != 0;)
    text = rest;
  return text;
}

std::string_view without_trailing_white_space(std::string_view text) {
  std::size_t end = 0;
  for (std::string_view rest = text; !rest.empty();) {
    if (u_isUWhiteSpace(take_character(rest).code) == 0) end = text.size() - rest.size();
  }
  return text.substr(0, end);
}

// Calls on_added(id) for each added token, and on_text(text, whether it starts the whole) for what
// lies between them.
template <class OnText, class OnAdded>
void split_at_added(std::string_view text, std::span<const AddedToken> added, const OnText& on_text,
                    const OnAdded& on_added) {
  bool is_start = true;
  for (std::size_t at = 0; at < text.size() && !added.empty();) {
    const auto found = std::ranges::find_if(
        added,
        [rest = text.substr(at)](const AddedToken& each) { return rest.starts_with(each.text); });
    if (found == added.end()) {
      ++at;
      continue;
    }
    const std::string_view before =
        found->strips_left ? without_trailing_white_space(text.substr(0, at)) : text.substr(0, at);
    if (!before.empty()) on_text(before, is_start);
    on_added(found->id);
    is_start = false;
    text.remove_prefix(std::exchange(at, 0) + found->text.size());
    if (found->strips_right) text = without_leading_white_space(text);
  }
  if (!text.empty()) on_text(text, is_start);
}

// Older files do not name the model's type.
bool is_unigram_model(const Json& model) {
  const char* without_merges = model.at("vocab").is_array() ? "Unigram" : "WordPiece";
  const std::string type = model.value("type", model.contains("merges") ? "BPE" : without_merges);
  if (type != "Unigram" && type != "BPE")
    throw DataError(fmt::format("its model {:.80} is not implemented", type));
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix", "dropout"}) {
    const Json value = model.value(key, Json());
    if (!value.is_null() && value != 0 && value != Json(""))
      throw DataError(fmt::format("its model's {} is not implemented", key));
  }
  return type == "Unigram";
}

}  // namespace

JsonTokenizer::JsonTokenizer(std::string bytes, std::string_view origin)
    : SubwordModel(std::move(bytes), {}) {
  try {
    Json file = parse_json(this->bytes());
    const Json model = std::move(file.at("model"));
    const bool has_scores = is_unigram_model(model);
    if (has_scores == model.contains("merges"))
      throw DataError("its model's type and its merges disagree");
    read_tokens(model, file.value("added_tokens", Json::array()));
    falls_back_to_bytes_ = model.value("byte_fallback", false);
    if (!has_scores) read_merges(model);
    make_normalizer(file["normalizer"]);
    make_pre_tokenizer(file["pre_tokenizer"]);
    make_decoder(file["decoder"]);
    components_ = std::make_shared<const Json>(std::move(file));
  } catch (const Json::exception& error) {
    throw DataError(fmt::format("{} is no Hugging Face tokenizer ({:.200})", origin, error.what()));
  } catch (const DataError& error) {
    throw DataError(fmt::format("cannot use {}: {}", origin, error.what()));
  }
}

void JsonTokenizer::read_tokens(const Json& model, const Json& added) {
  const Json& vocabulary = model.at("vocab");
  const std::size_t most = (2 * (vocabulary.size() + added.size())) + 1024;
  const auto put = [&](const Json& id, std::string token) {
    if (!id.is_number_unsigned() || id >= most || token.empty())
      throw DataError(fmt::format("the token '{:.80}' is empty or has an impossible id", token));
    tokens_.resize(std::max(tokens_.size(), id.get<std::size_t>() + 1));
    tokens_[id.get<std::size_t>()] = std::move(token);
  };
  if (model.contains("merges")) {
    for (const auto& [token, id] : vocabulary.items()) put(id, token);
  } else {
    for (const Json& entry : vocabulary) {
      put(scores_.size(), entry.at(0));
      scores_.push_back(entry.at(1));
    }
    if (scores_.empty()) throw DataError("its vocabulary is empty");
    unknown_score_ = std::ranges::min(scores_) - 10;
  }
  for (const Json& each : added) {
    const std::string text = each.at("content");
    put(each.at("id"), text);
    if (each.value("special", false)) {
      specials_.push_back(text);
      continue;
    }
    if (each.value("single_word", false))
      throw DataError(fmt::format("single_word, which '{:.80}' has, is not implemented", text));
    added_.push_back({.text = text,
                      .id = each.at("id"),
                      .strips_left = each.value("lstrip", false),
                      .strips_right = each.value("rstrip", false),
                      .is_normalized = each.value("normalized", true)});
  }
  std::ranges::sort(specials_);
  std::ranges::stable_sort(added_, std::greater(),
                           [](const AddedToken& each) { return each.text.size(); });
  for (std::int32_t id = 0; const std::string& token : tokens_) {
    if (!token.empty() && !is_special(token)) ids_[token] = id;
    ++id;
  }
  for (const auto& [token, id] : ids_) {
    if (std::cmp_less(id, scores_.size())) sorted_.push_back(id);
  }
  std::ranges::sort(sorted_, {}, [&](std::int32_t id) -> const std::string& {
    return tokens_[static_cast<std::size_t>(id)];
  });
}

void JsonTokenizer::read_merges(const Json& model) {
  fuses_unknowns_ = model.value("fuse_unk", false);
  prefers_whole_words_ = model.value("ignore_merges", false);
  for (std::int32_t rank = 0; const Json& merge : model.at("merges")) {
    const Tokens pair =
        merge.is_string() ? split_tokens(merge.get<std::string>()) : merge.get<Tokens>();
    if (pair.size() != 2) throw DataError(fmt::format("the merge {:.80} is no pair", merge.dump()));
    const auto is_usable = [&](const std::string& token) {
      if (is_ordinary(token) || is_special(token)) return is_ordinary(token);
      throw DataError(fmt::format("a merge has '{:.80}', which the vocabulary lacks", token));
    };
    if (is_usable(pair[0]) && is_usable(pair[1]) && is_usable(pair[0] + pair[1]))
      ranks_[{id_of(pair[0]), id_of(pair[1])}] = rank++;
  }
}

Tokens JsonTokenizer::pieces() const {
  Tokens usable;
  std::ranges::copy_if(tokens_, std::back_inserter(usable), [&](const std::string& token) {
    return is_ordinary(token) && token.find_first_of(" \t\r\n") == std::string::npos;
  });
  return usable;
}

bool JsonTokenizer::is_special(std::string_view token) const {
  return std::ranges::binary_search(specials_, token, std::less<>());
}

std::int32_t JsonTokenizer::id_of(std::string_view token) const {
  const auto found = ids_.find(token);
  return found == ids_.end() ? kUnknown : found->second;
}

// Viterbi's search. Of equal scores, the path whose last piece is longer wins.
std::vector<std::string_view> JsonTokenizer::best_path(std::string_view word) const {
  struct Best {
    double score = -std::numeric_limits<double>::infinity();
    std::size_t start = 0;
  };
  std::vector<Best> best(word.size() + 1);
  best[0].score = 0;
  for (std::string_view rest = word; !rest.empty();) {
    const std::size_t start = word.size() - rest.size();
    const std::size_t character = take_character(rest).bytes.size();
    const auto offer = [&](std::size_t length, double score) {
      if (Best& to = best[start + length]; best[start].score + score > to.score)
        to = {.score = best[start].score + score, .start = start};
    };
    // The pieces that start with the next `length` bytes, of which the shortest comes first.
    std::span<const std::int32_t> candidates = sorted_;
    for (std::size_t length = 1; start + length <= word.size() && !candidates.empty(); ++length) {
      const auto last_byte = [&](std::int32_t id) {
        return static_cast<unsigned char>(tokens_[static_cast<std::size_t>(id)][length - 1]);
      };
      candidates = std::ranges::equal_range(
          candidates, static_cast<unsigned char>(word[start + length - 1]), {}, last_byte);
      if (candidates.empty() || tokens_[static_cast<std::size_t>(candidates[0])].size() > length)
        continue;
      offer(length, scores_[static_cast<std::size_t>(candidates[0])]);
      candidates = candidates.subspan(1);
    }
    offer(character, unknown_score_);
  }
  std::vector<std::string_view> path;
  for (std::size_t end = word.size(); end > 0; end = best[end].start)
    path.push_back(word.substr(best[end].start, end - best[end].start));
  std::ranges::reverse(path);
  return path;
}

std::vector<std::string_view> JsonTokenizer::merged(std::string_view word) const {
  if (prefers_whole_words_ && is_ordinary(word)) return {word};
  const MergeRank rank = [&](std::string_view left,
                             std::string_view right) -> std::optional<double> {
    const auto found = ranks_.find({id_of(left), id_of(right)});
    return found == ranks_.end() ? std::nullopt : std::optional<double>(found->second);
  };
  return merge_symbols(unmerged_symbols(word, /*follows_tokenizer=*/false), rank,
                       MergeStyle::sentencepiece, {});
}

std::vector<std::int32_t> JsonTokenizer::encode_word(std::string_view word) const {
  std::vector<std::int32_t> ids;
  for (const std::string_view piece : is_unigram() ? best_path(word) : merged(word)) {
    const auto byte_id = [&](char byte) {
      return id_of(byte_token(static_cast<unsigned char>(byte)));
    };
    if (is_ordinary(piece)) {
      ids.push_back(id_of(piece));
    } else if (falls_back_to_bytes_ && std::ranges::count(piece, kUnknown, byte_id) == 0) {
      std::ranges::transform(piece, std::back_inserter(ids), byte_id);
    } else if (!fuses_unknowns_ || ids.empty() || ids.back() != kUnknown) {
      ids.push_back(kUnknown);
    }
  }
  return ids;
}

JsonEncoder::JsonEncoder(const SharedSubwordModel& model)
    : model_(model_as<JsonTokenizer>(model)),
      normalizer_(make_normalizer(model_->components().at("normalizer"))),
      pre_tokenizer_(make_pre_tokenizer(model_->components().at("pre_tokenizer"))),
      decoder_(make_decoder(model_->components().at("decoder"))) {
  for (AddedToken added : model_->added_tokens()) {
    Tokens text{added.text};
    if (added.is_normalized) normalizer_(text, true);
    added.text = text[0];
    if (!added.text.empty())
      (added.is_normalized ? in_normalized_text_ : in_raw_text_).push_back(std::move(added));
  }
}

void JsonEncoder::encode_normalized(std::string_view text, bool starts_text, Tokens& tokens) {
  Tokens words{std::string(text)};
  pre_tokenizer_(words, starts_text);
  for (const std::string& word : words) {
    // The cache holds the ids as bytes.
    const std::string_view packed = cache_.find(word, [&] {
      const std::vector<std::int32_t> ids = model_->encode_word(word);
      std::string bytes(ids.size() * sizeof(std::int32_t), '\0');
      if (!ids.empty()) std::memcpy(bytes.data(), ids.data(), bytes.size());
      return bytes;
    });
    for (std::size_t at = 0; at < packed.size(); at += sizeof(std::int32_t)) {
      std::int32_t id = 0;
      std::memcpy(&id, &packed[at], sizeof id);
      tokens.push_back(
          id == JsonTokenizer::kUnknown ? "<unk>" : model_->tokens()[static_cast<std::size_t>(id)]);
    }
  }
}

bool JsonEncoder::drops_at_start(std::string_view text) const {
  Tokens with{std::string(take_character(text).bytes) + 'a'};
  Tokens without{"a"};
  normalizer_(with, true);
  normalizer_(without, true);
  return with == without;
}

void JsonEncoder::encode(std::string_view text, Tokens& tokens, bool is_start) {
  const auto add = [&](std::int32_t id) {
    tokens.push_back(model_->tokens()[static_cast<std::size_t>(id)]);
  };
  const auto normalize = [&](std::string_view raw, bool starts_text) {
    Tokens normalized{std::string(raw)};
    normalizer_(normalized, starts_text);
    // The library goes by offsets, so a text whose first character is dropped has no start.
    starts_text = is_start && starts_text && !drops_at_start(raw);
    split_at_added(
        normalized[0], in_normalized_text_,
        [&](std::string_view part, bool is_first) {
          encode_normalized(part, starts_text && is_first, tokens);
        },
        add);
  };
  split_at_added(text, in_raw_text_, normalize, add);
}

std::string JsonEncoder::decode(Tokens tokens) const {
  std::erase_if(tokens, [&](const std::string& token) { return !model_->is_ordinary(token); });
  for (const AddedToken& added : in_normalized_text_)
    std::ranges::replace(tokens, model_->tokens()[static_cast<std::size_t>(added.id)], added.text);
  decoder_(tokens, true);
  std::string text;
  for (const std::string& part : tokens) text += part;
  return text;
}

}  // namespace onmt
