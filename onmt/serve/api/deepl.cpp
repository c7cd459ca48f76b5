#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "data/base/unicode.h"
#include "onmt/serve/api/routes.h"

namespace onmt {
namespace {

std::string upper_case(std::string tag) {
  for (char& letter : tag)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return tag;
}

TextOrder read_text_order(const CallFields& fields) {
  // These ask for what is done anyway, or only say what the client would prefer.
  for (const auto& [name, choices] : {std::pair("preserve_formatting", "0 1 false true"),
                                      {"show_billed_characters", "0 1 false true"},
                                      {"outline_detection", "0 1 false true"},
                                      {"tag_handling_version", "v1 v2"},
                                      {"formality", "default prefer_more prefer_less"},
                                      {"model_type", "latency_optimized prefer_quality_optimized"}})
    static_cast<void>(fields.choice(name, choices));
  const std::string handling = fields.choice("tag_handling", "none xml html");
  TextOrder order{.glossary = fields.text("glossary_id"),
                  .splits_sentences = fields.choice("split_sentences", "1 0 nonewlines") != "0"};
  order.joins_lines = fields.choice("split_sentences", "1 0 nonewlines") != "1";
  if (handling != "none") order.kind = handling == "xml" ? TextKind::xml : TextKind::html;
  for (const std::string& names :
       fields.has("ignore_tags") ? fields.texts("ignore_tags") : Tokens())
    append_tokens(replace_all(names, ",", " "), order.ignored_tags);
  if (!order.ignored_tags.empty() && order.kind != TextKind::xml)
    throw HttpError(400, "ignore_tags needs tag_handling xml; in HTML, write translate=\"no\"");
  if (order.ignored_tags.size() > 64) throw HttpError(413, "ignore_tags may name 64 tags");
  return order;
}

Reply translate_v2(Service& service, const Call& call) {
  const CallFields fields(
      call,
      "text source_lang target_lang auth_key glossary_id tag_handling ignore_tags split_sentences "
      "preserve_formatting show_billed_characters outline_detection tag_handling_version formality "
      "model_type");
  service.authorize(call, fields.text("auth_key"));
  const Tokens texts = fields.texts("text");
  const std::string target = fields.text("target_lang");
  if (target.empty()) throw HttpError(400, "target_lang is missing");
  const TextOrder how = read_text_order(fields);
  Order order(service, call);
  order.require_few(texts.size());
  std::string source = fields.text("source_lang");
  if (source.empty())
    source = order.detect(fmt::format("{}", fmt::join(texts, " ")), target)[0].language;
  Json list = Json::array();
  for (const TranslatedText& each :
       order.translate_texts(order.model_for(source, target), texts, how)) {
    list.push_back({{"detected_source_language", upper_case(source)},
                    {"text", each.text},
                    {"billed_characters", count_characters(texts[list.size()])}});
  }
  return json_reply({{"translations", list}});
}

Reply list_v2_languages(const Service& service, const Call& call) {
  const CallFields fields(call, "type auth_key");
  service.authorize(call, fields.text("auth_key"));
  const Side side =
      fields.choice("type", "source target") == "source" ? Side::source : Side::target;
  Json list = Json::array();
  for (const std::string& tag : served_languages(service.models(), side)) {
    list.push_back({{"language", upper_case(tag)}, {"name", language_name(tag)}});
    if (side == Side::target) list.back()["supports_formality"] = false;
  }
  return json_reply(list);
}

}  // namespace

std::vector<Route> deepl_routes(Service& service) {
  return {{"POST", "/v2/translate", [&](const Call& call) { return translate_v2(service, call); }},
          {"GET POST", "/v2/languages",
           [&](const Call& call) { return list_v2_languages(service, call); }}};
}

}  // namespace onmt
