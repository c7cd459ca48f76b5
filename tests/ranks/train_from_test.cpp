#include "tests/commands/word_model.h"
#include "tests/ranks/two_ranks.h"

namespace onmt::test {
namespace {

TEST_CASE_METHOD(WordModel, "two ranks fine-tune a released model on new words as one does") {
  const std::string command =
      "onmt-train -config new.yaml -train_from released -preset finetune -update_vocab -seed 2 "
      "-train_steps 3 -warmup_steps 1 -learning_rate 0.01 ";
  const std::string of_two = command + "-save_model two/model";
  run_ok("onmt-model release -m base/model -o released; " + two_ranks(of_two, of_two));
  run_ok(command + "-save_model one/model -accum_count 2");
  check_same_losses("two", "one");
  CHECK(read_events("two/model", "valid").at(0)["step"] == 0);
}

}  // namespace
}  // namespace onmt::test
