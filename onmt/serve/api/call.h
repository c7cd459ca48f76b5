#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/json.h"
#include "data/base/text.h"

// An HTTP request and its reply, as the routes see them.
namespace onmt {

// A refusal. Its message is for the client, and may quote the client's own words.
class HttpError : public std::runtime_error {
 public:
  HttpError(int code, const std::string& message) : std::runtime_error(message), status(code) {}

  int status;
};

struct Call {
  struct Upload {
    std::string name;
    std::string_view bytes;
  };

  std::string_view body;
  bool is_form = false;                                // Its fields are then among the parameters.
  std::multimap<std::string, std::string> parameters;  // Of the query and of a form.
  std::optional<Upload> file;
  std::string host;
  std::string authorization;
  std::string tail;  // What follows the path of a route that ends in a slash.
  std::function<bool()> has_left;
};

struct Reply {
  std::string body;
  std::string type = "application/json";
  int status = 200;
  std::map<std::string, std::string> headers;
};

Reply json_reply(const Json& json, int status = 200);

struct Route {
  std::string methods;  // Such as "GET POST".
  std::string path;
  std::function<Reply(const Call&)> answer;
};

// Throws HttpError for a body that is not JSON.
Json parse_body(std::string_view body);

// The named values of a call, from its query and its JSON or form. A field that is null counts as
// missing. Each method throws HttpError for a value of the wrong type, or text that is not UTF-8.
class CallFields {
 public:
  // Refuses any field that is not among the `known`, which have spaces between them.
  CallFields(const Call& call, std::string_view known);

  [[nodiscard]] bool has(const std::string& name) const { return fields_.contains(name); }
  [[nodiscard]] bool is_list(const std::string& name) const {
    return has(name) && fields_[name].is_array();
  }
  // A number or a boolean is spelled out.
  [[nodiscard]] std::string text(const std::string& name, const std::string& otherwise = "") const;
  // The first of the choices is the default.
  [[nodiscard]] std::string choice(const std::string& name, std::string_view choices) const;
  // One text or a list of them. The field is required.
  [[nodiscard]] Tokens texts(const std::string& name) const;

 private:
  Json fields_ = Json::object();
};

}  // namespace onmt
