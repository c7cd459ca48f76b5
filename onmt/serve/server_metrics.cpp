#include "onmt/serve/server_metrics.h"

#include <fmt/format.h>

#include "onmt/runtime/system_resources.h"

namespace onmt {

void ServerMetrics::count(const std::string& route, int status, double seconds) {
  const std::scoped_lock lock(mutex_);
  ++replies_[{route, status}];
  Durations& own = durations_[route];
  for (std::size_t bucket = 0; bucket < kBounds.size(); ++bucket)
    own.within.at(bucket) += seconds <= kBounds.at(bucket) ? 1U : 0U;
  ++own.count;
  own.sum += seconds;
}

std::string ServerMetrics::text(const Service& service) const {
  std::string text;
  std::string_view name;
  const auto start = [&](std::string_view metric, std::string_view type, std::string_view help) {
    name = metric;
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  };
  const auto add = [&](const std::string& labels, auto value) {
    text += fmt::format("{}{} {}\n", name, labels, value);
  };
  start("onmt_requests_in_progress", "gauge", "Requests that are translated or wait.");
  add("", service.places.used());
  start("onmt_request_memory_bytes", "gauge", "Memory that is set aside for present requests.");
  add("", service.memory.used());
  start("process_resident_memory_bytes", "gauge", "Resident memory.");
  add("", resident_bytes());
  const Models models = service.models();
  start("onmt_sentences_total", "counter", "Searches since the model was loaded.");
  for (const auto& model : models)
    add(fmt::format("{{model=\"{}\"}}", model->entry().id), model->sentences_done());
  start("onmt_tokens_total", "counter", "Tokens of their best translations.");
  for (const auto& model : models)
    add(fmt::format("{{model=\"{}\"}}", model->entry().id), model->tokens_done());
  const std::scoped_lock lock(mutex_);
  start("onmt_requests_total", "counter", "Replies of the routes.");
  for (const auto& [key, count] : replies_)
    add(fmt::format(R"({{route="{}",status="{}"}})", key.first, key.second), count);
  start("onmt_request_seconds", "histogram", "From a request's last byte to its reply.");
  for (const auto& [route, own] : durations_) {
    for (std::size_t bucket = 0; bucket < kBounds.size(); ++bucket)
      add(fmt::format(R"(_bucket{{route="{}",le="{}"}})", route, kBounds.at(bucket)),
          own.within.at(bucket));
    add(fmt::format(R"(_bucket{{route="{}",le="+Inf"}})", route), own.count);
    add(fmt::format(R"(_count{{route="{}"}})", route), own.count);
    add(fmt::format(R"(_sum{{route="{}"}})", route), own.sum);
  }
  return text;
}

}  // namespace onmt
