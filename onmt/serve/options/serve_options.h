#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/base/text.h"
#include "data/options/settings.h"

// The options of onmt-serve that are not a model's.
namespace onmt {

struct ServeOptions {
  std::string host = "127.0.0.1";
  std::int64_t port = 5000;
  std::string url_root = "/translator";
  Tokens api_keys;
  std::size_t workers = 1;
  std::uint64_t max_body = 0;  // Bytes.
  std::size_t max_texts = 1000;
  std::size_t max_requests = 64;
  std::int64_t request_timeout = 600;  // Seconds.
  bool logs_text = false;
};

// With those options of onmt-translate that may be flags here too.
std::vector<OptionSpec> serve_rows();
// Whether the key is one of the server's own.
bool is_serve_option(std::string_view key);
ServeOptions serve_options(const Settings& settings);

}  // namespace onmt
