#include <fmt/ranges.h>
#include <httplib.h>

#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <future>

#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

constexpr const char* kOneModel = "-model model -src_lang en -tgt_lang de ";

struct Answer {
  explicit Answer(const httplib::Result& result) {
    if (result) response = *result;
  }

  [[nodiscard]] int status() const { return response.status; }
  [[nodiscard]] Json json() const { return parse_json(response.body); }

  httplib::Response response;
};

// The command, on a free port of the loopback address.
struct Served {
  explicit Served(const std::string& flags)
      : process("echo >log; exec onmt-serve -threads 1 -port 0 " + flags + " 2>>log") {
    const std::string start = "Listening on http://127.0.0.1:";
    const std::string log = await_log(" for requests");
    port = std::stoi(log.substr(log.find(start) + start.size()));
  }

  static std::string await_log(const std::string& text) {
    while (true) {
      const std::string log = std::filesystem::exists("log") ? read_file("log") : "";
      if (log.find(text) != std::string::npos) return log;
      if (log.find("error: ") != std::string::npos) FAIL(log);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

  [[nodiscard]] httplib::Client client() const { return httplib::Client("127.0.0.1", port); }
  [[nodiscard]] Answer get(const std::string& path) const { return Answer(client().Get(path)); }
  [[nodiscard]] Answer post(const std::string& path, const Json& body) const {
    return Answer(client().Post(path, body.dump(), "application/json"));
  }
  [[nodiscard]] Answer translate(const Json& text) const {
    return post("/translate", {{"q", text}, {"source", "en"}, {"target", "de"}});
  }
  void await_requests(int count) const {
    const std::string line = fmt::format("\nonmt_requests_in_progress {}\n", count);
    while (get("/metrics").response.body.find(line) == std::string::npos)
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }

  Process process;
  int port = 0;
};

// No two are equal, so that each is searched.
Tokens many_sentences(std::size_t count) {
  const Tokens words = split_tokens("The cat sleeps dogs run home it raining");
  Tokens sentences(count);
  for (std::size_t index = 0; index < count; ++index) {
    for (std::size_t rest = index + 8; rest > 0; rest /= 8)
      sentences[index] += words[rest % 8] + ' ';
    sentences[index].back() = '.';
  }
  return sentences;
}

TEST_CASE("clients at once each get what the command gives for their text") {
  const KeptRun folder;
  const std::string model = GENERATE("model", "rnn/model");
  Tokens lines = many_sentences(200);
  lines.insert(lines.end(), {" Is <b>it</b> raining? The %s sleeps.", "", "{name} runs home."});
  write_file("in", fmt::format("{}\n", fmt::join(lines, "\n")));
  const Tokens expected = split_lines(
      run_ok("onmt-translate -protect -split_sentences -threads 1 -src in -model " + model).out);
  const Served server("-batch_size 8 -workers 2 -model " + model);
  std::vector<std::future<Json>> clients;
  clients.reserve(16);
  for (std::size_t first = 0; first < 16; ++first) {
    clients.push_back(std::async(std::launch::async, [&, first] {
      if (first == 0) return server.translate(lines).json()["translatedText"];
      Json texts;
      for (std::size_t line = first - 1; line < lines.size(); line += 15)
        texts.push_back(server.translate(lines[line]).json()["translatedText"]);
      return texts;
    }));
  }
  CHECK(clients[0].get() == expected);
  for (std::size_t first = 0; first < 15; ++first) {
    for (std::size_t line = first; const Json& text : clients[first + 1].get()) {
      CHECK(text == expected[line]);
      line += 15;
    }
  }
}

TEST_CASE("LibreTranslate's routes take JSON, forms and queries, and files") {
  const KeptRun folder;
  const Served server(kOneModel);
  const httplib::Params form{
      {"q", "The cat sleeps."}, {"source", "auto"}, {"target", "de"}, {"alternatives", "2"}};
  const Json reply = Answer(server.client().Post("/translate", form)).json();
  CHECK(reply["translatedText"] == "Die Katze schläft.");
  CHECK(reply["detectedLanguage"]["language"] == "en");
  CHECK(reply["alternatives"].size() == 2);
  CHECK(Answer(server.client().Post(httplib::append_query_params("/translate", form))).json() ==
        reply);
  CHECK(server
            .post("/translate", {{"q", "<p title=a>The cat sleeps.</p><code>cat</code>"},
                                 {"source", "en"},
                                 {"target", "de"},
                                 {"format", "html"}})
            .json()["translatedText"]
            .get<std::string>()
            .ends_with(">Die Katze schläft.</p><code>cat</code>"));
  CHECK(server.get("/languages").json()[0] ==
        Json{{"code", "en"}, {"name", "English"}, {"targets", {"de"}}});
  const httplib::UploadFormDataItems upload{
      {"file", R"({"a": "The cat sleeps."})", "../a=b;c.json", ""},
      {"source", "en", "", ""},
      {"target", "de", "", ""}};
  const std::string url =
      Answer(server.client().Post("/translate_file", upload)).json()["translatedFileUrl"];
  const Answer file = server.get(url.substr(url.find("/download_file/")));
  CHECK(file.response.body == R"({"a": "Die Katze schläft."})");
  CHECK(file.response.get_header_value("Content-Type") == "application/octet-stream");
  CHECK(server.get(url.substr(url.find("/download_file/"))).status() == 404);
  CHECK_THAT(server.get("/").response.body, ContainsSubstring("<title>Translate</title>"));
}

TEST_CASE("DeepL's and OpenNMT-py's routes serve the models and glossaries of a file") {
  const KeptRun folder;
  write_file("terms.tsv", "cat\tHunde\n");
  write_file("conf.json", R"({"models_root": ".", "models": [
      {"id": 7, "model": "model", "timeout": 600, "opt": {"n_best": 2, "src_lang": "en", "tgt_lang": "de"}, "glossaries": {"pets": "terms.tsv"}},
      {"model": "rnn/model", "src_lang": "en", "tgt_lang": "fr"}]})");
  const Served server("-m conf.json");
  const auto deepl = [&](Json body) {
    body["target_lang"] = "DE";
    return server.post("/v2/translate", body).json()["translations"][0];
  };
  CHECK(deepl({{"text", {"The cat sleeps."}}}) == Json{{"detected_source_language", "EN"},
                                                       {"text", "Die Katze schläft."},
                                                       {"billed_characters", 15}});
  CHECK_THAT(deepl({{"text", "The cat sleeps."}, {"glossary_id", "pets"}})["text"],
             ContainsSubstring("Hunde"));
  CHECK_THAT(deepl({{"text", "The <x>cat & <b/></x> sleeps."},
                    {"tag_handling", "xml"},
                    {"ignore_tags", "x,y"}})["text"],
             ContainsSubstring("<x>cat & <b/></x>"));
  CHECK(server.get("/v2/languages?type=target").json()[1]["name"] == "French");
  const Json ranks =
      server
          .post("/translator/translate",
                parse_json(R"([{"src": "The cat sleeps.", "id": 7}, {"src": "Is it raining?"}])"))
          .json();
  REQUIRE(ranks.size() == 2);
  CHECK((ranks[0][1]["tgt"] == "Regnet es?" && ranks[1][1]["src"] == "Is it raining?" &&
         ranks[0][0]["n_best"] == 2));
  CHECK(ranks[0][0]["pred_score"] > ranks[1][0]["pred_score"]);
  CHECK(server.get("/translator/models").json()[1]["model_id"] == 8);
  const Answer unknown =
      server.post("/translator/translate", parse_json(R"([{"src": "a", "id": 9}])"));
  CHECK((unknown.status() == 200 && unknown.json()["status"] == "error"));
  CHECK_THAT(read_file("log"), !ContainsSubstring("sleeps"));
}

