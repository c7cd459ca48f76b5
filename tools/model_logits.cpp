// model-logits MODEL SOURCES TARGETS [OUTPUT], for comparisons with other toolkits. Each pair takes
// training's path in fp32. Its ids are printed as a line of JSON, and OUTPUT gets the logits of all
// pairs as raw floats.

#include <c10/core/GradMode.h>

#include <fstream>
#include <iostream>

#include "data/base/json.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/ops/ops.h"
#include "onmt/preprocess/corpus.h"
#include "transforms/tokenizers/published.h"

namespace {

void write_logits(const char* model_path, std::istream& sources, std::istream& targets,
                  std::optional<onmt::File> output) {
  const onmt::TensorFile file(model_path);
  onmt::ModelDescription description = onmt::read_model_description(file);
  description.vocabularies = onmt::PublishedOptions::from(description.pipeline.options)
                                 .with_start_token(description.vocabularies);
  const auto model = description.make_model(at::kFloat);
  if (output) onmt::read_weights(file, model->parameters());
  const c10::NoGradGuard no_gradients;
  const auto write_pair = [&](const onmt::EncodedPair& pair, std::string_view dropped) {
    if (!dropped.empty()) throw std::runtime_error("a pair is dropped: " + std::string(dropped));
    onmt::Pass pass;
    pass.source.add(pair.source);
    pass.target.add(pair.target, description.vocabularies.target.specials().start);
    std::cout << onmt::Json{{"source", pass.source.ids}, {"target", pass.target.ids}} << '\n';
    if (!output) return;
    const at::Tensor logits = onmt::ops::linear(model->run(pass), model->output_layer());
    output->write({static_cast<const char*>(logits.const_data_ptr()), logits.nbytes()});
  };
  onmt::PairEncoder encoder(description.pipeline, description.vocabularies);
  for (std::string source, target; getline(sources, source) && getline(targets, target);) {
    const onmt::TextPair pair{.source = source, .target = target};
    encoder.encode({&pair, 1}, std::nullopt, write_pair);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 5)
    throw std::runtime_error("usage: model-logits MODEL SOURCES TARGETS [OUTPUT]");
  std::ifstream sources(argv[2]);
  std::ifstream targets(argv[3]);
  if (!sources || !targets) throw std::runtime_error("cannot read the sources or the targets");
  write_logits(argv[1], sources, targets,
               argc == 5 ? std::optional(onmt::File::create(argv[4])) : std::nullopt);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
