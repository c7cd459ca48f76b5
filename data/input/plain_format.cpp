// Reads plain text for a language model. Each line is the target of a pair without a prompt.
#include "data/base/conversation.h"
#include "data/input/corpus_format.h"

namespace onmt {
namespace {

class PlainText final : public PairReader {
 public:
  PlainText(NamedSource source, const TextFormat& format)
      : PairReader(format.on_invalid), lines_(std::move(source), format) {
    if (format.on_invalid != OnInvalid::error) lines_.skip_long_lines();
  }

  [[nodiscard]] double share_read() const override { return lines_.share_read(); }
  [[nodiscard]] std::uint64_t inner_returns() const override { return lines_.inner_returns(); }
  [[nodiscard]] std::string findings() const override { return "plain text"; }

 protected:
  std::optional<Record> read() override {
    std::string_view line;
    if (!lines_.next_valid(line)) return std::nullopt;
    return Record{.pair = {.line = lines_.lines_read(),
                           .source = kNoPrompt,
                           .target = tidy_text(line, tidied_)},
                  .was_repaired = lines_.was_repaired(),
                  .drop_reason = lines_.was_too_long() ? kOverlongLine : "",
                  .is_verbatim = true};
  }

 private:
  LineReader lines_;
  std::string tidied_;
};

}  // namespace

const CorpusFormat& plain_format() {
  static const CorpusFormat format{
      .name = "text",
      .path_options = {option_kinds::path(
          "path_txt", "",
          "Instead, plain text for a language model, with an example on each line.")},
      .open = [](const CorpusInput& input) -> std::unique_ptr<PairReader> {
        return std::make_unique<PlainText>(open_source(input.files.at(0)), input.text);
      }};
  return format;
}

}  // namespace onmt
