#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <catch2/generators/catch_generators.hpp>
#include <functional>
#include <mutex>
#include <thread>

#include "data/base/paths.h"
#include "tests/commands/published_models.h"

namespace onmt::test {
namespace {

// Answers one request on each connection, on a free port of the loopback interface.
class LoopbackServer {
 public:
  // Gets the request's path and its whole head, and returns all bytes of the answer.
  using Answer = std::function<std::string(const std::string& path, const std::string& head)>;

  explicit LoopbackServer(Answer answer)
      : answer_(std::move(answer)), socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    REQUIRE(::bind(socket_, reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(::listen(socket_, 8) == 0);
    ::getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this] { serve(); });
  }
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer() {
    ::shutdown(socket_, SHUT_RDWR);
    thread_.join();
    ::close(socket_);
  }

  [[nodiscard]] const std::string& url() const { return url_; }
  // The heads of all requests since the last call.
  std::string take_requests() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(requests_, "");
  }

 private:
  void serve() {
    for (int client = 0; (client = ::accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;
         ::close(client)) {
      std::string head;
      for (char byte = 0; !head.ends_with("\r\n\r\n") && ::read(client, &byte, 1) == 1;)
        head += byte;
      const std::scoped_lock lock(mutex_);
      requests_ += head;
      const std::string bytes = answer_(head.substr(4, head.find(' ', 4) - 4), head);
      ::send(client, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    }
  }

  Answer answer_;
  int socket_;
  std::string url_;
  std::mutex mutex_;
  std::string requests_;
  std::thread thread_;
};

std::string http_answer(int status, const std::string& body, const std::string& headers = "") {
  return fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", status,
                     body.size(), headers, body);
}

// Serves the sharded folder mt5 as hf:owner/tiny. As on the real hub, large files are redirected to
// another server.
struct MockHub : PublishedModels {
  static constexpr std::string_view kSecret = "hf_secretsecret";

  MockHub() {
    for (const std::string& name : list_files("mt5")) {
      const auto size = std::filesystem::file_size("mt5/" + name);
      const std::string git =
          fmt::format("(printf 'blob {}\\0'; cat mt5/{}) | sha1sum", size, name);
      Json entry{
          {"type", "file"}, {"path", name}, {"size", size}, {"oid", run_ok(git).out.substr(0, 40)}};
      if (name.ends_with(".safetensors"))
        entry["lfs"]["oid"] = run_ok("sha256sum mt5/" + name).out.substr(0, 64);
      listing.push_back(entry);
    }
  }

  std::string from_hub(const std::string& path) {
    const std::string files = "/owner/tiny/resolve/" + commit + '/';
    if (path == "/api/models/owner/tiny/revision/main" ||
        path == "/api/models/owner/tiny/revision/refs%2Fpr%2F1")
      return http_answer(200, Json{{"sha", commit}}.dump());
    if (path == "/api/models/owner/tiny/tree/" + commit) return http_answer(200, listing.dump());
    if (!path.starts_with(files)) return http_answer(404, "");
    const std::string name = path.substr(files.size());
    if (name.ends_with(".safetensors"))
      return http_answer(302, "", fmt::format("Location: {}/{}\r\n", storage.url(), name));
    return http_answer(200, read_file("mt5/" + name));
  }

  [[nodiscard]] std::string from_storage(const std::string& path, const std::string& head) const {
    std::string bytes = read_file("mt5" + path);
    if (damages) bytes.back() ^= 1;
    const std::size_t range = head.find("Range: bytes=");
    const std::size_t first =
        range == std::string::npos || !takes_ranges ? 0 : std::stoul(head.substr(range + 13));
    const std::string answer =
        first == 0 ? http_answer(200, bytes)
                   : http_answer(206, bytes.substr(first),
                                 fmt::format("Content-Range: bytes {}-{}/{}\r\n", first,
                                             bytes.size() - 1, bytes.size()));
    return answer.substr(0, answer.size() - std::min(withheld_bytes.load(), bytes.size() - first));
  }

  [[nodiscard]] Outcome with_hub(const std::string& command,
                                 const std::string& variables = "") const {
    return run(fmt::format("HF_HOME=home HF_ENDPOINT={} HF_TOKEN={} HF_HUB_OFFLINE=0 {} {}",
                           hub.url(), kSecret, variables, command));
  }
  [[nodiscard]] Outcome translate_tiny(const std::string& variables = "") const {
    return with_hub(translation("hf:owner/tiny"), variables);
  }
  void check_translation(const Outcome& outcome) const {
    INFO(outcome.err);
    CHECK(split_lines(outcome.out) == expected["mt5"]["beam 1"].get<Tokens>());
  }

