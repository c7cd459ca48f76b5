#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "data/input/line_reader.h"
#include "onmt/inference/engine/request.h"
#include "onmt/inference/jobs/translate_options.h"

// Reading onmt-translate's input.
namespace onmt {

// How far a job has come in its input, with a checksum of the lines so far. It lets a resumed job
// check an input that is a stream.
struct InputMark {
  std::uint64_t lines = 0;
  std::uint64_t digest = 0;

  bool operator==(const InputMark&) const = default;
};

// The memory that unpacking those of the job's inputs takes that are ordinary files.
std::uint64_t unpacking_bytes_of_files(const TranslateOptions& options);

// Turns the lines of a job's part of the input, with those of tgt, into requests, a window at a
// time. The command's main thread owns and calls it.
class JobInput {
 public:
  // Passes over the lines before the part, and the `done` ones in it. Waits for the first bytes.
  // The requests point to `search`.
  JobInput(const TranslateOptions& options, const SearchOptions& search, std::uint64_t done);

  // After the lines that have been passed over or returned.
  [[nodiscard]] const InputMark& mark() const { return mark_; }
  [[nodiscard]] std::uint64_t unpacking_bytes() const;

  // The next lines; none at the end. There are fewer when the input pauses, so that a line typed or
  // piped in gets its answer. If the input fails, the lines before the failure come first, and the
  // next call throws. The window ends with the line at which its text passes `room` bytes.
  std::vector<Request> read_window(std::size_t room);

  [[nodiscard]] const std::string& name() const { return source_.name(); }
  // How much has been read of what was left at the start; 0 if the input's size is not known.
  [[nodiscard]] double share_read() const;

  void warn_of_repairs() const;
  // Throws RunError if tgt has another number of lines.
  void require_equal_lengths();

 private:
  // The lines of one file that were not valid text.
  struct Repairs {
    std::uint64_t lines = 0;
    std::uint64_t first = 0;
  };

  // Both files are opened before either is read, since the writer of two named pipes opens both
  // before it writes to either.
  JobInput(const TranslateOptions& options, const SearchOptions& search, std::uint64_t done,
           File source, std::optional<File> targets);

  bool read_line(Request& line);
  bool read_text(LineReader& reader, Repairs& repairs, std::string& text) const;
  void warn_of_repairs(const LineReader& reader, const Repairs& repairs) const;

  const SearchOptions* search_;
  std::uint64_t packed_bytes_;  // The size of the input files; 0 if one is a pipe.
  LineReader source_;
  std::optional<LineReader> targets_;
  bool skips_invalid_;
  bool keeps_spaces_;             // Else each line is tidied.
  std::uint64_t first_line_ = 0;  // The number of lines that were passed over.
  std::uint64_t last_line_ = UINT64_MAX;
  double first_share_ = 0;
  InputMark mark_;
  Repairs source_repairs_, target_repairs_;
  std::exception_ptr failure_;
};

}  // namespace onmt
