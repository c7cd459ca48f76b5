#include "onmt/formats/checkpoint/converted_models.h"

#include <fmt/format.h>

#include <map>

#include "data/base/environment.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "data/base/process.h"
#include "data/input/foreign_files.h"
#include "onmt/formats/checkpoint/tensor_file.h"

namespace onmt {

Path user_cache_folder() {
  const std::string folder = environment_variable("XDG_CACHE_HOME").value_or("");
  return folder.empty() ? Path(environment_variable("HOME").value_or(".")) / ".cache"
                        : Path(folder);
}

Path own_cache_folder() {
  const std::string folder = environment_variable("ONMT_CACHE").value_or("");
  return absolute(folder.empty() ? user_cache_folder() / "onmt" : Path(folder));
}

bool is_foreign_model(const Path& model) {
  if (model.string().starts_with(kHubPrefix) && !path_exists(model)) return true;
  if (std::error_code missing; is_regular_file(model, missing) && starts_as_checkpoint(model))
    return false;
  const ForeignFile* foreign = recognize_path(model);
  return foreign != nullptr && foreign->is_importable;
}

Path converted_model(const Path& model, std::string_view key, bool accepts_outline) {
  static std::map<std::pair<Path, bool>, Path> converted;
  Path& result = converted[{model, accepts_outline}];
  if (!result.empty()) return result;
  auto [output, writer] = File::pipe("onmt-model");
  ChildProcess child({(program_folder() / "onmt-model").string(), std::string(kConvertAction),
                      model.string(), accepts_outline ? "outline" : "whole"},
                     std::move(writer));
  // It prints the checkpoint's path, or why there is none.
  std::string answer;
  std::array<char, 4096> buffer{};
  while (const std::size_t count = output.read_some(buffer)) answer.append(buffer.data(), count);
  const int code = child.wait();
  if (code == 0) return result = answer;
  if (answer.empty())
    answer = fmt::format("onmt-model ended while it converted {}", model.string());
  if (answer.starts_with("model: ")) answer.erase(0, answer.find(' ') + 1);
  if (code == 2) throw UsageError(fmt::format("{}: {}", key, answer));
  throw RunError(fmt::format("{}: {}", key, answer));
}

std::vector<Path> files_behind(const TensorFile& checkpoint) {
  std::vector<Path> files{checkpoint.name()};
  if (!checkpoint.has_metadata("converted_from")) return files;
  const Json source = parse_json(checkpoint.metadata("converted_from"));
  for (const Json& input : source.at("inputs")) files.emplace_back(input.at(0).get<std::string>());
  return files;
}

}  // namespace onmt
