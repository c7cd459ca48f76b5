#include "onmt/preprocess/preprocess.h"
#include "apps/run_command.h"

int main(int argc, char** argv) {
  onmt::run_command(onmt::Command::preprocess, argc, argv, [](onmt::Recipe& recipe) {
    onmt::run_preprocess(onmt::preprocess_options(recipe));
    return 0;
  });
}
