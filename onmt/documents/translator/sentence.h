#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onmt/documents/text/protection.h"
#include "onmt/documents/text/tag_projection.h"
#include "onmt/documents/translator/glossary.h"
#include "onmt/documents/translator/sentence_model.h"

// One sentence of a segment on its way through the model.
namespace onmt {

// The model reads the sentence without its tags, and with a stand-in such as X1 for each inline
// that is a word. Most models copy such a name, and bend the sentence around it as around a noun.
class Sentence {
 public:
  // The arguments outlive this object.
  Sentence(std::span<const SegmentWord> source, const ProtectedSegment& segment,
           SentenceSplitter& splitter);

  // The sentence alone, as a TranslationMemory takes it, and what that has answered.
  [[nodiscard]] Inlines inlines() const;
  void take_remembered(const Inlines& translation);

  // With marks, the model is told the terms, and then perhaps `may_inflect` them. Returns how many
  // are required.
  std::size_t require_terms(const Glossary& glossary, const std::optional<TermMarks>& marks,
                            bool may_inflect);

  // What to ask the model next, if anything. A free search comes first, since it is cheaper and
  // reads better. A constrained one follows only if that has a fault.
  [[nodiscard]] std::optional<SentenceRequest> next_request() const;
  void take_result(const SentenceResult& result);

  [[nodiscard]] bool is_translated() const { return draft_.has_value(); }
  [[nodiscard]] double score() const { return draft_ ? draft_->score : 0; }
  [[nodiscard]] bool has_failed() const { return has_letters_ && !draft_; }
  // The pair whose attention `finish` needs, if it does.
  [[nodiscard]] std::optional<BothSides<WordedText>> pair_to_align() const;
  // Puts in what the model has left out. The gap of its first word is left to the caller. If there
  // is no translation, the result is a copy of the source. Call it once.
  AlignedSentence finish(WordAttention attention, Flags& flags);

 private:
  struct StandIn {
    std::size_t word;  // Its index in the source.
    std::string name;  // Empty once the names have run out.
  };
  struct Term {
    std::size_t word;  // The source's word that it starts in.
    std::span<const std::string> translations;
    std::size_t begin;  // In plain_, in bytes.
    std::size_t size;
    bool may_inflect;

    [[nodiscard]] bool is_same(const Term& other) const {
      return translations.data() == other.translations.data();
    }
  };
  // A translation, and what is wrong with it.
  struct Draft {
    std::vector<SegmentWord> words;
    std::vector<std::size_t> missing_stand_ins;  // Indices into stand_ins_.
    std::vector<std::size_t> missing_terms;
    std::size_t repeats = 0;       // Of stand-ins; they are left out of the words.
    bool is_out_of_order = false;  // Placeholders that take their arguments in turn have moved.
    bool is_cut_off = false;
    bool is_copy = false;
    double score = 0;

    [[nodiscard]] std::size_t faults() const {
      return missing_stand_ins.size() + missing_terms.size() + repeats + (is_out_of_order ? 1 : 0);
    }
  };

  [[nodiscard]] const StandIn& stand_in_of(std::size_t piece) const;
  [[nodiscard]] WordedText worded(std::span<const SegmentWord> words) const;
  [[nodiscard]] Draft read(std::string_view output) const;
  // Fills `shares` from the attention, or without any from the words' positions.
  void share_out(WordAttention attention, AlignedSentence& result) const;
  // Puts a word beside the translation of the source's word before `origin`.
  void insert(SegmentWord word, std::size_t origin, AlignedSentence& result) const;

  std::span<const SegmentWord> source_;
  const ProtectedSegment* segment_;
  SentenceSplitter* splitter_;
  bool has_letters_ = false;  // Else it is copied.
  std::vector<StandIn> stand_ins_;
  std::vector<Term> terms_;
  std::string plain_;  // The source with its stand-ins.
  std::string input_;  // The same, with any marks of terms.
  std::size_t searches_ = 0;
  bool is_settled_ = false;
  bool is_out_of_memory_ = false;
  std::optional<Draft> draft_;  // The best so far.
};

}  // namespace onmt
