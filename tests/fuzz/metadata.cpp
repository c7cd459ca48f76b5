// What a checkpoint says about its model and its run. The input has a line of JSON for each key.

#include <sstream>

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/train/resume/run_state.h"
#include "tests/fuzz/fuzz.h"
#include "transforms/pipeline.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  if (!is_valid_utf8(bytes)) return;  // The header could not hold it.
  TensorFileContent content;
  std::istringstream lines{std::string(bytes)};
  for (const char* key : {"model", "vocabulary", "pipeline", "run", "options"})
    std::getline(lines, content.metadata[key]);
  write_tensor_file("input", content);
  const TensorFile file("input");
  if (choice % 2 == 0) {
    const RunState state = RunState::read(file);
    require(RunState::from_text(state.to_text()).step == state.step);
    return;
  }
  const ModelDescription description = read_model_description(file);
  require(!description.options.summary().empty());
  Pipeline pipeline(description.pipeline);
  require_tidy(pipeline.restore(pipeline.apply_to_target("A cat, 12 DOGS.")));
}
