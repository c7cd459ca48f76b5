#include "onmt/runtime/distributed/launch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "data/base/environment.h"
#include "data/base/errors.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

// The one stop signal that mpiexec passes on. For the others it kills the ranks before they save.
constexpr int kForwardedSignal = SIGUSR1;

std::optional<std::size_t> number_in(const char* variable) {
  const auto number = parse_integer(environment_variable(variable).value_or(""));
  return number >= 0 ? std::optional<std::size_t>(number) : std::nullopt;
}

// Sets defaults for Open MPI. Other MPI libraries ignore them, and the user's own values win.
void prepare_environment() {
  for (const auto& [name, value] :
       {std::pair{"OMPI_ALLOW_RUN_AS_ROOT", "1"},
        {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
        // On one machine they need shared memory alone, and no search for networks.
        {"OMPI_MCA_pml", "ob1"},
        {"OMPI_MCA_btl", "self,vader"},
        // A scheduler may have given this process many cores as a single slot.
        {"PRTE_MCA_rmaps_default_mapping_policy", "slot:oversubscribe"},
        {"OMPI_MCA_rmaps_base_oversubscribe", "1"}}) {
    ::setenv(name, value, /*replace=*/0);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  }
}

[[noreturn]] void become(Words command, sigset_t blocked) {
  // The child gets its own process group, so that Ctrl-C reaches only the parent. If the parent
  // dies, the ranks are told to save and stop.
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, kForwardedSignal);
  // A scheduler sends SIGTERM to every process. It stays blocked here, so that the ranks can save.
  sigdelset(&blocked, SIGTERM);
  ::pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  prepare_environment();
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  ::execvp(words[0], words.data());
  log::error(fmt::format("several ranks need {}, which cannot be run: {}", command[0],
                         std::generic_category().message(errno)));
  std::_Exit(2);
}

}  // namespace

network::Membership find_launch() {
  // Innermost first: mpirun may run inside a step of Slurm.
  for (const auto& [rank, count] : {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                    {"PMI_RANK", "PMI_SIZE"},
                                    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (const std::size_t ranks = number_in(count).value_or(0); ranks > 0)
      return {.rank = number_in(rank).value_or(0), .count = ranks};
  }
  return {};
}

std::size_t ranks_to_start(const RankOptions& options) {
  if (find_launch().count > 1) return 0;
  const std::size_t count = options.world_size.value_or(options.listed_gpus);
  if (options.listed_gpus > 0 && count > options.listed_gpus) {
    throw UsageError(fmt::format(
        "world_size is {}, but only {} GPUs are listed for this machine. List them all, "
        "or start the ranks of several machines with mpirun or srun",
        count, options.listed_gpus));
  }
  return count > 1 ? count : 0;
}

int start_ranks(std::size_t count, const Words& arguments) {
  const std::string ranks = std::to_string(count);
  Words command{
      network::launcher(),  "-n",        ranks,  "-host",
      "localhost:" + ranks, "--bind-to", "none", std::filesystem::read_symlink("/proc/self/exe")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1, SIGCHLD}) sigaddset(&awaited, signal);
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  ::pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  const pid_t child = ::fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start the ranks");
  if (child == 0) become(std::move(command), awaited);

  int stop = 0;
  int ending = 0;
  while (::waitpid(child, &ending, WNOHANG) == 0) {
    int signal = 0;
    if (::sigwait(&awaited, &signal) != 0 || signal == SIGCHLD) continue;
    stop = signal;
    ::kill(child, kForwardedSignal);
  }
  const int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
  if (stop != 0 && (status == 128 + kForwardedSignal || status == 128 + stop)) return 128 + stop;
  if (status != 0)
    log::own_warning(
        fmt::format("The ranks have ended with status {}; the cause is given above", status));
  return status;
}

}  // namespace onmt
