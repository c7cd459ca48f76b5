#pragma once

#include <map>
#include <memory>

#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// `clean`: drops pairs that look like noise. The reason is "clean." and the option's name.
std::unique_ptr<Transform> make_clean(const CleanSettings& settings);

// Tells what a sample of lines is written in.
class ScriptCensus {
 public:
  void add(std::string_view line);
  // Latin, which turns up in all languages, and each script with a tenth of the letters.
  [[nodiscard]] Writing writing() const;

 private:
  std::map<int, std::uint64_t> letters_;  // By ICU's code of their script.
};

}  // namespace onmt
