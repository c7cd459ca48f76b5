#pragma once

#include <string_view>
#include <vector>

#include "data/base/file.h"

// Lets any command take another toolkit's model. onmt-model converts it once, into a cache, in a
// process of its own: the importers' and the hub's libraries would take memory from every run.
namespace onmt {

class TensorFile;

inline constexpr std::string_view kHubPrefix = "hf:";

// The word after onmt-model by which another command asks for that. It is no public action.
inline constexpr std::string_view kConvertAction = "convert-for-command";

// $XDG_CACHE_HOME, or else ~/.cache.
Path user_cache_folder();
// $ONMT_CACHE, or else onmt in that folder. It is absolute.
Path own_cache_folder();

// Whether it is an hf: name, or a folder or file that an importer may be able to read.
bool is_foreign_model(const Path& model);

// The checkpoint in the cache. With `accepts_outline`, a model whose weights are not at hand gives
// its outline; see is_outline. A process converts each model once, so it keeps to one revision.
// Failures are thrown as onmt-model would throw them, after the option `key`.
Path converted_model(const Path& model, std::string_view key, bool accepts_outline);

// The checkpoint's own path, and those of the files that it was converted from, if any.
std::vector<Path> files_behind(const TensorFile& checkpoint);

}  // namespace onmt
