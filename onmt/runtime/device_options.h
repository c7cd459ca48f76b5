#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/options/option.h"

// The options that say where a command computes: on which device, with how many threads and how
// much memory, and on how many ranks.
namespace onmt {

class Settings;

enum class DeviceKind : std::uint8_t { automatic, cpu, cuda };
template <>
inline constexpr std::string_view kNames<DeviceKind> = "auto cpu cuda";

enum class Precision : std::uint8_t { automatic, fp32, bf16, fp16, int16, int8, int4 };
template <>
inline constexpr std::string_view kNames<Precision> = "auto fp32 bf16 fp16 int16 int8 int4";

enum class KernelChoice : std::uint8_t { automatic, reference };
template <>
inline constexpr std::string_view kNames<KernelChoice> = "auto reference";

enum class SumType : std::uint8_t { fp32, bf16 };
template <>
inline constexpr std::string_view kNames<SumType> = "fp32 bf16";

struct DeviceOptions {
  DeviceKind kind = DeviceKind::automatic;
  std::string asked_by = "device";  // The key that decided the kind, for messages.
  std::vector<std::size_t> cards;   // A GPU for each of this machine's ranks; empty is 0, 1, ...
  int threads = 0;                  // 0 takes this process's share of the cores.
  Precision precision = Precision::fp32;      // model_dtype in training, precision in translation.
  std::optional<std::uint64_t> memory_limit;  // Bytes; unset follows what is available.
  bool translates = false;
  KernelChoice kernels = KernelChoice::automatic;
};

struct RankOptions {
  std::optional<std::size_t> world_size;
  std::size_t listed_gpus = 0;  // How many GPUs of this machine gpuid or gpu_ranks lists.
  std::int64_t timeout_seconds = 60;
  SumType sum_type = SumType::fp32;
};

std::vector<OptionSpec> device_rows();
std::vector<OptionSpec> rank_rows();

// These throw UsageError for options that contradict each other.
DeviceOptions training_device_options(const Settings& settings);
DeviceOptions translation_device_options(const Settings& settings);
RankOptions rank_options(const Settings& settings);

// Throws UsageError if the recipe is a pipe. Call it before starting ranks, each of which reads the
// recipe again.
void require_rereadable_recipe(const Settings& settings);

}  // namespace onmt
