#include "onmt/serve/http_server.h"

// The library's defaults refuse a form of over 8 KiB, and a sixth client that connects at once.
#define CPPHTTPLIB_FORM_URL_ENCODED_PAYLOAD_MAX_LENGTH (SIZE_MAX / 2)
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include <fmt/format.h>
#include <httplib.h>

#include "data/base/errors.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

// A body is held while it grows, as fields, and as a reply. JSON of one-letter texts takes most.
constexpr std::uint64_t kHeapPerBodyByte = 48;
constexpr std::uint64_t kHeapPerUploadByte = 6;

// LibreTranslate's and OpenNMT-py's clients read `error`, and DeepL's read `message`.
Reply refusal(int status, const std::string& message) {
  Reply reply = json_reply({{"status", "error"}, {"error", message}, {"message", message}}, status);
  if (status == 429 || status == 503) reply.headers["Retry-After"] = "1";
  return reply;
}

void send_reply(Reply reply, httplib::Response& response) {
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  response.set_content(std::move(reply.body), reply.type);
}

// The library cuts a name at any = or ; in it.
std::string name_of_upload(const httplib::FormData& file) {
  constexpr std::string_view kStart = "filename=\"";
  const auto header = file.headers.find("Content-Disposition");
  if (header == file.headers.end() || header->second.find(kStart) == std::string::npos)
    return file.filename;
  const std::string rest = header->second.substr(header->second.find(kStart) + kStart.size());
  return rest.substr(0, rest.find('"'));
}

// The library would drop a field that is repeated with the same value, and so a text.
void add_parameters(const std::string& query, Call& call) {
  for (std::size_t begin = 0; begin < query.size();) {
    const std::string pair = query.substr(begin, query.find('&', begin) - begin);
    begin += pair.size() + 1;
    if (pair.empty()) continue;
    const std::size_t equals = std::min(pair.find('='), pair.size());
    call.parameters.emplace(
        httplib::decode_query_component(pair.substr(0, equals)),
        httplib::decode_query_component(pair.substr(std::min(equals + 1, pair.size()))));
  }
}

Call call_of(const httplib::Request& request) {
  const std::string type = request.get_header_value("Content-Type");
  Call call{.body = request.body,
            .is_form = type.starts_with("application/x-www-form-urlencoded") ||
                       request.is_multipart_form_data(),
            .host = request.get_header_value("Host"),
            .authorization = request.get_header_value("Authorization"),
            .has_left = request.is_connection_closed};
  if (const std::size_t mark = request.target.find('?'); mark != std::string::npos)
    add_parameters(request.target.substr(mark + 1), call);
  if (call.is_form) add_parameters(request.body, call);
  for (const auto& [name, field] : request.form.fields)
    call.parameters.emplace(name, field.content);
  for (const auto& [name, file] : request.form.files) {
    if (name != "file" || call.file)
      throw HttpError(400, "a request may have one file, in the field file");
    call.file = {name_of_upload(file), file.content};
  }
  if (const auto tail = request.path_params.find("tail"); tail != request.path_params.end())
    call.tail = tail->second;
  // Such a route may give its answer only once.
  if (!call.tail.empty() && request.method == "HEAD") throw HttpError(405, "use GET");
  return call;
}

Reply reply_of(const Route& route, const httplib::Request& request) {
  try {
    return route.answer(call_of(request));
  } catch (const HttpError& error) {
    return refusal(error.status, error.what());
  } catch (const std::bad_alloc&) {
    return refusal(503, "the server is out of memory");
  } catch (const std::exception&) {
    log::repeated_warning("failed requests",
                          fmt::format("{}: {}", route.path, current_failure().message));
    return refusal(500, "the translation failed; see the server's log");
  }
}

}  // namespace

class HttpServer::Library : public httplib::Server {
 public:
  void limit_bodies(std::uint64_t max_body, Allowance& memory) {
    // A request stays on one thread from its first byte to its last.
    static thread_local Allowance::Lease lease;
    const std::string too_large = "a request may have " + format_bytes(max_body);
    set_payload_max_length(max_body);
    set_pre_routing_handler([&memory, max_body, too_large](const httplib::Request& request,
                                                           httplib::Response& response) {
      const std::uint64_t bytes = request.has_header("Transfer-Encoding")
                                      ? max_body
                                      : request.get_header_value_u64("Content-Length");
      lease.reset();
      try {
        if (bytes > max_body) throw HttpError(413, too_large);
        const std::uint64_t heap =
            bytes * (request.is_multipart_form_data() ? kHeapPerUploadByte : kHeapPerBodyByte);
        // A body of unknown size is seldom large, and must not be refused for good.
        lease = memory.take(
            request.has_header("Transfer-Encoding") ? std::min(heap, memory.total() / 2) : heap);
        return HandlerResponse::Unhandled;
      } catch (const HttpError& error) {
        send_reply(refusal(error.status, error.what()), response);
        return HandlerResponse::Handled;
      }
    });
    set_post_routing_handler([](const httplib::Request&, httplib::Response&) { lease.reset(); });
    set_error_handler([too_large](const httplib::Request&, httplib::Response& response) {
      if (!response.body.empty()) return HandlerResponse::Unhandled;
      send_reply(
          refusal(response.status,
                  response.status == 413 ? too_large : httplib::status_message(response.status)),
          response);
      return HandlerResponse::Handled;
    });
  }

  void add(const Route& route, ServerMetrics& metrics) {
    const auto handle = [route, &metrics](const httplib::Request& request,
                                          httplib::Response& response) {
      const Stopwatch watch;
      send_reply(reply_of(route, request), response);
      metrics.count(route.path, response.status, watch.seconds());
    };
    const bool has_tail = route.path.size() > 1 && route.path.ends_with('/');
    const std::string pattern = route.path + (has_tail ? ":tail" : "");
    if (route.methods.find("GET") != std::string::npos) Get(pattern, handle);
    if (route.methods.find("POST") != std::string::npos) Post(pattern, handle);
  }
};

HttpServer::HttpServer(const ServeOptions& options, const std::vector<Route>& routes,
                       Allowance& memory, ServerMetrics& metrics)
    : server_(std::make_unique<Library>()), port_(static_cast<int>(options.port)) {
  const std::size_t threads = options.max_requests + kSpareConnections;
  // NOLINTNEXTLINE(cppcoreguidelines-owning-memory): the library deletes it.
  server_->new_task_queue = [threads] { return new httplib::ThreadPool(threads, threads, 1024); };
  server_->set_tcp_nodelay(true);
  server_->set_keep_alive_max_count(10000);
  // By default a second server could take the same port, and would get half of the requests.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  server_->set_default_headers(
      {{"X-Content-Type-Options", "nosniff"},
       {"Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'"}});
  server_->limit_bodies(options.max_body, memory);
  for (const Route& route : routes) server_->add(route, metrics);
  if (port_ == 0) {
    port_ = server_->bind_to_any_port(options.host);
  } else if (!server_->bind_to_port(options.host, port_)) {
    port_ = -1;
  }
  if (port_ < 0) {
    throw UsageError(
        fmt::format("cannot listen on {} port {}: it is in use, or is not this machine's address",
                    options.host, options.port));
  }
}

void HttpServer::start() {
  listener_ = std::jthread([this] { server_->listen_after_bind(); });
  server_->wait_until_ready();
}

HttpServer::~HttpServer() {
  server_->stop();
}

}  // namespace onmt
