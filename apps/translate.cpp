#include "onmt/inference/jobs/translate.h"
#include "apps/run_command.h"

int main(int argc, char** argv) {
  onmt::run_command(onmt::Command::translate, argc, argv, [](const onmt::Recipe& recipe) {
    onmt::translate(onmt::translate_options(recipe));
    return 0;
  });
}
