#include <chrono>
#include <cmath>
#include <thread>

#include "onmt/log/log.h"
#include "onmt/log/metrics_file.h"
#include "onmt/log/progress_bar.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"

namespace onmt::test {
namespace {

TEST_CASE("users' text cannot forge a log line or steer a terminal") {
  CHECK(log::printable("a\nb\x1b[2J ü\xff") == "a\\x0ab\\x1b[2J ü\uFFFD");
}

TEST_CASE("the progress bar shows the share done and the time left") {
  CHECK(format_progress(65, 195, "step 5") == "[=====               ]  25% step 5, 3m15s left");
  CHECK_THAT(format_progress(1, 7260, ""), ContainsSubstring("2h01m left"));
  CHECK(format_progress(3, std::nullopt, "step 5") == "step 5");
}

TEST_CASE_METHOD(ScratchFolder,
                 "the metrics file is cut back to the step that a run continues from") {
  const std::string kept =
      "{\"event\":\"train\",\"step\":10}\n{\"event\":\"valid\",\"step\":10,\"xent\":2.5,\"acc\":40,"
      "\"tgt_tokens\":7}\n";
  write_file("metrics",
             kept + "{\"event\":\"end\",\"step\":10}\n{\"event\":\"train\",\"step\":20}\n");
  CHECK(MetricsFile("metrics", 10).kept_validation() ==
        ValidationScore{.xent = 2.5, .acc = 40, .tgt_tokens = 7});
  CHECK(read_file("metrics") == kept);

  write_file("metrics", kept + R"({"event":"train","step":11})");
  CHECK_FALSE(MetricsFile("metrics", 15).kept_validation().has_value());
  CHECK(read_file("metrics") == kept);
}

TEST_CASE_METHOD(ScratchFolder, "a metrics line is valid JSON even if a number is not finite") {
  MetricsFile("metrics", 0)
      .write(ValidMetrics{.step = 3, .xent = std::nan(""), .ppl = 2, .tgt_tokens = 9, .pieces = 1});
  CHECK(read_file("metrics") ==
        "{\"event\":\"valid\",\"step\":3,\"xent\":null,\"ppl\":2.0,\"acc\":0.0,\"tgt_tokens\":9,"
        "\"pieces\":1,\"skipped_pairs\":0,\"corpus\":\"\"}\n");
}

TEST_CASE_METHOD(ScratchFolder, "a silent log says what is going on, even in quiet work") {
  const std::string logged = log_of([] {
    log::info("first");
    log::set_activity("step: 3;");
    log::write_if_silent(3600);
    CHECK_THAT(read_file("stderr.log"), !ContainsSubstring("Still"));
    const log::Quiet quiet;
    log::info("second");
    const Heartbeat heartbeat(0.01);
    for (int wait = 0; wait < 6000 && read_file("stderr.log").find("Still") == std::string::npos;
         ++wait)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  });
  CHECK_THAT(logged,
             ContainsSubstring("INFO] Still working; step: 3;\n") && !ContainsSubstring("second"));
}

}  // namespace
}  // namespace onmt::test
