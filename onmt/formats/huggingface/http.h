#pragma once

#include <cstdint>
#include <string>

#include "data/base/checksum.h"

// One HTTP request through libcurl.
namespace onmt {

struct HttpRequest {
  std::string url;
  std::string
      token;  // For the URL's own scheme, host and port; a redirect elsewhere does not get it.
  std::uint64_t first_byte = 0;
};

struct HttpOutcome {
  long status = 0;              // NOLINT(google-runtime-int): 0 if no server answered.
  std::string failure;          // Empty if the whole body has come.
  bool ignores_ranges = false;  // The server cannot start at first_byte.
};

// Gives the body of a successful answer to `take`, whose exceptions end the transfer and pass
// through.
HttpOutcome http_get(const HttpRequest& request, const BytesVisitor& take);

}  // namespace onmt
