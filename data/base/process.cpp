#include "data/base/process.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <vector>

#include "data/base/environment.h"
#include "data/base/errors.h"

namespace onmt {

Path program_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

constexpr const char* kParentVariable = "ONMT_PARENT";

Tokens tied_to_parent(Tokens command) {
  command.insert(command.begin(),
                 {"/usr/bin/env", fmt::format("{}={}", kParentVariable, ::getpid())});
  return command;
}

void end_with_parent() {
  const std::optional<std::string> parent = environment_variable(kParentVariable);
  if (!parent) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (*parent != std::to_string(::getppid())) ::kill(::getpid(), SIGKILL);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the files must be closed here afterwards.
ChildProcess::ChildProcess(Tokens command, File output, std::optional<File> errors,
                           const File* input) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  if (errors) ::posix_spawn_file_actions_adddup2(&actions, errors->descriptor(), STDERR_FILENO);
  if (input != nullptr)
    ::posix_spawn_file_actions_adddup2(&actions, input->descriptor(), STDIN_FILENO);
  const int error = ::posix_spawn(&id_, words[0], &actions, nullptr, words.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw IoError(
        fmt::format("cannot start {}: {}", command[0], std::generic_category().message(error)));
}

ChildProcess::~ChildProcess() {
  if (has_been_awaited()) return;
  ::kill(id_, SIGKILL);
  wait();
}

bool ChildProcess::has_ended() const {
  siginfo_t child{};
  return ::waitid(P_PID, static_cast<id_t>(id_), &child, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         child.si_signo != 0;
}

int ChildProcess::wait() {
  int status = 0;
  while (::waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace onmt
