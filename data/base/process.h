#pragma once

#include <sys/types.h>

#include <optional>

#include "data/base/file.h"
#include "data/base/text.h"

// Runs the toolkit's other programs.
namespace onmt {

// The folder of this program's own file.
Path program_folder();

// The command, changed so that its program dies with this process, however that ends. The program
// must call end_with_parent first, which does nothing if it was started otherwise.
Tokens tied_to_parent(Tokens command);
void end_with_parent();

// It is killed if it outlives this object. One thread uses it.
class ChildProcess {
 public:
  // `command` starts with the program's path. It writes to `output`, and to `errors` if that is
  // given. It reads from `input`, or else shares this program's standard input.
  ChildProcess(Tokens command, File output, std::optional<File> errors = std::nullopt,
               const File* input = nullptr);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  [[nodiscard]] bool has_been_awaited() const { return id_ == 0; }
  // Whether `wait` would return at once.
  [[nodiscard]] bool has_ended() const;
  // Returns its exit code, or -1 if a signal has ended it.
  int wait();

 private:
  pid_t id_ = 0;
};

}  // namespace onmt
