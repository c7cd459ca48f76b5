#include "onmt/log/log.h"

#include <fmt/chrono.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <map>
#include <mutex>
#include <optional>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "onmt/log/units.h"

namespace onmt::log {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

struct Outputs {
  std::mutex mutex;
  std::optional<File> file;
  std::string status;
  std::map<std::string, std::uint64_t> repeats;
  Stopwatch since_line;
  std::string activity;
  std::atomic<int> quiet_scopes = 0;
  bool is_muted = false;  // These two are set before other threads run.
  std::string rank_label;
};

Outputs& outputs() {
  static Outputs instance;
  return instance;
}

// A closed stderr must not end a run, so the result is not checked.
void to_stderr(std::string_view text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

std::string timestamp() {
  const auto now = std::chrono::system_clock::now();
  const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  std::tm local{};
  localtime_r(&seconds, &local);
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(now.time_since_epoch());
  return fmt::format("{:%Y-%m-%d %H:%M:%S},{:03}", local, milliseconds.count() % 1000);
}

void emit(const std::string& line) {
  Outputs& out = outputs();
  const std::scoped_lock lock(out.mutex);
  out.since_line = {};
  to_stderr(out.status.empty() ? line : fmt::format("{}{}{}", kEraseLine, line, out.status));
  try {
    if (out.file) out.file->write(line);
  } catch (const IoError& failure) {
    out.file.reset();
    to_stderr(fmt::format("[{} WARNING] {}; logging to stderr only\n", timestamp(),
                          printable(failure.what())));
  }
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  for (const char byte : repair_utf8(text)) {
    if (static_cast<unsigned char>(byte) < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", static_cast<int>(byte));
    } else {
      result += byte;
    }
  }
  return result;
}

void also_to_file(const Path& path) {
  const std::scoped_lock lock(outputs().mutex);
  outputs().file = File::append(path);
}

void mute() {
  outputs().is_muted = true;
}

bool is_muted() {
  return outputs().is_muted;
}

void set_rank(std::size_t rank) {
  outputs().rank_label = fmt::format("Rank {}: ", rank);
  if (rank > 0) mute();
}

Quiet::Quiet() {
  ++outputs().quiet_scopes;
}

Quiet::~Quiet() {
  --outputs().quiet_scopes;
}

void set_activity(std::string activity) {
  const std::scoped_lock lock(outputs().mutex);
  outputs().activity = std::move(activity);
}

void write_if_silent(double seconds) {
  std::unique_lock lock(outputs().mutex);
  if (is_muted() || outputs().since_line.seconds() < seconds) return;
  const std::string activity = outputs().activity;
  lock.unlock();
  emit(fmt::format("[{} INFO] Still working{}\n", timestamp(),
                   activity.empty() ? "" : "; " + printable(activity)));
}

void own_warning(std::string_view message) {
  emit(fmt::format("[{} WARNING] {}{}\n", timestamp(), outputs().rank_label, printable(message)));
}

void repeated_warning(const std::string& kind, std::string_view message) {
  const std::uint64_t count = [&] {
    const std::scoped_lock lock(outputs().mutex);
    return ++outputs().repeats[kind];
  }();
  std::uint64_t leading = count;
  while (leading % 10 == 0) leading /= 10;
  if (count < 10) {
    own_warning(message);
  } else if (leading == 1) {
    own_warning(fmt::format("{} (that makes {} {}; the next to be named is number {})", message,
                            count, kind, 10 * count));
  }
}

void write(std::string_view level, std::string_view message) {
  if (is_muted() || outputs().quiet_scopes > 0) return;
  set_activity("");
  emit(fmt::format("[{} {}] {}\n", timestamp(), level, printable(message)));
}

void error(std::string_view message) noexcept {
  try {
    set_status("");
    emit(fmt::format("error: {}\n", printable(message)));
  } catch (const std::exception&) {
    to_stderr("error: out of memory\n");
  }
}

void set_status(std::string_view status) {
  winsize terminal{};
  if (is_muted() || ::ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) != 0) return;
  // A line that wraps could not be erased.
  if (terminal.ws_col > 0) status = status.substr(0, terminal.ws_col - 1U);
  const std::scoped_lock lock(outputs().mutex);
  if (status.empty() && outputs().status.empty()) return;
  outputs().status = status;
  to_stderr(fmt::format("{}{}", kEraseLine, status));
}

}  // namespace onmt::log
