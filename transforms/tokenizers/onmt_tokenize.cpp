// `onmt_tokenize`: gives the tokens that the OpenNMT Tokenizer gives. Its options are the entries
// of one mapping for each side, and are stored under keys such as src_onmttok_kwargs.mode.

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "data/base/errors.h"
#include "transforms/subwords/bpe_model.h"
#include "transforms/subwords/sentence_piece_model.h"
#include "transforms/tokenizers/onmt_case.h"
#include "transforms/tokenizers/tokenizers.h"

namespace onmt {
namespace {

template <class Options, class Visit>
void for_each_kwarg(Options& options, const Visit& visit) {
  visit("mode", options.mode);
  visit("joiner", options.joiner);
  visit("segment_alphabet", options.segment_alphabet);
  visit("joiner_annotate", options.joiner_annotate);
  visit("joiner_new", options.joiner_new);
  visit("spacer_annotate", options.spacer_annotate);
  visit("spacer_new", options.spacer_new);
  visit("no_substitution", options.no_substitution);
  visit("preserve_placeholders", options.preserve_placeholders);
  visit("preserve_segmented_tokens", options.preserve_segmented_tokens);
  visit("segment_case", options.segment_case);
  visit("segment_numbers", options.segment_numbers);
  visit("segment_alphabet_change", options.segment_alphabet_change);
  visit("case_markup", options.case_markup);
  visit("soft_case_regions", options.soft_case_regions);
}

void store_kwargs(const OnmtTokenizerOptions& options, Side side, OptionValues& values) {
  for_each_kwarg(options, [&](const char* name, const auto& value) {
    values[side_key(side, "onmttok_kwargs.") + name] = value;
  });
}

OnmtTokenizerOptions load_kwargs(const OptionValues& values, Side side) {
  OnmtTokenizerOptions options;
  for_each_kwarg(options, [&](const char* name, auto& value) {
    load_option(values, side_key(side, "onmttok_kwargs.") + name, value);
  });
  // A word of mixed case could not be restored.
  options.segment_case |= options.case_markup;
  return options;
}

// The words of a line, as the subword model sees them.
OnmtWords words_of_line(std::string_view line, const OnmtTokenizerOptions& options) {
  OnmtWords words = split_onmt_words(line, options);
  if (options.case_markup) lower_words(words);
  return words;
}

// Each of these returns whether the words are a value of that type.
bool parse_kwarg(const Words& words, Words& value) {
  value = words;
  return true;
}

bool parse_kwarg(const Words& words, std::string& value) {
  value = join_tokens(words);
  return words.size() == 1 && count_tokens(value) == 1 && value == trim_spaces(value) &&
         !may_need_flattening(value);
}

bool parse_kwarg(const Words& words, bool& value) {
  const auto parsed = parse_boolean(join_tokens(words));
  value = parsed.value_or(false);
  return parsed.has_value();
}

void set_kwarg(OnmtTokenizerOptions& tokenizer, const std::string& name, const Words& words,
               std::string_view key) {
  std::vector<std::string_view> names;
  for_each_kwarg(tokenizer, [&](std::string_view known, auto& value) {
    names.push_back(known);
    if (known != name || parse_kwarg(words, value)) return;
    throw UsageError(fmt::format("{}: {} cannot be '{:.80}'", key, name, join_tokens(words)));
  });
  // The Tokenizer's other switches do nothing while they are off.
  const Words switches =
      split_tokens("case_feature support_prior_joiners with_separators allow_isolated_marks");
  const bool is_switch = std::ranges::count(switches, name) > 0;
  if (std::ranges::count(names, name) > 0 ||
      (is_switch && parse_boolean(join_tokens(words)) == false)) {
    return;
  }
  throw UsageError(fmt::format("{}: '{:.80}' is not implemented{}", key, name,
                               is_switch ? "" : suggestion(name, names)));
}

OnmtTokenizerOptions read_kwargs(const Settings& settings, Side side, SubwordType type) {
  const std::string key = side_or_source_key(settings, side, "onmttok_kwargs");
  OnmtTokenizerOptions tokenizer;
  for (const auto& [name, words] : parse_mapping(settings.text_or(key, "{}"), key)) {
    if (words != Words{"None"}) set_kwarg(tokenizer, name, words, key);
  }
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw UsageError(fmt::format("{}: {}", key, rule));
  };
  require(std::ranges::count(split_tokens("none space char conservative aggressive"),
                             tokenizer.mode) > 0,
          "mode must be one of none, space, char, conservative, aggressive");
  require(!tokenizer.joiner_annotate || !tokenizer.spacer_annotate,
          "set joiner_annotate or spacer_annotate, not both");
  require(tokenizer.joiner_annotate || !tokenizer.joiner_new, "joiner_new needs joiner_annotate");
  require(tokenizer.spacer_annotate || !tokenizer.spacer_new, "spacer_new needs spacer_annotate");
  require(type != SubwordType::bpe || tokenizer.mode != "none",
          "BPE works on words, so mode must be space, conservative or aggressive");
  require(!tokenizer.case_markup || (tokenizer.mode != "none" && tokenizer.mode != "space"),
          "case_markup cuts words where their case changes, so mode must be conservative, "
          "aggressive or char");
  require_script_names(tokenizer.segment_alphabet, key);
  return tokenizer;
}

// The Tokenizer of one side.
class OnmtTokenizer {
 public:
  OnmtTokenizer(const TransformContext& context, Side side)
      : options_(load_kwargs(context.options, side)), dropout_(context.sampling[side].alpha) {
    const SharedSubwordModel& model = context.subword_models[side];
    if (context.subword_types[side] == SubwordType::bpe) merges_ = model_as<BpeModel>(model);
    if (context.subword_types[side] != SubwordType::sentencepiece) return;
    pieces_.emplace(model, context.sampling[side]);
    // With a SentencePiece model and no other option, the Tokenizer gives spm_encode's pieces.
    if (options_.mode == "none" && !options_.joiner_annotate && !options_.spacer_annotate) {
      options_.spacer_annotate = options_.no_substitution = true;
    }
  }

