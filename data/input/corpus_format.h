#pragma once

#include <any>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/input/pair_reader.h"
#include "data/options/settings.h"

// The table of the file formats that a corpus can have. Everything that depends on the format goes
// through its descriptor, so a new format is one source file, its function declared below, and a
// row in corpus_formats().
namespace onmt {

struct CorpusInput;

struct CorpusFormat {
  std::string_view name;  // The manifest stores it.
  // The keys that name the corpus's files, one for each file. A recipe chooses the format by
  // giving them.
  std::vector<OptionSpec> path_options;
  // Further keys of a corpus, which only this format reads.
  std::vector<OptionSpec> own_options;
  // Whether the reader uses src_lang and tgt_lang. If so, changing them makes the shards stale.
  bool uses_languages = false;
  bool has_markup = false;  // Whether it has inline elements, which keep_markup decides about.
  // In messages, this stands between a file's name and TextPair::line.
  std::string_view before_line = ":";
  // Checks the format's options and stores them in `input`, whose other members are already set.
  // Throws a UsageError that starts with `place`. Null if there is nothing to read or check.
  void (*read_options)(const Settings& settings, std::string_view place,
                       CorpusInput& input) = nullptr;
  std::unique_ptr<PairReader> (*open)(const CorpusInput& input) = nullptr;
};

// Two files that pair up line by line. One may go on with blank lines after the other has ended.
const CorpusFormat& paired_format();
// A table with a pair in each row, as corpus tools or spreadsheets write it.
const CorpusFormat& tsv_format();
// A translation memory, with a pair for each translation unit.
const CorpusFormat& tmx_format();
// The files of software and of translation tools, with a pair for each translated message.
const CorpusFormat& po_format();
const CorpusFormat& mo_format();
const CorpusFormat& xliff_format();
// A JSON object on each line, or a Parquet file, with a pair in two named fields of each record.
const CorpusFormat& jsonl_format();
const CorpusFormat& parquet_format();
// One file of lines for a language model, each of which is a target.
const CorpusFormat& plain_format();

// What a reader of records finds if they are lists of messages.
inline constexpr std::string_view kConversationFinding = "conversations";

// The reasons for which the readers of catalogues and XLIFF drop a pair, beside those in
// text_pair.h.
inline constexpr std::string_view kCatalogHeader = "catalog_header";
inline constexpr std::string_view kOtherPluralForm = "other_plural_form";
inline constexpr std::string_view kSystemDependent = "system_dependent";

// All formats, in the order of the help.
std::span<const CorpusFormat* const> corpus_formats();

// Where a corpus's text is, and how to read it.
struct CorpusInput {
  const CorpusFormat* format = &paired_format();
  // One for each of the format's path_options. Paired files may have their alignments as a third.
  std::vector<Path> files;
  TextFormat text;
  BothSides<std::string> languages;  // Empty unless the format uses them.
  bool keeps_markup = false;
  // The format's own struct of options, such as TsvOptions. Empty means its defaults.
  std::any options;
  // The same options as the manifest stores them, without those that are unset.
  std::map<std::string, std::string> stored_options;

  // For paired files. OpenNMT-py's recipes write "" or None for no file, which adds none.
  void add_alignments(const std::string& path);
  [[nodiscard]] bool has_alignments() const { return stored_options.contains(kAlignedKey); }
  [[nodiscard]] const Path& file_of(Side side) const {
    return files.at(side == Side::target && files.size() > 1 ? 1 : 0);
  }

  static constexpr const char* kAlignedKey = "aligned";
};

// The `open` of a class that is constructed from the input.
template <class Reader>
std::unique_ptr<PairReader> open_reader(const CorpusInput& input) {
  return std::make_unique<Reader>(input);
}

inline std::unique_ptr<PairReader> open_pairs(const CorpusInput& input) {
  return input.format->open(input);
}

// The keys of all formats: first those that name files, then the formats' own.
std::vector<OptionSpec> corpus_format_rows();

// Finds the format whose path keys a corpus's settings hold. Throws a UsageError that starts with
// `place` unless they hold all keys of exactly one format.
const CorpusFormat& choose_corpus_format(const Settings& corpus, std::string_view place);

}  // namespace onmt
