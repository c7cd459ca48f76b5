#include "transforms/text/chat_format.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

namespace onmt::test {
namespace {

TEST_CASE("a chat template is told by its markers, and one with more to it is not") {
  const auto [jinja, format] = GENERATE(table<std::string, std::string>(
      {{"", "none"},
       {R"({{ '<|im_start|>' + m.role }})", "chatml"},
       {R"({{ '<|im_start|>system\n<|im_end|>' }})", "chatml-system"},
       {R"(<|im_start|> add_generation_prompt enable_thinking '<think>\n\n</think>\n\n')", "qwen3"},
       {R"(<|im_start|> add_generation_prompt '<think>\n')", "unknown"},
       {R"({{ bos_token }}<|im_start|>)", "unknown"},
       {R"('<<SYS>>\n' '[INST] ')", "llama2"},
       {R"(<|start_header_id|> <|eot_id|>)", "llama3"},
       {R"(<|start_header_id|> <|eot_id|> Cutting Knowledge Date: December 2023)", "llama3.1"},
       {R"('[INST] ' + c + ' [/INST]')", "mistral-v0"},
       {R"(' [INST] ' + c + ' [/INST]')", "mistral-v1"},
       {R"("[INST] " + c + "[/INST]")", "mistral-v3"},
       {R"("[INST]" + c + "[/INST]")", "mistral-nemo"},
       {R"('[SYSTEM_PROMPT]' '[INST]')", "unknown"},
       {R"('<|user|>\n' + c + eos_token)", "zephyr"},
       {R"('<start_of_turn>user')", "unknown"}}));
  CHECK(recognize_chat_template(jinja).format == format);
}

TEST_CASE("a template's default system prompt is the one that it spells out") {
  CHECK(recognize_chat_template(R"({{ '<|im_start|>system\nIt\'s me.<|im_end|>' }})"
                                R"({{ '<|im_start|>system\n' + m.content + '<|im_end|>' }})")
            .system_prompt == "It's me.");
}

TEST_CASE("a labelled template is recognized by its label, whatever the system prompt holds") {
  const std::string system = "Say \"no\" #} {{ twice }}\n";
  const std::string label = chat_template_label({"llama3", system});
  CHECK(label.find("#}") == label.size() - 2);
  const RecognizedChat chat = recognize_chat_template(label + "<|start_header_id|>system");
  CHECK(chat.format == "llama3");
  CHECK(chat.system_prompt == system);
  CHECK(recognize_chat_template(chat_template_label({"later"}) + "<|im_start|>").format ==
        "unknown");
}

}  // namespace
}  // namespace onmt::test
