#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "data/json.h"
#include "tests/support/checks.h"

namespace onmt::test {

struct Outcome {
  int status = 0;  // The exit code, or minus the signal that killed it.
  std::string out;
  std::string err;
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
};

Outcome run(const std::string& command);
// Requires exit status 0.
Outcome run_ok(const std::string& command);

// A scratch folder with the synthetic corpus and recipe.yaml, for a very small model in run/.
class Workspace : public ScratchFolder {
 public:
  Workspace();
};

inline constexpr const char* kTrain = "onmt-train -config recipe.yaml";

std::vector<Json> read_events(const Path& save_model, std::string_view event);

// What follows a checkpoint's header: weights, optimizer state and subword models.
std::string tensor_bytes(const Path& checkpoint);

}  // namespace onmt::test
