#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "data/base/json.h"
#include "tests/support/checks.h"

namespace onmt::test {

struct Outcome {
  int status = 0;  // The exit code, or minus the signal that killed it.
  std::string out;
  std::string err;
  std::uint64_t peak_bytes = 0;  // Resident, as the kernel counts it.
};

// A shell command line with the built commands on PATH. It is killed if it outlives the object.
class Process {
 public:
  explicit Process(const std::string& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Waits until stdout or stderr holds the text. Returns false if the command ends without it.
  bool await(std::string_view text);
  void send(int signal) const;
  void send_to_family(int signal) const;  // To it and all its descendants.
  void limit_file_size(std::uint64_t bytes) const;
  void write_input(std::string_view bytes) const;
  // Closes its standard input and waits for it.
  Outcome finish();

 private:
  bool has_ended(bool wait);

  std::string out_path_;
  std::string err_path_;
  pid_t id_ = 0;  // 0 once it has ended.
  int input_ = -1;
  int status_ = 0;
  std::uint64_t peak_bytes_ = 0;
};

Outcome run(const std::string& command);
// Requires exit status 0.
Outcome run_ok(const std::string& command);

// A scratch folder with the synthetic corpus and recipe.yaml, for a very small model in run/.
class Workspace : public ScratchFolder {
 public:
  Workspace();
};

// A scratch copy of the runs that are kept for format 1.
struct KeptRun : ScratchFolder {
  KeptRun() {
    std::filesystem::copy(source_dir() / "tests/fixtures/format-1", ".",
                          std::filesystem::copy_options::recursive);
  }
};

inline constexpr const char* kTrain = "onmt-train -config recipe.yaml";

// What a CUDA build's libraries hold beyond those of the CPU build, for which the tests' memory
// limits are chosen; 0 in that one.
std::uint64_t library_surplus();
// " -memory_limit ... ", that much above the given MiB.
std::string memory_limit(std::uint64_t mebibytes);

// That command with more flags, in the shell's place so that signals reach it.
std::string train(const std::string& flags);
std::string checkpoint(const std::string& folder, std::int64_t step);

std::vector<Json> read_events(const Path& save_model, std::string_view event);

std::vector<Json> json_lines(const std::string& text);

// An entry of a checkpoint's metadata, and the one named "run".
Json metadata(const Path& checkpoint, const char* key);
Json run_state(const Path& checkpoint);

// Those of fp32.
std::map<std::string, std::vector<float>> read_tensors(const Path& checkpoint);

// What follows a checkpoint's header: weights, optimizer state and subword models.
std::string tensor_bytes(const Path& checkpoint);

}  // namespace onmt::test
