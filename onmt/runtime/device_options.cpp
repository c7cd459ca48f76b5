#include "onmt/runtime/device_options.h"

#include <set>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "data/options/settings.h"

namespace onmt {
namespace {

std::vector<std::size_t> distinct_numbers(const Settings& settings, std::string_view key) {
  std::vector<std::size_t> numbers;
  for (const std::string& word : settings.words_or_none(key))
    numbers.push_back(static_cast<std::size_t>(parse_integer(word).value_or(0)));
  if (std::set(numbers.begin(), numbers.end()).size() < numbers.size())
    throw UsageError(fmt::format("{} lists a number twice; each rank needs its own GPU", key));
  return numbers;
}

// `key` is OpenNMT's way to say the same, which `device` overrides.
DeviceOptions device_options(const Settings& settings, std::string_view key, bool key_wants_gpu) {
  DeviceOptions options{.kind = DeviceKind::automatic,
                        .threads = static_cast<int>(settings.integer("threads")),
                        .memory_limit = parse_bytes(settings.text_or("memory_limit", ""))};
  if (settings.text("device") == "cpu") options.kind = DeviceKind::cpu;
  if (settings.text("device") == "cuda") options.kind = DeviceKind::cuda;
  if (!settings.is_given(key)) return options;
  if (!settings.is_given("device")) {
    options.kind = key_wants_gpu ? DeviceKind::cuda : DeviceKind::cpu;
    options.asked_by = key;
  } else if (key_wants_gpu != (options.kind == DeviceKind::cuda)) {
    log::info("device is {}, which overrides {}", settings.text("device"), key);
  }
  return options;
}

// The one that lists the GPUs, if either does.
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

DeviceOptions training_device_options(const Settings& settings) {
  const std::string_view key = gpu_list_key(settings);
  DeviceOptions options = device_options(settings, key, !settings.words_or_none(key).empty());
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
  if (settings.is_given("precision")) named.insert(settings.text("precision"));
  for (const char* old : {"fp32", "int8"}) {
    if (settings.boolean(old)) named.insert(old);
  }
  if (named.size() > 1) throw UsageError("precision, fp32 and int8 disagree; keep precision alone");
  if (!named.empty()) options.precision = value_named<Precision>(*named.begin());
  return options;
}

RankOptions rank_options(const Settings& settings) {
  RankOptions options{.timeout_seconds = settings.integer("timeout")};
  const std::string_view key = gpu_list_key(settings);
  if (settings.text("device") != "cpu") options.listed_gpus = settings.words_or_none(key).size();
  if (!settings.has("world_size")) return options;
  options.world_size = settings.count("world_size");
  if (settings.count("world_size") < options.listed_gpus) {
    throw UsageError(fmt::format("{} lists {} GPUs, but world_size is {}; make them agree", key,
                                 options.listed_gpus, settings.count("world_size")));
  }
  return options;
}

void require_rereadable_recipe(const Settings& settings) {
  if (!settings.has("config") || !is_read_once(settings.text("config"))) return;
  throw UsageError(
      "config is a pipe, which several ranks cannot all read; save the recipe to a file");
}

}  // namespace onmt
