#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "onmt/serve/options/serve_options.h"
#include "onmt/serve/server_metrics.h"

// Puts routes on a socket. No other file knows the HTTP library.
namespace onmt {

// Each connection has a thread while it is open. There are this many more than max_requests, for
// idle connections and for refusals.
inline constexpr std::size_t kSpareConnections = 64;

class HttpServer {
 public:
  // Takes the port, or throws UsageError. Bodies count toward `memory`. The references outlive it.
  HttpServer(const ServeOptions& options, const std::vector<Route>& routes, Allowance& memory,
             ServerMetrics& metrics);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  // Stops accepting, and waits for the replies that are under way.
  ~HttpServer();

  [[nodiscard]] int port() const { return port_; }
  void start();

 private:
  class Library;

  std::unique_ptr<Library> server_;
  int port_ = 0;
  std::jthread listener_;
};

}  // namespace onmt
