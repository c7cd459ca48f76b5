#include "onmt/inference/jobs/translate.h"
#include "apps/run_command.h"
#include "data/base/process.h"
#include "onmt/inference/jobs/model_defaults.h"

int main(int argc, char** argv) {
  onmt::end_with_parent();
  onmt::run_command(onmt::Command::translate, argc, argv, [](onmt::Recipe& recipe) {
    onmt::translate(onmt::options_with_model_defaults(recipe, /*takes_precision=*/true));
    return 0;
  });
}