  std::string commit = std::string(40, 'c');
  Json listing;
  std::atomic<std::size_t> withheld_bytes = 0;
  std::atomic<bool> damages = false;
  std::atomic<bool> takes_ranges = true;
  LoopbackServer storage{[this](const std::string& path, const std::string& head) {
    return from_storage(path, head);
  }};
  LoopbackServer hub{
      [this](const std::string& path, const std::string& /*head*/) { return from_hub(path); }};
};

TEST_CASE_METHOD(
    MockHub,
    "an hf: name is downloaded once into the standard cache, and its token goes to the hub alone") {
  const Outcome outcome = translate_tiny();
  check_translation(outcome);
  CHECK_THAT(hub.take_requests(),
             ContainsSubstring(fmt::format("Authorization: Bearer {}", kSecret)));
  CHECK_THAT(storage.take_requests(),
             ContainsSubstring("GET /model-00001") && !ContainsSubstring(std::string(kSecret)));
  CHECK(run(fmt::format("grep -rq {} .", kSecret)).status == 1);  // That covers the log too.

  const Path repository = "home/hub/models--owner--tiny";
  CHECK(read_file(repository / "refs/main") == commit);
  const Path link = repository / "snapshots" / commit / "config.json";
  CHECK(read_symlink(link).parent_path() == "../../blobs");
  CHECK(read_file(link) == read_file("mt5/config.json"));

  check_translation(translate_tiny());
  CHECK_THAT(hub.take_requests(), !ContainsSubstring("/resolve/"));
  check_translation(translate_tiny("HF_HUB_OFFLINE=1"));
  CHECK(hub.take_requests().empty());
  check_translation(with_hub(translation("hf:owner/tiny@refs/pr/1")));
  check_translation(with_hub(translation("hf:owner/tiny@" + commit), "HF_HUB_OFFLINE=1"));

  const LoopbackServer failing(
      [](const std::string&, const std::string&) { return http_answer(503, ""); });
  const Outcome from_cache = translate_tiny("HF_ENDPOINT=" + failing.url());
  check_translation(from_cache);
  CHECK_THAT(from_cache.err, ContainsSubstring("taken from the cache"));
}

TEST_CASE_METHOD(MockHub, "a download that breaks off goes on where it ended") {
  withheld_bytes = 100;
  const Outcome broken = translate_tiny();
  CHECK(broken.status == 1);
  CHECK_THAT(broken.err, ContainsSubstring("broke off"));
  storage.take_requests();
  withheld_bytes = 0;
  takes_ranges = GENERATE(true, false);
  check_translation(translate_tiny());
  const auto size = std::filesystem::file_size("mt5/" + list_files("mt5").at(2));
  CHECK_THAT(storage.take_requests(),
             ContainsSubstring(fmt::format("Range: bytes={}-", size - 100)));
}

TEST_CASE_METHOD(MockHub, "a download that fails its checksum is not kept") {
  damages = true;
  const Outcome outcome = translate_tiny();
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("fails its checksum"));
  damages = false;
  check_translation(translate_tiny());
}

TEST_CASE_METHOD(MockHub, "no name from the hub or the user leaves the cache") {
  const auto refusal = [&](const Outcome& outcome) {
    CHECK(outcome.status == 2);
    CHECK(std::ranges::none_of(list_files("."), [](const std::string& name) {
      return name.find("escaped") != std::string::npos;
    }));
    return outcome.err;
  };
  for (const char* name :
       {"hf:../escaped", "hf:owner/tiny@../escaped", "hf:a/b/escaped", "hf:", "'hf:owner/tiny?x'"})
    CHECK_THAT(refusal(with_hub(translation(name))), ContainsSubstring("is no name of a model"));
  CHECK(hub.take_requests().empty());

  const std::string honest = std::exchange(commit, "../../escaped");
  CHECK_THAT(refusal(translate_tiny()), ContainsSubstring("names no commit"));
  commit = honest;
  listing[0]["oid"] = "../../escaped";
  CHECK_THAT(refusal(translate_tiny()), ContainsSubstring("has no file config.json"));
}

TEST_CASE_METHOD(MockHub, "a shard that the hub's index places outside the folder is refused") {
  write_file("mt5/model.safetensors.index.json", R"({"weight_map": {"a": "../../escaped"}})");
  for (Json& entry : listing) {
    if (entry["path"] != "model.safetensors.index.json") continue;
    entry["size"] = std::filesystem::file_size("mt5/model.safetensors.index.json");
    entry["lfs"]["oid"] = run_ok("sha256sum mt5/model.safetensors.index.json").out.substr(0, 64);
  }
  listing.push_back(
      {{"type", "file"}, {"path", "../../escaped"}, {"size", 1}, {"oid", std::string(40, 'a')}});
  CHECK_THAT(translate_tiny().err, ContainsSubstring("must be the name of a file in that folder"));
  CHECK_THAT(hub.take_requests(), !ContainsSubstring("escaped"));
}

TEST_CASE_METHOD(
    MockHub,
    "a model that is unknown, or not cached when offline, is named; a dry run fetches no weights") {
  const Outcome unknown = with_hub(translation("hf:owner/other"));
  CHECK(unknown.status == 2);
  CHECK_THAT(unknown.err, ContainsSubstring("refuses hf:owner/other with HTTP status 404"));
  CHECK_THAT(translate_tiny("HF_HUB_OFFLINE=1").err, ContainsSubstring("is not in the cache"));

  write_file(
      "plan.yaml",
      "train_from: hf:owner/tiny\npreset: finetune\ndata: {a: {path_src: in, path_tgt: in}}\n");
  CHECK_THAT(with_hub("onmt-train -config plan.yaml -dry_run").out,
             ContainsSubstring("least_memory_bytes"));
  CHECK(storage.take_requests().empty());
}

}  // namespace
}  // namespace onmt::test
