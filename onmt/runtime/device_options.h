#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/options/enum_names.h"

namespace onmt {

class Settings;

enum class DeviceKind : std::uint8_t { automatic, cpu, cuda };
enum class Precision : std::uint8_t { automatic, fp32, bf16, fp16, int8 };
template <>
inline constexpr std::string_view kNames<Precision> = "auto fp32 bf16 fp16 int8";

struct DeviceOptions {
  DeviceKind kind = DeviceKind::cpu;
  std::string asked_by = "device";  // The key that decided the kind.
  std::vector<std::size_t> cards;   // For this machine's ranks in turn; empty is 0, 1 and so on.
  int threads = 0;                  // 0 leaves the choice to LibTorch.
  Precision precision = Precision::fp32;
  std::optional<std::uint64_t> memory_limit;  // Bytes; unset follows what is available.
  bool translates = false;
};

struct RankOptions {
  std::optional<std::size_t> world_size;
  std::size_t listed_gpus = 0;  // For this machine.
  std::int64_t timeout_seconds = 60;
};

// These throw UsageError.
DeviceOptions training_device_options(const Settings& settings);
DeviceOptions translation_device_options(const Settings& settings);
RankOptions rank_options(const Settings& settings);
// Before starting ranks, each of which reads it again.
void require_rereadable_recipe(const Settings& settings);

}  // namespace onmt
