#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "onmt/serve/api/service.h"

namespace onmt {

// Counts the replies, for Prometheus. Any thread may call it.
class ServerMetrics {
 public:
  // `route` is the path that a route was declared with, and never a client's.
  void count(const std::string& route, int status, double seconds);
  // In Prometheus's text format.
  [[nodiscard]] std::string text(const Service& service) const;

 private:
  static constexpr std::array kBounds{0.005, 0.02, 0.1, 0.5, 2.0, 10.0, 60.0};

  struct Durations {
    std::array<std::uint64_t, kBounds.size()> within{};
    std::uint64_t count = 0;
    double sum = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, std::uint64_t> replies_;
  std::map<std::string, Durations> durations_;
};

}  // namespace onmt
