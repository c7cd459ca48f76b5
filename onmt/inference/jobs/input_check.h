#pragma once

#include <cstdint>

#include "data/input/text_forms.h"
#include "onmt/inference/engine/request.h"
#include "onmt/inference/jobs/translate_options.h"
#include "transforms/long_text.h"
#include "transforms/pipeline_settings.h"

// Notices input that translates without an error, and badly: text in another form than the model
// expects, a missing or doubled language tag, and sentences that are left out.
namespace onmt {

// The command's main thread owns and calls it.
class InputCheck {
 public:
  // Both arguments outlive this object. `pipeline` is the model's, with the job's prefix. Warns of
  // the options that do nothing for this model.
  InputCheck(const TranslateOptions& options, const PipelineSettings& pipeline);

  // Call it before a window is translated. It warns at once, and once for each finding.
  void look_at(std::span<const Request> lines);
  void add(const Request& line, const Response& response);
  void summarize() const;

 private:
  // The known tag that the text starts with, or "".
  [[nodiscard]] std::string_view leading_tag(std::string_view text) const;
  void check_tags(const Request& line);

  const TranslateOptions& options_;
  const PipelineSettings& pipeline_;
  bool has_prefix_;
  bool needs_tag_;  // The model has several target languages, and no default.
  FormSurvey survey_;
  SentenceSplitter splitter_;
  bool has_warned_of_form_ = false;
  std::uint64_t untagged_ = 0;
  std::uint64_t tagged_twice_ = 0;
  std::uint64_t shortened_ = 0;
  std::uint64_t first_shortened_ = 0;
};

}  // namespace onmt
