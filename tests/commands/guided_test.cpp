// Training with word alignments, terms and tags, as a user runs it.

#include <fmt/format.h>

#include "data/base/random.h"
#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

// Each target is its source backwards, and in other words.
struct AlignedCorpus : ScratchFolder {
  AlignedCorpus() {
    Random random(1);
    std::string source;
    std::string target;
    std::string links;
    for (int pair = 0; pair < 600; ++pair) {
      std::vector<std::uint64_t> words(3 + random.below(4));
      for (std::uint64_t& word : words) word = random.below(12);
      for (std::size_t at = 0; at < words.size(); ++at) {
        const char end = at + 1 == words.size() ? '\n' : ' ';
        source += fmt::format("s{}{}", words[at], end);
        target += fmt::format("t{}{}", words[words.size() - 1 - at], end);
        links += fmt::format("{}-{}{}", at, words.size() - 1 - at, end);
      }
    }
    write_file("source", source);
    write_file("target", target);
    write_file("links", links);
    write_file("terms", "s1\tt1\ns2\tt2\n");
    write_file("model.yaml", R"(
preset: transformer-tiny
layers: 2
hidden_size: 32
transformer_ff: 32
batch_size: 512
warmup_steps: 20
threads: 1
seed: 1
)");
    write_file("recipe.yaml", read_file("model.yaml") + R"(
data:
  a: {path_src: source, path_tgt: target, path_align: links}
valid_split: 50
dedupe: true
transforms: [terminology, inlinetags, tokenize]
termbase_path: terms
tags_dictionary_path: terms
term_example_ratio: 0.5
alignment_layer: -1
alignment_heads: 1
save_data: run/data
save_model: run/model
)");
  }
};

double last_alignment_loss(const Path& save_model) {
  return read_events(save_model, "valid").back().at("align_xent");
}

TEST_CASE_METHOD(AlignedCorpus,
                 "a guided run learns to align, resumes exactly, and says so in its checkpoint") {
  run_ok(train("-lambda_align 1 -train_steps 200 -save_model whole/model"));
  run_ok(train("-lambda_align 1e-9 -train_steps 200 -save_model loose/model"));
  CHECK(last_alignment_loss("whole/model") < 0.8 * last_alignment_loss("loose/model"));

  run_ok(train("-lambda_align 1 -train_steps 77"));
  run_ok(train("-lambda_align 1 -train_steps 200"));
  CHECK((tensor_bytes(checkpoint("run", 200)) == tensor_bytes(checkpoint("whole", 200))));

  run_ok("onmt-model release -model run/model -output released");
  const Json heads{{"layer", 1}, {"heads", 1}};
  const Json marks = metadata("released", "pipeline").at("marks");
  CHECK(Json::parse(run_ok("onmt-model info -model released").out).at("alignment") == heads);
  CHECK(marks.at("terms")[0] == "｟src_term_start｠");
  const Tokens known = metadata("released", "vocabulary").at("src").at("tokens");
  CHECK(std::ranges::count(known, "｟ph_23_std｠") == 1);

  // A model that is tuned without them keeps both.
  write_file("tune.yaml", "{data: {a: {path_src: source, path_tgt: target}}, preset: finetune}");
  run_ok(
      "onmt-train -config tune.yaml -train_from released -train_steps 1 -save_model tuned/model");
  CHECK(metadata(checkpoint("tuned", 1), "alignment") == heads);
  CHECK(metadata(checkpoint("tuned", 1), "pipeline").at("marks") == marks);
}

TEST_CASE_METHOD(AlignedCorpus,
                 "flag-style shards hold alignments, which change nothing unless they are used") {
  const std::string files =
      "onmt-preprocess -share_vocab -train_src source -train_tgt target -valid_src source "
      "-valid_tgt target ";
  run_ok(files + "-train_align links -valid_align links -save_data with/data");
  run_ok(files + "-save_data without/data");
  const std::string start = "onmt-train -config model.yaml -train_steps 5 ";
  CHECK_THAT(run_ok(start + "-data with/data -save_model with/model").err,
             ContainsSubstring("alignments of corpus train have no effect"));
  run_ok(start + "-data without/data -save_model without/model");
  CHECK((tensor_bytes(checkpoint("with", 5)) == tensor_bytes(checkpoint("without", 5))));

  run_ok(start + "-data with/data -lambda_align 0.5 -pretokenize -save_model guided/model");
  CHECK(last_alignment_loss("guided/model") > 0);
  CHECK(read_events("guided/model", "train").back().contains("align_xent"));
  CHECK_THAT(run(start + "-data without/data -lambda_align 0.5 -save_model other/model").err,
             ContainsSubstring("lambda_align needs word alignments"));
}

TEST_CASE_METHOD(AlignedCorpus, "a dictionary the wrong way round and a lemmatizer get warnings") {
  const std::string command = "onmt-preprocess -config recipe.yaml ";
  CHECK_THAT(run_ok(command).err, !ContainsSubstring("termbase_path"));
  write_file("terms", "t1\ts1\n");
  CHECK_THAT(run_ok(command + "-src_spacy_language_model en").err,
             ContainsSubstring("no pair of a sample has an entry of termbase_path") &&
                 ContainsSubstring("src_spacy_language_model has no effect"));
}

}  // namespace
}  // namespace onmt::test
