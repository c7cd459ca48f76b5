#include "onmt/serve/serve.h"

#include <fmt/format.h>
#include <serve_assets.h>

#include <algorithm>
#include <csignal>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/device.h"
#include "onmt/runtime/system_resources.h"
#include "onmt/serve/api/routes.h"
#include "onmt/serve/configuration.h"
#include "onmt/serve/http_server.h"

namespace onmt {
namespace {

// For a connection's stack, buffers and patterns.
constexpr std::uint64_t kHeapPerConnection = 256 << 10;
// For the hypotheses of a worker's two batches, and for its tokenizer's cache.
constexpr std::uint64_t kHeapPerWorker = 16 * kMebibyte;

// The memory is divided once the models' tables are known: requests get a fixed share, and tensors
// the rest, so that neither can take the other's.
class ModelLoader {
 public:
  ModelLoader(const Configuration& configuration, const DeviceOptions& options)
      : device_(set_up_device(options)),
        budget_(started(device_, options)),
        workers_(configuration.server.workers) {
    const std::uint64_t program = resident_other_bytes() + compute_overhead_bytes();
    const std::uint64_t left = budget_.is_for_host() ? budget_.left_beside(program) : UINT64_MAX;
    request_memory_ = std::min(left / 3, 1024 * kMebibyte);
    reserved_ = request_memory_ +
                ((configuration.server.max_requests + kSpareConnections) * kHeapPerConnection);
    host_bytes_ = program;
  }

  [[nodiscard]] std::uint64_t request_memory() const { return request_memory_; }

  // Keeps those of the present models that have not changed.
  Models load(const std::vector<ModelEntry>& entries, const Models& present) {
    Models models;
    for (const ModelEntry& entry : entries) {
      const auto same = std::ranges::find(
          present, entry.signature, [](const auto& model) { return model->entry().signature; });
      models.push_back(same == present.end() ? load_one(entry, entries.size(), !present.empty())
                                             : *same);
    }
    return models;
  }

 private:
  static MemoryBudget started(const Device& device, const DeviceOptions& options) {
    ops::start_kernels(device, options.kernels);
    return MemoryBudget(options.memory_limit, device);
  }

  std::shared_ptr<ServedModel> load_one(const ModelEntry& entry, std::size_t count,
                                        bool is_serving) {
    const std::uint64_t others = reserved_ + (count * workers_ * kHeapPerWorker);
    const auto require_room = [&] {
      if (!budget_.is_for_host() || budget_.left_beside(host_bytes_ + others) >= 4 * kMebibyte)
        return;
      throw UsageError(
          fmt::format("the models leave no room for requests within {}; give it more memory, or "
                      "lower max_requests or workers",
                      budget_.describe()));
    };
    require_room();
    budget_.reserve(host_bytes_ + others);
    auto model = std::make_shared<ServedModel>(entry, device_,
                                               budget_.keeping(host_bytes_ + others), workers_);
    trim_heap();
    // While it serves, the resident memory includes some of what is reserved.
    const std::uint64_t held = resident_other_bytes() + compute_overhead_bytes();
    host_bytes_ = std::max(host_bytes_, held - (is_serving ? std::min(held, others) : 0));
    require_room();
    budget_.reserve(host_bytes_ + others);
    return model;
  }

  Device device_;
  MemoryBudget budget_;
  std::size_t workers_;
  std::uint64_t request_memory_ = 0;
  std::uint64_t reserved_ = 0;    // For requests and their connections.
  std::uint64_t host_bytes_ = 0;  // The program, and the models' tables.
};

std::vector<Route> all_routes(Service& service, const ServerMetrics& metrics,
                              const ServeOptions& options) {
  const auto asset = [](const char* path, const char* type, std::string_view text) {
    return Route{"GET", path,
                 [=](const Call&) { return Reply{.body = std::string(text), .type = type}; }};
  };
  const auto report = [&](const Call& call) {
    service.authorize(call, "");
    return Reply{.body = metrics.text(service), .type = "text/plain; version=0.0.4"};
  };
  std::vector<Route> routes{asset("/", "text/html; charset=utf-8", assets::index_html),
                            asset("/page.css", "text/css", assets::page_css),
                            asset("/page.js", "text/javascript; charset=utf-8", assets::page_js),
                            asset("/openapi.yaml", "application/yaml", assets::openapi_yaml),
                            asset("/health", "application/json", R"({"status":"ok"})"),
                            {"GET", "/metrics", report}};
  for (const auto& more : {libretranslate_routes(service), deepl_routes(service),
                           opennmt_routes(service, options.url_root)})
    routes.insert(routes.end(), more.begin(), more.end());
  return routes;
}

}  // namespace

void serve(const Settings& flags) {
  const Configuration configuration = read_configuration(flags);
  const ServeOptions& options = configuration.server;
  // All threads inherit the mask, so that only sigwait gets these.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  ModelLoader loader(configuration, configuration.models[0].options.device);
  Service service({.api_keys = options.api_keys,
                   .max_texts = options.max_texts,
                   .max_requests = options.max_requests,
                   .request_memory = loader.request_memory(),
                   .timeout_seconds = static_cast<double>(options.request_timeout),
                   .logs_text = options.logs_text});
  ServerMetrics metrics;
  HttpServer server(options, all_routes(service, metrics, options), service.memory, metrics);
  service.replace_models(loader.load(configuration.models, {}));
  if (options.api_keys.empty() && !options.host.starts_with("127.") &&
      options.host != "localhost" && options.host != "::1")
    log::warning(
        "ip is {} and there are no api_keys, so anyone who can reach this machine can use the "
        "server",
        options.host);
  server.start();
  log::info("Listening on http://{}:{}/ with {} for requests", options.host, server.port(),
            format_bytes(loader.request_memory()));
  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;) {
    try {
      service.replace_models(loader.load(read_configuration(flags).models, service.models()));
      log::info("Serving the models of the configuration as it is now");
    } catch (const std::exception&) {
      log::warning("{}. The earlier models stay", current_failure().message);
    }
  }
  log::info("Stopping once the {} requests under way are done", service.places.used());
  // A second signal ends the process at once.
  sigdelset(&signals, SIGHUP);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace onmt
