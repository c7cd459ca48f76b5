// Takes onmt-train's options, draws batches without a model, and prints the tokens of both sides
// per second of processor time, over all threads.

#include <ctime>

#include "apps/run_command.h"
#include "onmt/train/loader/loader.h"
#include "onmt/train/options/train_options.h"

int main(int argc, char** argv) {
  onmt::run_command(onmt::Command::train, argc, argv, [](onmt::Recipe& recipe) {
    constexpr std::uint64_t kBuckets = 4;
    const onmt::TrainOptions options = onmt::train_options(recipe);
    const onmt::PreparedData data = onmt::prepare_new_run(options.data);
    onmt::Loader loader(data, options.loader, /*seed=*/1);
    // From here, one bucket is built for each that is taken.
    loader.await_next_bucket();
    for (std::size_t left = loader.plan().size(); left > 0; --left) loader.next();
    const std::clock_t start = std::clock();
    std::uint64_t tokens = 0;
    do {
      const onmt::EncodedPairs batch = loader.next();
      tokens += batch.source_tokens() + batch.predicted_tokens() - batch.size();
    } while (loader.position().bucket <= kBuckets);
    loader.await_next_bucket();
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    std::cout << static_cast<double>(tokens) / seconds << '\n';
    return 0;
  });
}
