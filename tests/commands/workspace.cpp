#include "tests/commands/workspace.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>
#include <utility>

#include "data/base/binary.h"

namespace onmt::test {

Process::Process(const std::string& command) {
  static int started = 0;
  out_path_ = fmt::format(".out-{}", ++started);
  err_path_ = fmt::format(".err-{}", started);
  write_file(out_path_, "");
  write_file(err_path_, "");
  std::array<int, 2> pipe{};
  REQUIRE(::pipe2(pipe.data(), O_CLOEXEC) == 0);
  input_ = pipe[1];

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe[0], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out_path_.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err_path_.c_str(), O_WRONLY, 0);
  std::vector<std::string> words{
      "sh", "-c",
      "PATH=$0/bin:$0/tools:$PATH; export ONMT_CACHE=$PWD/cache; unset HF_HUB_CACHE; " + command,
      build_dir().string()};
  const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(),
                                       words[3].data(), nullptr};
  const int error = ::posix_spawnp(&id_, "sh", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  ::close(pipe[0]);
  REQUIRE(error == 0);
}

Process::~Process() {
  send(SIGKILL);
  has_ended(/*wait=*/true);
  if (input_ >= 0) ::close(input_);
}

bool Process::has_ended(bool wait) {
  int status = 0;
  rusage usage{};
  if (id_ != 0 && ::wait4(id_, &status, wait ? 0 : WNOHANG, &usage) == id_) {
    peak_bytes_ = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024;
    id_ = 0;
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
  return id_ == 0;
}

bool Process::await(std::string_view text) {
  while (true) {
    const bool ended = has_ended(/*wait=*/false);
    if ((read_file(out_path_) + read_file(err_path_)).find(text) != std::string::npos) return true;
    if (ended) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void Process::send(int signal) const {
  if (id_ != 0) ::kill(id_, signal);
}

void Process::send_to_family(int signal) const {
  std::vector<pid_t> family;
  if (id_ != 0) family.push_back(id_);
  for (std::size_t next = 0; next < family.size(); ++next) {
    for (const auto& thread :
         std::filesystem::directory_iterator(fmt::format("/proc/{}/task", family[next]))) {
      std::ifstream children(thread.path() / "children");
      for (pid_t child = 0; children >> child;) family.push_back(child);
    }
  }
  for (const pid_t member : family) ::kill(member, signal);
}

void Process::limit_file_size(std::uint64_t bytes) const {
  const rlimit limit{.rlim_cur = bytes, .rlim_max = bytes};
  REQUIRE(::prlimit(id_, RLIMIT_FSIZE, &limit, nullptr) == 0);
}

void Process::write_input(std::string_view bytes) const {
  REQUIRE(::write(input_, bytes.data(), bytes.size()) == std::ssize(bytes));
}

Outcome Process::finish() {
  ::close(std::exchange(input_, -1));
  has_ended(/*wait=*/true);
  return {.status = status_,
          .out = read_file(out_path_),
          .err = read_file(err_path_),
          .peak_bytes = peak_bytes_};
}

Outcome run(const std::string& command) {
  return Process(command).finish();
}

Outcome run_ok(const std::string& command) {
  Outcome outcome = run(command);
  INFO(command << '\n' << outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

Workspace::Workspace() {
  run_ok(
      "synthetic-corpus . && for side in src tgt; do head -n 3000 train.$side > a.$side; "
      "tail -n 100 train.$side > b.$side; done");
  write_file("recipe.yaml", R"(data:
  a: {path_src: a.src, path_tgt: a.tgt}
  b: {path_src: b.src, path_tgt: b.tgt, weight: 0.1}
  valid: {path_src: valid.src, path_tgt: valid.tgt}
transforms: [tokenize, filtertoolong]
preset: transformer-tiny
save_data: run/data
save_model: run/model
layers: 1
hidden_size: 32
transformer_ff: 64
batch_size: 1024
bucket_size: 1200
warmup_steps: 40
train_steps: 10
report_every: 5
model_dtype: fp32
seed: 1
)");
}

std::uint64_t library_surplus() {
  constexpr std::uint64_t kCpuBuildMebibytes = 128;
  static const Outcome idle = run_ok("exec onmt-train --version");
  if (idle.out.find("CUDA") == std::string::npos) return 0;
  return ((idle.peak_bytes >> 20U) - kCpuBuildMebibytes) << 20U;
}

std::string memory_limit(std::uint64_t mebibytes) {
  return fmt::format(" -memory_limit {}MiB ", mebibytes + (library_surplus() >> 20U));
}

std::string train(const std::string& flags) {
  return fmt::format("exec {} {}", kTrain, flags);
}

std::string checkpoint(const std::string& folder, std::int64_t step) {
  return fmt::format("{}/model_step_{}.safetensors", folder, step);
}

Json metadata(const Path& checkpoint, const char* key) {
  const std::string bytes = read_file(checkpoint);
  BinaryReader reader(bytes, "too short");
  const Json header = Json::parse(reader.bytes(reader.number<std::uint64_t>()));
  return Json::parse(header.at("__metadata__").at(key).get<std::string>());
}

Json run_state(const Path& checkpoint) {
  return metadata(checkpoint, "run");
}

std::vector<Json> json_lines(const std::string& text) {
  std::vector<Json> lines;
  for (const std::string& line : split_lines(text)) lines.push_back(Json::parse(line));
  return lines;
}

std::vector<Json> read_events(const Path& save_model, std::string_view event) {
  std::vector<Json> events;
  for (const std::string& line : split_lines(read_file(save_model.string() + ".metrics.jsonl"))) {
    if (const Json json = Json::parse(line); json.at("event") == event) events.push_back(json);
  }
  return events;
}

std::map<std::string, std::vector<float>> read_tensors(const Path& checkpoint) {
  const std::string bytes = read_file(checkpoint);
  BinaryReader reader(bytes, "too short");
  const Json header = Json::parse(reader.bytes(reader.number<std::uint64_t>()));
  const std::string data = tensor_bytes(checkpoint);
  std::map<std::string, std::vector<float>> tensors;
  for (const auto& [name, fields] : header.items()) {
    if (fields.value("dtype", "") != "F32") continue;
    const auto [begin, end] = fields.at("data_offsets").get<std::array<std::size_t, 2>>();
    tensors[name].resize((end - begin) / sizeof(float));
    std::memcpy(tensors[name].data(), &data.at(begin), end - begin);
  }
  return tensors;
}

std::string tensor_bytes(const Path& checkpoint) {
  const std::string bytes = read_file(checkpoint);
  return bytes.substr(8 + BinaryReader(bytes, "too short").number<std::uint64_t>());
}

}  // namespace onmt::test
