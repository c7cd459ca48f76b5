#pragma once

#include <unistd.h>

#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <cstdio>
#include <vector>

#include "data/base/json.h"
#include "onmt/metrics/score_files.h"
#include "tests/support/checks.h"

// Runs the scoring of files, and compares what it prints with sacreBLEU's figures.
namespace onmt::test {

inline auto near(const Json& value, double tolerance = 1e-9) {
  return Catch::Matchers::WithinAbs(value.get<double>(), tolerance);
}

// Points a standard stream at a file while the object lives.
class Redirection {
 public:
  Redirection(int stream, const char* path, const char* mode)
      : stream_(stream), saved_(::dup(stream)) {
    std::fflush(nullptr);
    std::FILE* file = std::fopen(path, mode);
    ::dup2(::fileno(file), stream);
    std::fclose(file);
  }
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;
  ~Redirection() {
    ::dup2(saved_, stream_);
    ::close(saved_);
  }

 private:
  int stream_;
  int saved_;
};

// Leaves what was printed in the files stdout and stderr.
inline std::vector<Json> score_systems(const ScoreOptions& options) {
  {
    const Redirection output(STDOUT_FILENO, "stdout", "w");
    const Redirection messages(STDERR_FILENO, "stderr", "w");
    score_files(options);
  }
  std::vector<Json> reports;
  for (const std::string& line : split_lines(read_file("stdout")))
    reports.push_back(Json::parse(line));
  return reports;
}

inline void check_report(const Json& ours, const Json& theirs) {
  const Json our_fields = ours.flatten();
  const Json their_fields = theirs.flatten();
  CHECK(our_fields.size() == their_fields.size());
  for (const auto& field : their_fields.items()) {
    CAPTURE(field.key());
    if (field.value().is_number_float()) {
      // sacreBLEU scores its resamples in float32.
      const double tolerance = field.key().starts_with("/confidence/") ? 5e-5 : 1e-9;
      CHECK_THAT(our_fields.at(field.key()).get<double>(), near(field.value(), tolerance));
    } else {
      CHECK(our_fields.at(field.key()).dump() == field.value().dump());
    }
  }
}

}  // namespace onmt::test
