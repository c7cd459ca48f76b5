#include "onmt/formats/huggingface/http.h"

#include <curl/curl.h>

#include <exception>
#include <memory>
#include <new>

#include "data/base/environment.h"

namespace onmt {
namespace {

struct Receiver {
  const BytesVisitor& take;
  std::exception_ptr error;

  static std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count, void* self) {
    Receiver& receiver = *static_cast<Receiver*>(self);
    try {
      receiver.take({bytes, count});
      return count;
    } catch (...) {
      receiver.error = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }
};

}  // namespace

HttpOutcome http_get(const HttpRequest& request, const BytesVisitor& take) {
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  if (!handle) throw std::bad_alloc();
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-vararg): it is libcurl's only way.
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(handle.get(), option, value);
  };
  Receiver receiver{take};
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_REDIR_PROTOCOLS_STR, request.url.starts_with("http:") ? "http,https" : "https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_USERAGENT, "onmt");
  set(CURLOPT_CONNECTTIMEOUT, 20L);
  // A transfer that stalls for a minute counts as broken.
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 60L);
  set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(request.first_byte));
  set(CURLOPT_WRITEFUNCTION, &Receiver::receive);
  set(CURLOPT_WRITEDATA, &receiver);
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    if (const std::string path = environment_variable(variable).value_or(""); !path.empty())
      set(CURLOPT_CAINFO, path.c_str());
  }
  const CURLcode code = curl_easy_perform(handle.get());
  if (receiver.error) std::rethrow_exception(receiver.error);
  HttpOutcome outcome{.ignores_ranges = code == CURLE_RANGE_ERROR};
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &outcome.status);  // NOLINT(*-vararg)
  if (code == CURLE_HTTP_RETURNED_ERROR) {
    outcome.failure = "HTTP status " + std::to_string(outcome.status);
  } else if (code != CURLE_OK) {
    outcome.failure = curl_easy_strerror(code);
  }
  return outcome;
}

}  // namespace onmt
