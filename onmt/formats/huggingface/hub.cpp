#include "onmt/formats/huggingface/hub.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <thread>

#include "data/base/atomic_file.h"
#include "data/base/environment.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/converted_models.h"
#include "onmt/formats/huggingface/http.h"
#include "onmt/log/log.h"
#include "onmt/log/progress_bar.h"
#include "onmt/log/units.h"

namespace onmt {
namespace {

// All that an importer may read, beside config.json and the weights.
constexpr std::string_view kSmallFiles =
    "generation_config.json tokenizer.json tokenizer_config.json special_tokens_map.json "
    "added_tokens.json vocab.json target_vocab.json merges.txt spiece.model "
    "sentencepiece.bpe.model chat_template.jinja "
    "source.spm target.spm";

// Every name that becomes part of a path or a URL must pass this, or be hexadecimal.
bool is_plain_name(std::string_view name) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '-' || each == '_' || each == '.';
  };
  return !name.empty() && name.size() < 200 && name[0] != '.' &&
         std::ranges::all_of(name, is_plain);
}

bool is_plain_path(std::string_view path, std::size_t most_parts) {
  for (; most_parts > 0; --most_parts) {
    const std::size_t slash = path.find('/');
    if (!is_plain_name(path.substr(0, slash))) return false;
    if (slash == std::string_view::npos) return true;
    path.remove_prefix(slash + 1);
  }
  return false;
}

bool is_hash(std::string_view text, std::size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string setting(const char* variable, const std::string& otherwise) {
  const std::string value = environment_variable(variable).value_or("");
  return value.empty() ? otherwise : value;
}

Path hub_home() {
  return setting("HF_HOME", (user_cache_folder() / "huggingface").string());
}

std::string hub_token() {
  const Path file = setting("HF_TOKEN_PATH", (hub_home() / "token").string());
  std::string token = setting("HF_TOKEN", "");
  if (token.empty() && path_exists(file)) token = read_whole_file(file, 4096);
  flatten_line(token);
  return std::string(trim_spaces(token));
}

struct HubFile {
  std::uint64_t size = 0;
  std::string hash;  // SHA-256 for a large file, and else Git's SHA-1.

  [[nodiscard]] bool matches(const Path& path) const {
    const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free);
    const bool is_git = hash.size() == 40;
    EVP_DigestInit(state.get(), is_git ? EVP_sha1() : EVP_sha256());
    const auto add = [&](std::string_view bytes) {
      EVP_DigestUpdate(state.get(), bytes.data(), bytes.size());
    };
    if (is_git) add(fmt::format("blob {}{}", size, '\0'));
    const File file = File::open(path);
    file.read_in_parts(0, file.size(), add);
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned length = 0;
    EVP_DigestFinal(state.get(), digest.data(), &length);
    return fmt::format("{:02x}", fmt::join(std::span(digest).first(length), "")) == hash;
  }
};

// One model's repository, and its place in the cache.
class Repository {
 public:
  explicit Repository(std::string_view name) : name_(name), token_(hub_token()) {
    name.remove_prefix(kHubPrefix.size());
    const std::size_t at = name.find('@');
    id_ = name.substr(0, at);
    revision_ = at == std::string_view::npos ? "main" : name.substr(at + 1);
    if (!is_plain_path(id_, 2) || !is_plain_path(revision_, 4))
      throw UsageError(fmt::format(
          "'{:.200}' is no name of a model; write hf:OWNER/NAME or hf:OWNER/NAME@REVISION", name_));
    endpoint_ = setting("HF_ENDPOINT", "https://huggingface.co");
    while (endpoint_.ends_with('/')) endpoint_.pop_back();
    folder_ = Path(setting("HF_HUB_CACHE", (hub_home() / "hub").string())) /
              ("models--" + replace_all(id_, "/", "--"));
  }

