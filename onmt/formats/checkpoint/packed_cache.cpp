#include "onmt/formats/checkpoint/packed_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "data/base/atomic_file.h"
#include "data/base/checksum.h"
#include "data/base/environment.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/converted_models.h"
#include "onmt/log/log.h"
#include "onmt/ops/cpu/gemm/packed_weight.h"

namespace onmt {
namespace {

constexpr std::string_view kEntrySuffix = ".onmt-packed";
// A tensor, since a path need not be the UTF-8 that metadata must be.
constexpr const char* kModelPathTensor = "model_path";
constexpr const char* kModelChecksumKey = "model_checksum";

std::string start_of_part_names(const ops::Parameter& parameter) {
  return parameter.name + '/';
}

// What cannot be inspected, such as another user's file, is taken to be in use.
bool is_unused(const Path& entry) {
  try {
    const at::Tensor model = TensorFile(entry).read(kModelPathTensor);
    return !std::filesystem::exists(bytes_of(model));
  } catch (const DataError&) {
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

// The caller holds the folder's lock, so a temporary file is what a killed process has left.
void remove_unused_entries(const Path& folder) {
  std::error_code ignored;
  for (const Path& file : std::filesystem::directory_iterator(folder)) {
    if (file.string().ends_with(fmt::format("{}{}", kEntrySuffix, kTemporarySuffix)) ||
        (file.extension() == kEntrySuffix && is_unused(file)))
      remove(file, ignored);
  }
}

// Without one, the cache would be in whatever folder a service happens to start in.
bool has_cache_location() {
  return std::ranges::any_of(
      std::array{"ONMT_CACHE", "XDG_CACHE_HOME", "HOME"},
      [](const char* name) { return !environment_variable(name).value_or("").empty(); });
}

}  // namespace

bool PackedCache::serves(const TensorFile& model, at::ScalarType packed_type) {
  return model.has_metadata("quantization") && has_cache_location() &&
         (packed_type == at::kChar || packed_type == ops::cpu::kInt4);
}

// The header's checksum covers those of all tensors.
PackedCache::PackedCache(const TensorFile& model, at::ScalarType packed_type, bool has_shortlist)
    : model_(absolute(Path(model.name()))), model_checksum_(model.metadata("header_checksum")) {
  try {
    model_ = canonical(model_);
    const std::string kind = fmt::format("{} {} {} {}", model_.string(), c10::toString(packed_type),
                                         has_shortlist, ops::cpu::describe_packing());
    path_ = own_cache_folder() / "packed" /
            fmt::format("{:.100}-{}{}", file_name_part(model_.stem().string()),
                        to_hex(checksum(kind)), kEntrySuffix);
    if (path_exists(path_) && entry_.emplace(path_).metadata(kModelChecksumKey) != model_checksum_)
      entry_.reset();
  } catch (const std::runtime_error& error) {
    give_up(error);
  }
}

void PackedCache::give_up(const std::exception& error) {
  log::info("The weights are packed anew, since {}", error.what());
  entry_.reset();
}

std::optional<ops::cpu::PackedParts> PackedCache::read(const ops::Parameter& parameter) {
  if (!entry_) return std::nullopt;
  try {
    const std::string start = start_of_part_names(parameter);
    ops::cpu::PackedParts parts;
    for (const std::string& name : entry_->tensor_names()) {
      if (name.starts_with(start)) parts[name.substr(start.size())] = entry_->read(name);
    }
    if (parts.empty()) entry_->refuse("it lacks " + parameter.name);
    return parts;
  } catch (const std::runtime_error& error) {
    give_up(error);
    return std::nullopt;
  }
}

void PackedCache::keep(const ParameterSet& parameters) const {
  if (entry_ || path_.empty()) return;
  TensorFileContent content{.metadata = {{kModelChecksumKey, model_checksum_}}};
  content.tensors.emplace_back(kModelPathTensor, vector_over(model_.native(), at::kByte));
  for (const ops::Parameter& parameter : parameters.all()) {
    if (!parameter.packed) continue;
    for (const auto& [name, part] : parameter.packed->parts())
      content.tensors.emplace_back(start_of_part_names(parameter) + name, part);
  }
  try {
    require_writable_folder(path_, "ONMT_CACHE");
    const Path folder = path_.parent_path();
    File turn = File::append(folder / "lock");
    if (!turn.lock(/*wait=*/false)) return;  // Another is writing, and a start should not wait.
    remove_unused_entries(folder);
    const std::uint64_t bytes = tensor_file_bytes(content);
    if (space(folder).available / 2 < bytes)
      throw RunError(fmt::format("the disk of {} is nearly full", folder.string()));
    write_tensor_file(path_, content);
    log::info("Kept the packed weights for later starts, in {}", path_.string());
  } catch (const std::runtime_error& error) {
    log::info("The packed weights are not kept for later starts: {}", error.what());
  }
}

}  // namespace onmt