  Tokens tokenize(std::string_view line, Random* random) {
    OnmtWords words = words_of_line(line, options_);
    if (merges_ || pieces_) words = into_subwords(std::move(words), random);
    Tokens tokens;
    tokens.reserve(words.size());
    std::vector<CaseMarks> marks;
    if (options_.case_markup) marks = case_marks(words, options_.soft_case_regions);
    for (std::size_t at = 0; at < words.size(); ++at) {
      if (options_.case_markup) append_tokens(marks[at].before, tokens);
      const OnmtWord* previous = at == 0 ? nullptr : &words[at - 1];
      append_tokens(annotated(words[at], previous, at + 1 == words.size()), tokens);
      if (options_.case_markup) append_tokens(marks[at].after, tokens);
    }
    return tokens;
  }

  [[nodiscard]] std::string detokenize(const Tokens& tokens) const {
    std::string line;
    bool is_joined = true;
    CaseRestorer casing;
    for (std::string_view token : tokens) {
      if (options_.case_markup && casing.take_mark(token)) continue;
      const std::string_view mark = options_.spacer_annotate ? kSpaceMark : options_.joiner;
      const bool starts_marked = token.starts_with(mark);
      const bool joins_right = !options_.spacer_annotate && token.ends_with(mark);
      if (starts_marked) token.remove_prefix(mark.size());
      if (joins_right) token.remove_suffix(std::min(mark.size(), token.size()));
      if (!is_joined && starts_marked == options_.spacer_annotate) line += ' ';
      line += casing.restore(is_placeholder(token) ? std::string(token) : unescaped(token));
      is_joined = joins_right;
    }
    return line;
  }

 private:
  // The word with its joiners or spacer, and a space where they are not attached.
  [[nodiscard]] std::string annotated(const OnmtWord& word, const OnmtWord* previous,
                                      bool is_last) const {
    if (options_.spacer_annotate) {
      const bool is_spaced =
          previous == nullptr ? word.follows_space : !word.joins_left && !previous->joins_right;
      if (!is_spaced) return word.text;
      const bool stands_apart = word.is_preserved || options_.spacer_new;
      return std::string(kSpaceMark).append(stands_apart ? " " : "").append(word.text);
    }
    if (!options_.joiner_annotate) return word.text;
    const std::string gap =
        (word.is_preserved && !word.follows_space) || options_.joiner_new ? " " : "";
    return (word.joins_left && previous != nullptr ? options_.joiner + gap : "") + word.text +
           (word.joins_right && !is_last ? gap + options_.joiner : "");
  }

  OnmtWords into_subwords(OnmtWords words, Random* random) {
    OnmtWords subwords;
    for (OnmtWord& word : words) {
      OnmtWords parts;
      if (!is_placeholder(word.text)) {
        parts = merges_ ? by_merges(word, random) : by_pieces(word, random);
      }
      if (parts.empty()) {
        subwords.push_back(std::move(word));
        continue;
      }
      parts.front().joins_left = word.joins_left;
      parts.front().is_preserved |= word.joins_left && word.is_preserved;
      parts.back().joins_right = word.joins_right;
      parts.back().is_preserved |= word.joins_right && word.is_preserved;
      for (OnmtWord& part : parts) {
        part.is_later_subword = &part != parts.data();
        const bool follows_capital = part.is_later_subword && word.casing == Casing::capitalized;
        part.casing = follows_capital ? Casing::lower : word.casing;
      }
      std::ranges::move(parts, std::back_inserter(subwords));
    }
    return subwords;
  }

