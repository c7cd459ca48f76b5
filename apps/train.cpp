#include "onmt/train/train.h"

#include "apps/run_command.h"

int main(int argc, char** argv) {
  return onmt::run_command(onmt::Command::train, argc, argv, [](onmt::Recipe& recipe) {
    const int signal = onmt::train(onmt::train_options(recipe));
    return signal == 0 ? 0 : 128 + signal;
  });
}
