#include <fmt/format.h>

#include "onmt/log/event_file.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

std::string hex_of(const Path& path) {
  std::string hex;
  for (const char byte : read_file(path))
    hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return hex;
}

double stopped_clock() {
  return 1700000000.25;
}

TEST_CASE_METHOD(ScratchFolder, "an event file holds TensorBoard's own bytes after each call") {
  // From TensorBoard 2.22's RecordWriter and Event class, given the same values.
  const std::string version =
      "1800000000000000a37f4b220900001040fc54d9411a0d627261696e2e4576656e743a32338d2fe9";
  const std::string start = "100000000000000095fbfe180900001040fc54d94110ad023a020801cb79b93b";
  const std::string scalars =
      "34000000000000005e33175c0900001040fc54d9411080e497d0122a230a110a0a747261696e2f78656e7415"
      "cdcc2c400a0e0a076772c3b6c39f651500000000b6d40596";

  EventFile events(".", 301, stopped_clock);
  const std::string name = list_files(".").at(0);
  CHECK(name.starts_with("events.out.tfevents.1700000000."));
  CHECK(hex_of(name) == version + start);
  events.add_scalars(5'000'000'000, {{"train/xent", 2.7}, {"größe", 0}});
  CHECK(hex_of(name) == version + start + scalars);
}

TEST_CASE_METHOD(ScratchFolder, "a new event file's name sorts last, whatever the clock says") {
  std::vector<std::string> names;
  for (const double now : {1700000000.0, 1700000000.0, 5.0}) {
    const EventFile events(".", 0, [now] { return now; });
    const std::vector<std::string> found = list_files(".");
    names.push_back(found.back());
    CHECK(found == names);
  }
}

TEST_CASE_METHOD(ScratchFolder, "an event file needs a folder that exists") {
  CHECK_THAT(error_of<IoError>([] { const EventFile events("missing", 0); }),
             ContainsSubstring("missing/events.out.tfevents."));
}

}  // namespace
}  // namespace onmt::test
