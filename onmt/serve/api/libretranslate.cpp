#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "data/base/errors.h"
#include "onmt/documents/formats/common/source_text.h"
#include "onmt/serve/api/routes.h"

namespace onmt {
namespace {

// Translated files, until they are fetched or have waited too long. They count as requests' memory.
class Downloads {
 public:
  struct Item {
    std::string name;
    std::string bytes;
    Allowance::Lease lease;
    Stopwatch age;
  };

  // Returns a name that cannot be guessed.
  std::string add(Item item) {
    std::random_device random;
    std::string id =
        fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
    const std::scoped_lock lock(mutex_);
    items_.emplace(id, std::move(item));
    return id;
  }

  Item take(const std::string& id) {
    forget_old();
    const std::scoped_lock lock(mutex_);
    auto node = items_.extract(id);
    if (!node)
      throw HttpError(404, "there is no such file; each can be fetched once, within ten minutes");
    return std::move(node.mapped());
  }

  void forget_old() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(items_, [](const auto& pair) { return pair.second.age.seconds() > 600; });
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Item> items_;
};

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char byte : text) encoded += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  return encoded;
}

DocumentFormat format_of_file(const std::string& name) {
  using enum DocumentFormat;
  static const std::map<std::string, DocumentFormat> kFormats{
      {".docx", docx},   {".htm", html}, {".html", html}, {".json", json},
      {".md", markdown}, {".po", po},    {".pot", po},    {".srt", srt},
      {".txt", text},    {".vtt", vtt},  {".xlf", xliff}, {".xliff", xliff}};
  const auto found = kFormats.find(ascii_lower_case(Path(name).extension().string()));
  if (found != kFormats.end()) return found->second;
  throw HttpError(400, fmt::format("the file's name must end in one of {}",
                                   fmt::join(std::views::keys(kFormats), " ")));
}

std::string required_text(const CallFields& fields, const std::string& name) {
  std::string text = fields.text(name);
  if (text.empty()) throw HttpError(400, name + " is missing");
  return text;
}

Json guess_json(const Order::Guess& guess) {
  return {{"confidence", guess.confidence}, {"language", guess.language}};
}

Reply translate_q(Service& service, const Call& call) {
  const CallFields fields(call, "q source target format alternatives api_key");
  service.authorize(call, fields.text("api_key"));
  const Tokens texts = fields.texts("q");
  std::string source = required_text(fields, "source");
  const std::string target = required_text(fields, "target");
  TextOrder how{.kind = fields.choice("format", "text html") == "html" ? TextKind::html
                                                                       : TextKind::plain};
  const std::size_t wanted = std::stoul(fields.choice("alternatives", "0 1 2 3 4 5"));
  Order order(service, call);
  order.require_few(texts.size());
  const auto shaped = [&](const Json& list) { return fields.is_list("q") ? list : list[0]; };
  Json reply;
  if (source == "auto") {
    const Order::Guess guess = order.detect(fmt::format("{}", fmt::join(texts, " ")), target)[0];
    source = guess.language;
    reply["detectedLanguage"] = shaped(Json(texts.size(), guess_json(guess)));
  }
  ServedModel& model = order.model_for(source, target);
  Tokens best;
  for (TranslatedText& each : order.translate_texts(model, texts, how))
    best.push_back(std::move(each.text));
  reply["translatedText"] = shaped(best);
  if (wanted == 0) return json_reply(reply);
  std::vector<Tokens> others(texts.size());
  for (how.rank = 1; how.rank <= wanted + 1; ++how.rank) {
    for (std::size_t index = 0;
         const TranslatedText& each : order.translate_texts(model, texts, how)) {
      Tokens& own = others[index];
      if (each.text != best[index++] && own.size() < wanted &&
          std::ranges::count(own, each.text) == 0)
        own.push_back(each.text);
    }
  }
  reply["alternatives"] = shaped(others);
  return json_reply(reply);
}