TEST_CASE("XML keeps its outline and its ignored elements, and a form keeps its equal texts") {
  const KeptRun folder;
  const Served server(kOneModel);
  const auto translated = [&](const std::string& xml) {
    return server.post("/v2/translate", {{"text", xml},
                                         {"target_lang", "de"},
                                         {"tag_handling", "xml"},
                                         {"ignore_tags", "x"},
                                         {"split_sentences", "nonewlines"}});
  };
  constexpr std::string_view kXml =
      "<?xml version=\"1.0\"?>\n<d><a>{}</a><b>{}</b><!-- <x> --><x k='/>'>a\n<x>b</x> c</x "
      "><![CDATA[cat]]></d>";
  CHECK(translated(fmt::format(kXml, "The cat\nsleeps.", "Is it raining?"))
            .json()["translations"][0]["text"] ==
        fmt::format(kXml, "Die Katze schläft.", "Regnet es?"));
  CHECK(translated("<a>The cat</b>").status() == 400);
  const Answer form(server.client().Post(
      "/v2/translate", "text=Is+it+raining%3F&text=a&text=Is+it+raining%3F&target_lang=DE",
      "application/x-www-form-urlencoded"));
  CHECK(form.json()["translations"].at(2)["text"] == "Regnet es?");
}

TEST_CASE("a bad request is refused with its cause, and the server goes on") {
  const KeptRun folder;
  const Served server(std::string(kOneModel) + "-max_body 4KiB -max_texts 2 -api_keys one two");
  const auto post = [&](const std::string& path, const std::string& body,
                        const std::string& key = "two") {
    const Answer answer(server.client().Post(path, {{"Authorization", "DeepL-Auth-Key " + key}},
                                             body, "application/json"));
    return fmt::format("{} {}", answer.status(), answer.json().value("message", ""));
  };
  CHECK(post("/v2/translate", R"({"text": "a", "target_lang": "de"})", "tw") ==
        "403 the API key is missing or wrong");
  CHECK(post("/v2/translate", R"({"text": "a", "target_lang": "de", "context": "b"})") ==
        "400 context is not supported; leave it out");
  CHECK(post("/v2/translate", R"({"text": "a", "target_lang": "ja"})") ==
        "400 no model translates into ja");
  CHECK(post("/v2/translate", R"({"text": "a", "target_lang": "de", "glossary_id": "terms.tsv"})")
            .starts_with("404"));
  CHECK(post("/v2/translate", R"({"text": ["a", "b", "c"], "target_lang": "de"})") ==
        "413 a request may have 2 texts, and this has 3");
  CHECK(post("/translate", R"({"q": {}, "source": "en", "target": "de"})") == "400 q must be text");
  CHECK(post("/translate?q=%FF&source=en&target=de", "") == "400 q is not valid UTF-8");
  CHECK(post("/translate", std::string(3000, '[')).starts_with("400 the body is not valid JSON"));
  CHECK(post("/translate", std::string(5000, ' ')) == "413 a request may have 4 KiB");
  CHECK(post("/translator/translate", "[1]") == "400 each item needs src, a text");
  CHECK(post("/nothing", "{}") == "404 Not Found");
  CHECK(post("/translate", R"({"q": "a", "source": "en", "target": "de", "api_key": "one"})",
             "wrong") == "200 ");
  CHECK_THAT(run(fmt::format("onmt-serve -model model -port {}", server.port)).err,
             ContainsSubstring("it is in use"));
}

