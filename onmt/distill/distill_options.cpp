#include "onmt/distill/distill_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "data/base/errors.h"
#include "data/options/fields.h"
#include "onmt/formats/command_options.h"
#include "onmt/options/recipe.h"

namespace onmt {
namespace {

Fields<ShortlistSize> shortlist_size_fields() {
  return {field("shortlist_frequent", &ShortlistSize::frequent,
                "So many of the most frequent target tokens are on every sentence's shortlist."),
          field("shortlist_candidates", &ShortlistSize::candidates,
                "Each source token adds up to so many of its likeliest translations.")};
}

std::vector<OptionSpec> with_size_rows(std::vector<OptionSpec> rows) {
  std::ranges::copy(shortlist_size_fields().options(), std::back_inserter(rows));
  return rows;
}

// The options of onmt-translate under that key. They may change how it translates, but not what it
// reads or the form of its output.
yaml::Mapping nested_translation(const Recipe& recipe, const std::string& key) {
  yaml::Mapping options;
  if (!recipe.settings.has(key)) return options;
  const Tokens fixed = split_tokens(
      "config save_config model src tgt output resume part encoding format n_best with_score "
      "report_align score_only tokenized");
  for (auto& [name, words] : parse_mapping(recipe.settings.text(key), key)) {
    const OptionSpec* row = find_option(recipe.groups, Command::translate, name);
    if (row == nullptr)
      throw UsageError(fmt::format("{}: '{:.80}' is no option of onmt-translate", key, name));
    if (std::ranges::count(fixed, name) > 0)
      throw UsageError(fmt::format("{} cannot set {}; remove it", key, name));
    Settings().set(*row, words, Origin::recipe, key);
    options[name] = std::move(words);
  }
  return options;
}

}  // namespace

std::vector<OptionSpec> distill_rows() {
  using namespace option_kinds;
  return with_size_rows(
      {words("teacher",
             "Train on this model's translations of the training sources, and of any corpus that "
             "has only path_txt. It takes what onmt-translate's model takes."),
       mapping("teacher_options",
               "The teacher's options of onmt-translate, such as `{beam_size: 4}`. Unless they say "
               "otherwise, precision is auto and batch_size is 256.")});
}

std::vector<OptionSpec> shortlist_rows() {
  using namespace option_kinds;
  return with_size_rows(
      {also_as("m", path("model", "", "As for onmt-translate.")),
       words("src", "Files of text like that which will be translated."),
       words("tgt", "Their translations, line by line. Unset: the model translates them itself."),
       mapping("translate_options",
               "Without tgt, the options of onmt-translate, such as `{tgt_lang: de}`. Unless they "
               "say otherwise, precision is auto and beam_size is 1."),
       text("encoding", "Of src and tgt, as for a corpus."),
       choice("on_invalid", "error", "error skip replace",
              "For a line that is not valid text: stop, leave its pair out, or read its bad bytes "
              "as U+FFFD."),
       integer("n_sample", "1000000", {.min = 2},
               "Learn from at most so many pairs, spread over all. Each takes about 500 bytes."),
       also_as("o", path("output", "", "The checkpoint to write."))});
}

DistillOptions distill_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  const Words teachers = settings.words_or_none("teacher");
  DistillOptions options{
      .teachers = {teachers.begin(), teachers.end()},
      .translation = nested_translation(recipe, "teacher_options"),
      .releases = !teachers.empty() || settings.text_or("preset", "") == "student",
      .shortlist = shortlist_size_fields().read(settings)};
  if (teachers.empty()) warn_of_idle(settings, "teacher_options", "there is no teacher");
  if (!options.releases) {
    warn_of_idle(settings, "shortlist_frequent shortlist_candidates",
                 "it is for teacher or preset student");
  }
  return options;
}

ShortlistOptions shortlist_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  const Words sources = settings.words_or_none("src");
  const Words targets = settings.words_or_none("tgt");
  ShortlistOptions options{
      .model = inspected_model(recipe),
      .output = output_path(settings),
      .texts = {{sources.begin(), sources.end()}, {targets.begin(), targets.end()}},
      .format = text_format(settings),
      .most_pairs = settings.count("n_sample"),
      .size = shortlist_size_fields().read(settings),
      .translation = nested_translation(recipe, "translate_options")};
  if (sources.empty()) throw UsageError("-src is missing; give text in the source language");
  if (targets.empty()) {
    if (!options.format.encoding.empty())
      throw UsageError("without tgt, src must be in UTF-8; convert it, and leave out encoding");
    options.translation.try_emplace("on_invalid", settings.words("on_invalid"));
    return options;
  }
  if (targets.size() != sources.size()) {
    throw UsageError(fmt::format("src has {} files and tgt has {}; give one for each",
                                 sources.size(), targets.size()));
  }
  warn_of_idle(settings, "translate_options", "tgt has the translations");
  return options;
}

}  // namespace onmt