// Each line is a text.
std::string translate_lines(Order& order, ServedModel& model, const DocumentSource& source,
                            Service& service) {
  const Allowance::Lease lease = service.memory.take(
      512 * static_cast<std::uint64_t>(std::ranges::count_if(
                source.bytes, [](char byte) { return byte == '\n' || byte == '\r'; })));
  try {
    const SourceText file(source);
    Tokens lines;
    for (std::size_t line = 1; line <= file.line_count(); ++line)
      lines.emplace_back(file.text(file.line(line)));
    std::vector<TextEdit> edits;
    for (TranslatedText& each : order.translate_texts(model, lines, {}))
      edits.push_back({file.line(edits.size() + 1), std::move(each.text)});
    return file.edited(std::move(edits));
  } catch (const DataError& error) {
    throw HttpError(400, error.what());
  }
}

Reply translate_upload(Service& service, Downloads& downloads, const Call& call) {
  const CallFields fields(call, "source target api_key");
  service.authorize(call, fields.text("api_key"));
  if (!call.file) throw HttpError(400, "file is missing; send it as multipart/form-data");
  const std::string name =
      repair_utf8(call.file->name.substr(call.file->name.find_last_of("/\\") + 1));
  const DocumentFormat format = format_of_file(name);
  const std::string source = required_text(fields, "source");
  const std::string target = required_text(fields, "target");
  downloads.forget_old();
  Order order(service, call);
  if (source == "auto" && order.detect("", target).size() > 1)
    throw HttpError(400, "source cannot be auto for a file; name its language");
  ServedModel& model = order.model_for(source == "auto" ? "" : source, target);
  DocumentSource document{.bytes = std::string(call.file->bytes), .name = name};
  std::string bytes = format == DocumentFormat::text
                          ? translate_lines(order, model, document, service)
                          : order.translate_file(model, format, std::move(document));
  Allowance::Lease lease = service.memory.take(bytes.size() + name.size() + 1024);
  const std::string id = downloads.add({name, std::move(bytes), std::move(lease)});
  return json_reply(
      {{"translatedFileUrl", fmt::format("http://{}/download_file/{}", call.host, id)}});
}

Reply list_pairs(const Service& service) {
  const Models models = service.models();
  Tokens codes = served_languages(models, Side::source);
  for (const std::string& code : served_languages(models, Side::target)) {
    if (std::ranges::count(codes, code) == 0) codes.push_back(code);
  }
  Json list = Json::array();
  for (const std::string& code : codes) {
    Models own = models;
    std::erase_if(own, [&](const auto& model) { return model->entry().languages.source != code; });
    list.push_back({{"code", code},
                    {"name", language_name(code)},
                    {"targets", served_languages(own, Side::target)}});
  }
  return json_reply(list);
}

Reply detect_q(Service& service, const Call& call) {
  const CallFields fields(call, "q api_key");
  service.authorize(call, fields.text("api_key"));
  Json list = Json::array();
  for (const Order::Guess& guess : Order(service, call).detect(required_text(fields, "q"), ""))
    list.push_back(guess_json(guess));
  return json_reply(list);
}

}  // namespace

std::vector<Route> libretranslate_routes(Service& service) {
  const auto downloads = std::make_shared<Downloads>();
  const auto download = [downloads](const Call& call) {
    Downloads::Item item = downloads->take(call.tail);
    return Reply{.body = std::move(item.bytes),
                 .type = "application/octet-stream",
                 .headers = {{"Content-Disposition",
                              "attachment; filename*=UTF-8''" + percent_encoded(item.name)}}};
  };
  return {{"POST", "/translate", [&](const Call& call) { return translate_q(service, call); }},
          {"GET POST", "/languages", [&](const Call&) { return list_pairs(service); }},
          {"POST", "/detect", [&](const Call& call) { return detect_q(service, call); }},
          {"POST", "/translate_file",
           [&service, downloads](const Call& call) {
             return translate_upload(service, *downloads, call);
           }},
          {"GET", "/download_file/", download}};
}

}  // namespace onmt