TEST_CASE(
    "a long request lets short ones pass, fills the queue, and stops when its client leaves") {
  const KeptRun folder;
  const int places = GENERATE(1, 2);
  write_file("slow.yaml", "model: model\nmin_length: 200\nmax_texts: 100000\n");
  const Served server(fmt::format("-config slow.yaml -max_requests {}", places));
  httplib::Client leaver = server.client();
  auto left = std::async(std::launch::async, [&] {
    const Json body{{"q", many_sentences(100000)}, {"source", "en"}, {"target", "de"}};
    return Answer(leaver.Post("/translate", body.dump(), "application/json"));
  });
  server.await_requests(1);
  const Answer second = server.translate("The cat sleeps.");
  CHECK(second.status() == (places == 1 ? 429 : 200));
  CHECK(second.response.has_header("Retry-After") == (places == 1));
  leaver.stop();
  CHECK(left.get().status() == -1);
  server.await_requests(0);
  CHECK(server.translate("The cat sleeps.").status() == 200);
}

TEST_CASE("a request that is under way survives a new model and SIGTERM") {
  const KeptRun folder;
  write_file("server.yaml", "model: model\nmin_length: 30\n");
  Served server("-config server.yaml");
  const Tokens texts = many_sentences(1000);
  const Json expected = server.translate(texts).json();
  const int signal = GENERATE(SIGHUP, SIGTERM);
  auto answer = std::async(std::launch::async, [&] { return server.translate(texts); });
  server.await_requests(1);
  write_file("server.yaml", "model: model\nbeam_size: 1\n");
  server.process.send(signal);
  CHECK(answer.get().json() == expected);
  if (signal == SIGHUP) {
    Served::await_log("as it is now");
    CHECK(server.translate("The cat sleeps.").json()["translatedText"] == "Die Katze schläft.");
    write_file("server.yaml", "model: missing\n");
    server.process.send(SIGHUP);
    Served::await_log("The earlier models stay");
    CHECK(server.get("/translator/models").json()[0]["opt"]["beam_size"] == 1);
    server.process.send(SIGTERM);
  }
  CHECK(server.process.finish().status == 0);
}

TEST_CASE("a wrong configuration is refused with its place") {
  const KeptRun folder;
  const auto [text, message] = GENERATE(table<std::string, std::string>(
      {{"models:\n  - {model: model}\n  - {model: model, beam_sise: 1}", "server.yaml:3: "},
       {"models:\n  - {model: model, id: 1}\n  - {model: model, id: 1}",
        "two models have the id 1"},
       {"models:\n  - {model: model}\n  - {model: model, precision: int8}", "are for all models"},
       {"model: model\nsrc_lang: en", "must both be codes"},
       {"model: model\nreport_align: true", "report_align is for plain lines"},
       {"model: [model", "server.yaml:"}}));
  write_file("server.yaml", text);
  const Outcome outcome = run("onmt-serve -port 0 -config server.yaml");
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
}

}  // namespace
}  // namespace onmt::test