  OnmtWords by_merges(const OnmtWord& word, Random* random) const {
    // The list of allowed pieces has them with their joiners or spacers.
    const auto spell = [&](std::string_view piece, bool is_first, bool is_last) {
      if (options_.spacer_annotate) {
        // The Tokenizer looks up a word's later pieces with a spacer too.
        const bool is_spaced = !(is_first && word.joins_left) && !options_.spacer_new;
        return std::string(is_spaced ? kSpaceMark : "").append(piece);
      }
      const std::string joiner =
          options_.joiner_annotate && !options_.joiner_new ? options_.joiner : "";
      const bool joins_left = is_first && word.joins_left && !word.is_preserved;
      const bool joins_right = !is_last || (word.joins_right && !word.is_preserved);
      return (joins_left ? joiner : "") + std::string(piece) + (joins_right ? joiner : "");
    };
    const BpeModel::SplitOptions options{.dropout = {.probability = dropout_, .random = random},
                                         .follows_tokenizer = true,
                                         .spell = spell};
    OnmtWords parts;
    for (const std::string_view piece : merges_->split(word.text, options)) {
      parts.push_back({.text = std::string(piece), .joins_right = true});
    }
    return parts;
  }

  OnmtWords by_pieces(const OnmtWord& word, Random* random) {
    Tokens pieces;
    if (pieces_) pieces_->encode(word.text, random, pieces);
    OnmtWords parts;
    bool follows_lone_space = false;
    for (const std::string& piece : pieces) {
      if (piece.starts_with(kSpaceMark)) {
        follows_lone_space = piece == kSpaceMark;
        if (follows_lone_space) continue;
        parts.push_back({.text = piece.substr(kSpaceMark.size()), .follows_space = true});
      } else if (std::exchange(follows_lone_space, false)) {
        parts.push_back({.text = piece, .is_preserved = true, .follows_space = true});
      } else {
        parts.push_back({.text = piece, .joins_left = true});
      }
    }
    return parts;
  }

  OnmtTokenizerOptions options_;
  double dropout_;
  std::shared_ptr<const BpeModel> merges_;
  std::optional<PieceEncoder> pieces_;
};

class OnmtTokenize final : public Tokenizer {
 public:
  explicit OnmtTokenize(const TransformContext& context)
      : tokenizers_{{context, Side::source}, {context, Side::target}} {}

  void reverse(Tokens& target) const override {
    target = split_tokens(tokenizers_.target.detokenize(target));
  }

  void segment(Side side, Tokens& tokens, Random* random) override {
    tokens = tokenizers_[side].tokenize(join_tokens(tokens), random);
  }

 private:
  BothSides<OnmtTokenizer> tokenizers_;
};

WordSplitter onmt_word_splitter(const OptionValues& values, Side side) {
  return [options = load_kwargs(values, side)](std::string_view sentence, const auto& visit) {
    for (const OnmtWord& word : words_of_line(sentence, options)) {
      if (!is_placeholder(word.text)) visit(word.text);
    }
  };
}

TransformInstructions onmt_instructions(const TransformContext& /*context*/,
                                        const ExportedFiles& files) {
  return {fmt::format("cut it by the OpenNMT Tokenizer{}, under src_onmttok_kwargs of {}",
                      files.with_source_files, files.options_file),
          "detokenize it by the OpenNMT Tokenizer, under tgt_onmttok_kwargs"};
}

void read_onmt_options(const Settings& settings, const BothSides<SubwordType>& types,
                       OptionValues& values) {
  for (const Side side : kSides) {
    store_kwargs(read_kwargs(settings, side, types[side]), side, values);
  }
}

}  // namespace

TransformDescriptor onmt_tokenize_transform() {
  using namespace option_kinds;
  TransformOptions options{
      .rows = {mapping("src_onmttok_kwargs",
                       "The OpenNMT Tokenizer's options for onmt_tokenize. Unset: {mode: none}."),
               mapping("tgt_onmttok_kwargs", "The same for the target. Unset: the source's.")}};
  for (const Side side : kSides) {
    store_kwargs({}, side, options.defaults);
    for (const char* name : {"case_markup", "soft_case_regions"})
      options.stored_only_if_set.push_back(side_key(side, "onmttok_kwargs.") + name);
  }
  return {.name = kOnmtTokenize,
          .role = TransformRole::tokenizer,
          .options = std::move(options),
          .tokenizer = {.respells_pieces = true, .word_splitter = onmt_word_splitter},
          .make = make_transform<OnmtTokenize>,
          .instructions = onmt_instructions,
          .read_options = read_onmt_options};
}

}  // namespace onmt
