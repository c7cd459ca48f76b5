#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "data/base/file.h"

// Builds paths, checks them on behalf of an option, and handles whole files.
namespace onmt {

// Appends to the last component: ("run/model", ".best") gives "run/model.best".
Path with_suffix(const Path& prefix, std::string_view suffix);

// A prefix that ends in a slash names a folder, and stands for `name` in it.
Path as_prefix(const Path& given, std::string_view name);

// Makes any text safe as part of a file name: bytes other than ASCII letters, digits, _ and -
// become %XX.
std::string file_name_part(std::string_view text);

// The folder that holds a path; "." for a bare name.
Path folder_of(const Path& path);

// For a path that leads through a file, as corpus.zip/train.en does, that file: the archive of
// which it names a member. Any other path is returned as it is.
Path file_holding(const Path& path);

// False also when the path cannot be inspected.
bool path_exists(const Path& path);

// Whether the path is standard input, a pipe or a terminal, whose content can be read only once.
bool is_read_once(const Path& path);

// Throws UsageError, naming the option `key`, unless the path is a file that can be read.
void require_readable(const Path& path, std::string_view key);

// Creates the folder of a file or prefix. Throws UsageError, naming the option `key`, unless files
// can be written there.
void require_writable_folder(const Path& path, std::string_view key);

[[noreturn]] void refuse_large_file(const Path& path, std::uint64_t max_bytes);

// The whole content of a file or pipe. Throws DataError if there is more than `max_bytes`.
std::string read_whole_file(const Path& path, std::uint64_t max_bytes);

// Replaces `to` if it exists.
void rename_file(const Path& from, const Path& to);

// Does nothing if the file is missing.
void remove_file(const Path& path);

}  // namespace onmt
