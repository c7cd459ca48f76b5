#include "onmt/log/event_file.h"

#include <absl/crc/crc32c.h>
#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <string>

#include "data/base/binary.h"
#include "data/base/text.h"

namespace onmt {
namespace {

// Field numbers in TensorBoard's event.proto and summary.proto.
constexpr unsigned kEventWallTime = 1;
constexpr unsigned kEventStep = 2;
constexpr unsigned kEventFileVersion = 3;
constexpr unsigned kEventSummary = 5;
constexpr unsigned kEventSessionLog = 7;
constexpr unsigned kSessionLogStatus = 1;
constexpr unsigned kSummaryValue = 1;
constexpr unsigned kValueTag = 1;
constexpr unsigned kValueSimpleValue = 2;

constexpr int kStatusStart = 1;

enum class WireType : std::uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

std::string varint(std::uint64_t value) {
  std::array<std::uint8_t, 10> bytes{};
  return {bytes.data(),
          google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data())};
}

std::string field_key(unsigned field, WireType type) {
  return varint((field << 3U) | static_cast<unsigned>(type));
}

// A protobuf message is its fields, end to end.
std::string integer_field(unsigned field, std::int64_t value) {
  return field_key(field, WireType::varint) + varint(static_cast<std::uint64_t>(value));
}

std::string float_field(unsigned field, float value) {
  std::string bytes = field_key(field, WireType::fixed32);
  append_number(bytes, std::bit_cast<std::uint32_t>(value));
  return bytes;
}

std::string double_field(unsigned field, double value) {
  std::string bytes = field_key(field, WireType::fixed64);
  append_number(bytes, std::bit_cast<std::uint64_t>(value));
  return bytes;
}

std::string bytes_field(unsigned field, std::string_view value) {
  return (field_key(field, WireType::bytes) + varint(value.size())).append(value);
}

std::uint32_t masked_crc(std::string_view bytes) {
  return std::rotr(static_cast<std::uint32_t>(absl::ComputeCrc32c(bytes)), 15) + 0xa282ead8U;
}

// A TFRecord: the event's length and the event, each followed by its checksum.
std::string event_record(double wall_time, std::int64_t step, unsigned field,
                         std::string_view content) {
  std::string event = double_field(kEventWallTime, wall_time);
  if (step != 0) event += integer_field(kEventStep, step);
  event += bytes_field(field, content);
  std::string record;
  append_number(record, std::uint64_t{event.size()});
  append_number(record, masked_crc(record));
  record += event;
  append_number(record, masked_crc(event));
  return record;
}

// TensorBoard reads files in the order of their names, so the new one must come last even if the
// one before was made in the same second, or by a machine whose clock is ahead.
Path new_file_path(const Path& folder, double now) {
  constexpr std::string_view kPrefix = "events.out.tfevents.";
  auto seconds = static_cast<std::int64_t>(now);
  std::error_code unreadable;  // Creating the file then gives the reason.
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(kPrefix)) continue;
    if (const auto earlier = parse_number<std::int64_t>(name.substr(kPrefix.size(), 10)))
      seconds = std::max(seconds, *earlier + 1);
  }
  return folder / fmt::format("{}{:010}.onmt.{}", kPrefix, seconds, ::getpid());
}

}  // namespace

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

EventFile::EventFile(const Path& folder, std::int64_t first_step, std::function<double()> clock)
    : clock_(std::move(clock)), file_(File::create(new_file_path(folder, clock_()))) {
  const std::string start = integer_field(kSessionLogStatus, kStatusStart);
  const double now = clock_();
  file_.write(event_record(now, 0, kEventFileVersion, "brain.Event:2") +
              event_record(now, first_step, kEventSessionLog, start));
}

void EventFile::add_scalars(std::int64_t step,
                            std::initializer_list<std::pair<std::string_view, double>> scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars) {
    summary +=
        bytes_field(kSummaryValue, bytes_field(kValueTag, tag) +
                                       float_field(kValueSimpleValue, static_cast<float>(value)));
  }
  file_.write(event_record(clock_(), step, kEventSummary, summary));
}

}  // namespace onmt
