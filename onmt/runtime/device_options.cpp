#include "onmt/runtime/device_options.h"

#include <set>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/options/fields.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

Fields<DeviceOptions> device_fields() {
  return {
      field("device", &DeviceOptions::kind,
            "auto takes a GPU if there is one. If set, it overrides gpu_ranks, gpuid and gpu."),
      field(
          "threads", &DeviceOptions::threads, {.max = 1024},
          "Compute threads of each process. 0 follows OMP_NUM_THREADS, or else takes the "
          "process's share of the cores or of a container's quota, and fewer if memory is short."),
      field("kernels", &DeviceOptions::kernels,
            "On a GPU, auto uses each of our own kernels that passes a check at the start, and "
            "reference uses only LibTorch's operators, which launch many more."),
      option_kinds::size("memory_limit",
                         "Most memory that each process holds; on a GPU, of the card's memory. "
                         "Unset: nine tenths of what is available.")};
}

Fields<RankOptions> rank_fields() {
  using option_kinds::integers;
  constexpr Range kRanks{.min = -1, .max = 65536};
  return {
      field("world_size", &RankOptions::world_size, {.min = 1, .max = kRanks.max},
            "The number of ranks, which are started on this machine unless mpirun or srun has "
            "started them. Unset: as many as were started, else one for each listed GPU."),
      integers("gpu_ranks", kRanks,
               "Train on this machine's first GPUs, one for each number; -1 or an empty list is "
               "the CPU."),
      integers("gpuid", kRanks, "Train on these of this machine's GPUs."),
      field("timeout", &RankOptions::timeout_seconds, {.min = 1, .max = 1e6},
            "Seconds within which all ranks end when one hangs."),
      field("gradient_sum_dtype", &RankOptions::sum_type,
            "The type in which ranks sum their gradients. bf16 halves the traffic, and rounds each "
            "gradient to 8 bits.")};
}

std::vector<std::size_t> distinct_numbers(const Settings& settings, std::string_view key) {
  std::vector<std::size_t> numbers;
  if (mean_the_same(settings.words_or_none(key), {"-1"})) return numbers;
  for (const std::string& word : settings.words_or_none(key)) {
    const auto number = parse_number<std::size_t>(word);
    if (!number) throw UsageError(fmt::format("{} lists the CPU, -1, beside a GPU; choose", key));
    numbers.push_back(*number);
  }
  if (std::set(numbers.begin(), numbers.end()).size() < numbers.size())
    throw UsageError(fmt::format("{} lists a number twice; each rank needs its own GPU", key));
  return numbers;
}

// `key` is OpenNMT-py's option for choosing a GPU. It decides the kind unless `device` is given.
DeviceOptions device_options(const Settings& settings, std::string_view key, bool key_wants_gpu) {
  DeviceOptions options = device_fields().read(settings);
  options.memory_limit = parse_bytes(settings.text_or("memory_limit", ""));
  if (!settings.is_given(key)) return options;
  if (!settings.is_given("device")) {
    options.kind = key_wants_gpu ? DeviceKind::cuda : DeviceKind::cpu;
    options.asked_by = key;
  } else if (key_wants_gpu != (options.kind == DeviceKind::cuda)) {
    log::info("device is {}, which overrides {}", settings.text("device"), key);
  }
  return options;
}

// Whichever of gpuid and gpu_ranks lists the GPUs; gpuid if neither is given.
std::string_view gpu_list_key(const Settings& settings) {
  const std::size_t cards = distinct_numbers(settings, "gpuid").size();
  const std::size_t ranks = distinct_numbers(settings, "gpu_ranks").size();
  if (cards > 0 && ranks > 0 && cards != ranks) {
    throw UsageError(
        fmt::format("gpuid lists {} GPUs and gpu_ranks {}; keep one of the two", cards, ranks));
  }
  return cards > 0 || !settings.is_given("gpu_ranks") ? "gpuid" : "gpu_ranks";
}

}  // namespace

std::vector<OptionSpec> device_rows() {
  return device_fields().options();
}

std::vector<OptionSpec> rank_rows() {
  return rank_fields().options();
}

DeviceOptions training_device_options(const Settings& settings) {
  const std::string_view key = gpu_list_key(settings);
  DeviceOptions options = device_options(settings, key, !distinct_numbers(settings, key).empty());
  options.cards = distinct_numbers(settings, "gpuid");
  options.precision = value_named<Precision>(settings.text("model_dtype"));
  return options;
}

DeviceOptions translation_device_options(const Settings& settings) {
  const bool names_card = settings.has("gpu") && settings.integer("gpu") >= 0;
  DeviceOptions options = device_options(settings, "gpu", names_card);
  if (names_card) options.cards = {settings.count("gpu")};
  options.translates = true;
  std::set<std::string> named;
  if (settings.origin("precision") != Origin::fallback) named.insert(settings.text("precision"));
  for (const char* old : {"fp32", "int8"}) {
    if (settings.boolean(old)) named.insert(old);
  }
  if (named.size() > 1) throw UsageError("precision, fp32 and int8 disagree; keep precision alone");
  if (!named.empty()) options.precision = value_named<Precision>(*named.begin());
  return options;
}

RankOptions rank_options(const Settings& settings) {
  RankOptions options = rank_fields().read(settings);
  const std::string_view key = gpu_list_key(settings);
  if (settings.text("device") != "cpu")
    options.listed_gpus = distinct_numbers(settings, key).size();
  if (options.world_size && *options.world_size < options.listed_gpus) {
    throw UsageError(fmt::format("{} lists {} GPUs, but world_size is {}; make them agree", key,
                                 options.listed_gpus, *options.world_size));
  }
  return options;
}

void require_rereadable_recipe(const Settings& settings) {
  if (!settings.has("config") || !is_read_once(settings.text("config"))) return;
  throw UsageError(
      "config is a pipe, which several ranks cannot all read; save the recipe to a file");
}

}  // namespace onmt
