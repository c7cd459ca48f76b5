#include <fmt/format.h>

#include <algorithm>

#include "onmt/serve/api/routes.h"

namespace onmt {
namespace {

// OpenNMT-py's clients expect a model's errors with the status 200.
Reply model_error(const std::string& message) {
  return json_reply({{"status", "error"}, {"error", message}});
}

Reply translate_by_id(Service& service, const Call& call) {
  service.authorize(call, "");
  const Json inputs = parse_body(call.body);
  if (!inputs.is_array() || inputs.empty())
    throw HttpError(400, "the body must be a list of objects with src and id");
  Order order(service, call);
  order.require_few(inputs.size());
  Tokens texts;
  for (const Json& input : inputs) {
    if (!input.contains("src") || !input["src"].is_string())
      throw HttpError(400, "each item needs src, a text");
    for (const auto& [key, value] : input.items()) {
      if (key != "src" && key != "id")
        throw HttpError(400, fmt::format("{:.80} is not supported; leave it out", key));
    }
    if (input.contains("id") && input["id"] != inputs[0].value("id", Json(0)))
      throw HttpError(400, "all items of a request must have the same id");
    texts.push_back(input["src"]);
  }
  const Json id = inputs[0].value("id", Json(0));
  const auto found = std::ranges::find_if(
      order.models(), [&](const auto& model) { return id == model->entry().id; });
  if (found == order.models().end())
    return model_error(fmt::format("No such model '{:.40}'", id.dump()));
  const std::size_t n_best = (*found)->entry().n_best;
  Json ranks = Json::array();
  while (ranks.size() < n_best) {
    Json list = Json::array();
    for (const auto& [text, score] :
         order.translate_texts(**found, texts, {.rank = n_best == 1 ? 0 : ranks.size() + 1}))
      list.push_back(
          {{"src", texts[list.size()]}, {"tgt", text}, {"n_best", n_best}, {"pred_score", score}});
    ranks.push_back(std::move(list));
  }
  return json_reply(ranks);
}

Reply list_models(const Service& service, const Call& call) {
  service.authorize(call, "");
  Json list = Json::array();
  for (const auto& model : service.models()) {
    const ModelEntry& entry = model->entry();
    Tokens names;
    for (const Path& path : entry.options.models) names.push_back(path.filename().string());
    list.push_back(
        {{"model_id", entry.id},
         {"opt", {{"beam_size", entry.options.search.beam_size}, {"n_best", entry.n_best}}},
         {"models", names},
         {"loaded", true},
         {"timeout", -1}});
  }
  return json_reply(list);
}

}  // namespace

std::vector<Route> opennmt_routes(Service& service, const std::string& root) {
  std::vector<Route> routes{
      {"POST", root + "/translate",
       [&](const Call& call) { return translate_by_id(service, call); }},
      {"GET", root + "/models", [&](const Call& call) { return list_models(service, call); }},
      {"GET", root + "/health", [](const Call&) { return json_reply({{"status", "ok"}}); }}};
  for (const std::string name : {"clone_model", "unload_model", "to_cpu", "to_gpu"}) {
    routes.push_back({"GET POST", fmt::format("{}/{}/", root, name), [name](const Call&) {
                        return model_error(
                            name + " is not supported: change the configuration, and send SIGHUP");
                      }});
  }
  return routes;
}

}  // namespace onmt