  // The revision as the cache has it. `reason` says why the hub is not asked.
  [[nodiscard]] Path cached_snapshot(std::string_view reason) const {
    const std::string commit = path_exists(ref()) ? read_whole_file(ref(), 4096) : revision_;
    if (is_hash(commit, 40) && path_exists(folder_ / "snapshots" / commit / "config.json"))
      return folder_ / "snapshots" / commit;
    throw UsageError(fmt::format("{} is not in the cache {}, and {}", name_,
                                 folder_.parent_path().string(), reason));
  }

  // Finds the revision's commit and files. Returns why it could not, or "".
  std::string look_up() {
    Json answer;
    try {
      std::string failure =
          ask(fmt::format("revision/{}", replace_all(revision_, "/", "%2F")), answer);
      if (!failure.empty()) return failure;
      commit_ = answer.at("sha");
      if (!is_hash(commit_, 40)) return "the hub names no commit";
      if (failure = ask("tree/" + commit_, answer); !failure.empty()) return failure;
      for (const Json& entry : answer) {
        if (entry.at("type") != "file") continue;
        const HubFile file{.size = entry.at("size"), .hash = entry.value("lfs", entry).at("oid")};
        if (is_plain_name(entry.at("path").get<std::string>()) &&
            (is_hash(file.hash, 40) || is_hash(file.hash, 64)))
          files_[entry.at("path")] = file;
      }
      return "";
    } catch (const Json::exception&) {
      return "the answer of HF_ENDPOINT is not that of a hub";
    }
  }

  [[nodiscard]] Path snapshot() const { return folder_ / "snapshots" / commit_; }
  [[nodiscard]] bool lists(const std::string& name) const { return files_.contains(name); }

  void fetch(const std::string& name) const {
    if (!lists(name)) throw UsageError(fmt::format("{} has no file {:.200}", name_, name));
    const Path link = snapshot() / name;
    if (path_exists(link)) return;
    const HubFile& file = files_.at(name);
    const Path blob = folder_ / "blobs" / file.hash;
    const Path lock_path =
        folder_.parent_path() / ".locks" / folder_.filename() / (file.hash + ".lock");
    for (const Path& path : {link, blob, lock_path}) require_writable_folder(path, "HF_HOME");
    File lock = File::append(lock_path);
    if (!lock.lock(/*wait=*/false)) {
      log::info("Waiting for another download of {}", name);
      lock.lock(/*wait=*/true);
    }
    if (!path_exists(blob)) download(name, file, blob);
    if (path_exists(link)) return;
    remove_file(link);  // It may point to a blob that was deleted.
    std::filesystem::create_symlink(Path("../../blobs") / file.hash, link);
  }

  // From now on, the revision means this commit in the cache.
  void record() const {
    if (revision_ == commit_ || (path_exists(ref()) && read_whole_file(ref(), 4096) == commit_))
      return;
    require_writable_folder(ref(), "HF_HOME");
    File lock = File::open(folder_);
    lock.lock(/*wait=*/true);
    write_atomically(ref(), commit_);
  }

 private:
  [[nodiscard]] Path ref() const { return folder_ / "refs" / revision_; }

  void refuse_if_denied(const HttpOutcome& outcome) const {
    if (outcome.status != 401 && outcome.status != 403 && outcome.status != 404) return;
    throw UsageError(fmt::format(
        "the hub refuses {} with {}; check the name and revision, and for a private or gated model "
        "{}",
        name_, outcome.failure, token_.empty() ? "set HF_TOKEN" : "that your token has access"));
  }

  std::string ask(const std::string& question, Json& answer) const {
    constexpr std::size_t kMostBytes = 16 << 20;
    std::string text;
    const HttpOutcome outcome = http_get(
        {.url = fmt::format("{}/api/models/{}/{}", endpoint_, id_, question), .token = token_},
        [&](std::string_view part) {
          text += part;
          if (text.size() > kMostBytes) throw RunError("the hub's answer has no end");
        });
    if (!path_exists(ref())) refuse_if_denied(outcome);
    if (!outcome.failure.empty()) return "asking the hub failed: " + outcome.failure;
    answer = parse_json(text);
    return "";
  }

