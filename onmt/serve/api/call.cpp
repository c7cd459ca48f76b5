#include "onmt/serve/api/call.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace onmt {
namespace {

std::string spelled(const std::string& name, const Json& value) {
  if (value.is_structured() || value.is_null()) throw HttpError(400, name + " must be text");
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  if (!is_valid_utf8(text)) throw HttpError(400, name + " is not valid UTF-8");
  return text;
}

}  // namespace

Reply json_reply(const Json& json, int status) {
  return {.body = json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace),
          .status = status};
}

Json parse_body(std::string_view body) {
  Json json = parse_json_or_null(body);
  if (json.is_null()) throw HttpError(400, "the body is not valid JSON in UTF-8");
  return json;
}

CallFields::CallFields(const Call& call, std::string_view known) {
  if (!call.is_form && !call.body.empty()) fields_ = parse_body(call.body);
  if (!fields_.is_object()) throw HttpError(400, "the body must be a JSON object");
  for (const auto& [name, value] : call.parameters) {
    Json& field = fields_[name];
    if (field.is_null()) {
      field = value;
      continue;
    }
    if (!field.is_array()) field = Json::array({field});
    field.push_back(value);
  }
  const Tokens names = split_tokens(known);
  for (auto field = fields_.begin(); field != fields_.end();) {
    if (!field->is_null() && std::ranges::count(names, field.key()) == 0)
      throw HttpError(
          400, fmt::format("{:.80} is not supported; leave it out", repair_utf8(field.key())));
    field = field->is_null() ? fields_.erase(field) : std::next(field);
  }
}

std::string CallFields::text(const std::string& name, const std::string& otherwise) const {
  return has(name) ? spelled(name, fields_[name]) : otherwise;
}

std::string CallFields::choice(const std::string& name, std::string_view choices) const {
  const Tokens all = split_tokens(choices);
  std::string given = ascii_lower_case(text(name));
  if (given.empty()) return all[0];
  if (std::ranges::count(all, given) > 0) return given;
  throw HttpError(400, fmt::format("{} is '{:.40}', but this server supports only {}", name, given,
                                   fmt::join(all, ", ")));
}

Tokens CallFields::texts(const std::string& name) const {
  if (!has(name)) throw HttpError(400, name + " is missing");
  if (!is_list(name)) return {text(name)};
  Tokens texts;
  for (const Json& each : fields_[name]) texts.push_back(spelled(name, each));
  return texts;
}

}  // namespace onmt
