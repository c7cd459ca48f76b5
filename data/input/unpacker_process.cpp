#include "data/input/unpacker_process.h"

#include <fmt/format.h>

#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/base/process.h"
#include "data/base/text.h"

namespace onmt {
namespace {

// What a program writes. If it fails, its short message on stderr becomes a DataError.
class ProgramOutput final : public ByteSource {
 public:
  ProgramOutput(Tokens command, const std::string& name, const File* input)
      : ProgramOutput(std::move(command), File::pipe(name), File::pipe(name), input) {}

  std::size_t read_some(std::span<char> buffer) override {
    const std::size_t count = output_.read_some(buffer);
    if (count > 0 || process_.has_been_awaited()) return count;
    std::string message(4096, '\0');
    message.resize(errors_.read_some(message));
    if (process_.wait() == 0 && message.empty()) return 0;
    flatten_line(message);
    throw DataError(fmt::format("cannot read {}: {}", output_.name(),
                                message.empty() ? "its reader was killed" : trim_spaces(message)));
  }

  // The program waits for nothing but the disk, so a reader may as well wait for it.
  [[nodiscard]] bool is_ready() const override { return true; }
  [[nodiscard]] double share_read() const override { return 0; }

 private:
  ProgramOutput(Tokens command, std::pair<File, File> output, std::pair<File, File> errors,
                const File* input)
      : output_(std::move(output.first)),
        errors_(std::move(errors.first)),
        process_(std::move(command), std::move(output.second), std::move(errors.second), input) {}

  File output_;
  File errors_;
  ChildProcess process_;
};

NamedSource unpacked_by(std::string_view program, const Path& path, const Tokens& arguments,
                        const File* input = nullptr) {
  const Path file = program_folder() / ONMT_UNPACKER_FOLDER / program;
  if (!path_exists(file)) {
    throw UsageError(
        fmt::format("reading {} needs {}, which this build lacks; {}", path.string(), program,
                    input == nullptr ? "unpack it first" : "build with ONMT_WITH_UNPACKERS"));
  }
  Tokens command{file.string()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return {.name = path.string(),
          .bytes = std::make_unique<ProgramOutput>(std::move(command), path.string(), input)};
}

}  // namespace

NamedSource open_source(const Path& path) {
  const Path archive = file_holding(path);
  if (archive == path) return file_source(File::open(path));
  return unpacked_by("unpack-member", path,
                     {archive.string(), path.lexically_relative(archive).string()});
}

NamedSource open_parquet_as_json(const Path& path) {
  return unpacked_by("unpack-parquet", path, {path.string()});
}

std::string run_unpacker(std::string_view program, const Tokens& arguments, std::string_view input,
                         const std::string& name) {
  File scratch = File::nameless(std::filesystem::temp_directory_path());
  scratch.write(input);
  scratch.rewind();
  const NamedSource source = unpacked_by(program, name, arguments, &scratch);
  std::string output;
  std::string part(kSampleBytes, '\0');
  while (const std::size_t count = source.bytes->read_some(part)) output.append(part, 0, count);
  return output;
}

}  // namespace onmt
