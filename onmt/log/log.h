#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

#include "data/base/file.h"

// Messages for people. They go to stderr, and to the log file if one is set. Threads may log.
namespace onmt::log {

// Appends all later messages to this file as well.
void also_to_file(const Path& path);

// From now on, only errors and own_warning's messages are written, and no log file is opened.
void mute();
[[nodiscard]] bool is_muted();
// Tells the log that this process is one of several ranks. All but rank 0 are muted, because they
// would repeat its messages.
void set_rank(std::size_t rank);

// While one lives, info and warning write nothing. It is for work that is done a second time, and
// would repeat its messages.
class Quiet {
 public:
  Quiet();
  Quiet(const Quiet&) = delete;
  Quiet& operator=(const Quiet&) = delete;
  ~Quiet();
};

// Says what the process is doing, for write_if_silent. It holds until the next call or message.
void set_activity(std::string activity);
// If nothing has been written for so long, writes that work goes on, with the activity.
void write_if_silent(double seconds);

// Warns of something that happened to this rank alone, even if the rank is muted.
void own_warning(std::string_view message);

// The same for something that may happen thousands of times. Of each `kind`, such as "skipped
// pairs", the first ten are written, and then the 100th, the 1,000th and so on, with their number.
void repeated_warning(const std::string& kind, std::string_view message);

void write(std::string_view level, std::string_view message);

// The message that ends a failed command.
void error(std::string_view message) noexcept;

// Shows a line below the messages, if stderr is a terminal; an empty one removes it.
void set_status(std::string_view status);

// Escapes control characters and invalid UTF-8, so that users' text cannot forge a log line or
// steer a terminal.
std::string printable(std::string_view text);

template <class... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write("INFO", fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write("WARNING", fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace onmt::log
