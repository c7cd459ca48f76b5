#include "onmt/serve/serve.h"
#include "apps/run_command.h"

int main(int argc, char** argv) {
  onmt::run_command(onmt::Command::serve, argc, argv, [](onmt::Recipe& recipe) {
    onmt::serve(recipe.settings);
    return 0;
  });
}
