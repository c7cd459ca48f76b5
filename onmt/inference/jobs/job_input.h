#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <vector>

#include "data/input/line_reader.h"
#include "onmt/inference/engine/translated_line.h"
#include "onmt/inference/translate_options.h"

namespace onmt {

// The lines of a job's part of the input, with those of tgt, a window at a time.
class JobInput {
 public:
  // Passes over the lines before the part, and the `done` ones in it. Waits for the first bytes.
  JobInput(const TranslateOptions& options, std::uint64_t done);

  // Empty at the end. It is shorter when the input pauses, so that a line typed or piped in gets
  // its answer. If the input fails, the lines before the failure come first, and the next call
  // throws.
  // Only its last line takes it past `room`, by the measure of `bytes_of`.
  std::vector<InputLine> read_window(
      std::uint64_t room, const std::function<std::uint64_t(const InputLine&)>& bytes_of);

  [[nodiscard]] const std::string& name() const { return source_.name(); }
  // Of what was left to do at the start; 0 if the input's size is not known.
  [[nodiscard]] double share_read() const;

  void warn_of_repairs() const;
  // Throws RunError if tgt has another number of lines.
  void require_equal_lengths();

 private:
  struct Repairs {
    std::uint64_t lines = 0;
    std::uint64_t first = 0;
  };

  // The writer of two named pipes opens both before it writes to either.
  JobInput(const TranslateOptions& options, std::uint64_t done, File source,
           std::optional<File> targets);

  bool read_line(InputLine& line);
  bool read_text(LineReader& reader, Repairs& repairs, std::string& text) const;
  void warn_of_repairs(const LineReader& reader, const Repairs& repairs) const;

  LineReader source_;
  std::optional<LineReader> targets_;
  bool skips_invalid_;
  std::uint64_t first_line_ = 0;  // The lines before it.
  std::uint64_t last_line_ = UINT64_MAX;
  double first_share_ = 0;
  Repairs source_repairs_, target_repairs_;
  std::exception_ptr failure_;
};

}  // namespace onmt