  // Appends the rest of the file, as far as one connection lasts.
  HttpOutcome continue_download(const std::string& name, const HubFile& file, File& partial) const {
    const std::uint64_t before = partial.size();
    std::uint64_t done = before;
    ProgressBar bar;
    double next_line = 30;
    const HttpRequest request{
        .url = fmt::format("{}/{}/resolve/{}/{}", endpoint_, id_, commit_, name),
        .token = token_,
        .first_byte = before};
    return http_get(request, [&](std::string_view part) {
      done += part.size();
      if (done > file.size)
        throw RunError(fmt::format("the hub sends more of {} than it lists", name));
      partial.write(part);
      const double seconds = bar.seconds_spent();
      const double left =
          seconds * static_cast<double>(file.size - done) / static_cast<double>(done - before);
      const std::string detail =
          fmt::format("{} of {}", format_bytes(done), format_bytes(file.size));
      bar.update(left, detail);
      if (seconds < next_line) return;
      next_line += 30;
      log::info("{}: {}, {} left", name, detail, format_duration(left));
    });
  }

  void download(const std::string& name, const HubFile& file, const Path& blob) const {
    const Path unfinished = with_suffix(blob, ".incomplete");
    File partial = File::append(unfinished);
    log::info("Downloading {} of {}, {}{}", name, id_, format_bytes(file.size),
              partial.size() > 0 ? ", after the first " + format_bytes(partial.size()) : "");
    // It gives up after three attempts in a row that get no further.
    for (std::uint64_t failures = 0, farthest = partial.size(); partial.size() < file.size;) {
      const HttpOutcome outcome = continue_download(name, file, partial);
      refuse_if_denied(outcome);
      if (outcome.ignores_ranges) partial.truncate(0);
      failures = partial.size() > farthest ? 0 : failures + 1;
      farthest = std::max(farthest, partial.size());
      if (failures == 3) {
        throw RunError(fmt::format(
            "the download of {} from {} broke off: {}. Run the command again to go on", name, name_,
            outcome.failure.empty() ? "it is too short" : outcome.failure));
      }
      std::this_thread::sleep_for(std::chrono::seconds(failures));
    }
    partial.sync();
    if (!file.matches(unfinished)) {
      remove_file(unfinished);
      throw RunError(fmt::format(
          "{} from {} fails its checksum, and was deleted. Run the command again", name, name_));
    }
    rename_file(unfinished, blob);
  }

  std::string name_, id_, revision_, endpoint_, token_;
  Path folder_;
  std::string commit_;
  std::map<std::string, HubFile> files_;
};

void fetch_weights(const Repository& repository, ModelFolder& folder) {
  for (const std::string_view kind : kWeightFiles) {
    for (const std::string& name : {std::string(kind), fmt::format("{}{}", kind, kIndexSuffix)}) {
      if (!repository.lists(name)) continue;
      repository.fetch(name);
      for (const std::string& shard : folder.weight_files()) repository.fetch(shard);
      return;
    }
  }
}

}  // namespace

Path fetch_from_hub(std::string_view name, const std::function<bool(ModelFolder&)>& wants_rest) {
  Repository repository(name);
  const std::string offline = ascii_lower_case(setting("HF_HUB_OFFLINE", "0"));
  if (offline == "1" || offline == "on" || offline == "yes" || offline == "true")
    return repository.cached_snapshot("HF_HUB_OFFLINE is set");
  if (const std::string failure = repository.look_up(); !failure.empty()) {
    const Path cached = repository.cached_snapshot(failure);
    log::warning("{} is taken from the cache, since {}", name, failure);
    return cached;
  }
  repository.fetch("config.json");
  ModelFolder folder(repository.snapshot());
  if (!wants_rest(folder)) return folder.path();
  for (const std::string& file : split_tokens(kSmallFiles)) {
    if (repository.lists(file)) repository.fetch(file);
  }
  if (!folder.has_all_weights()) fetch_weights(repository, folder);
  repository.record();
  return folder.path();
}

}  // namespace onmt
