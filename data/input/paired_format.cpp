#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/alignment_reader.h"
#include "data/input/corpus_format.h"
#include "data/input/unpacker_process.h"
#include "data/input/wmt_markup.h"

// Reads a source file and a target file that pair up line by line.
namespace onmt {
namespace {

constexpr std::size_t kMostBytesAhead = 16 << 20;

struct Pipe {
  File file;
  std::deque<char> ahead;
  bool has_ended = false;

  [[nodiscard]] bool is_ready() const { return !ahead.empty() || has_ended || file.is_ready(); }

  void read_ahead() {
    std::array<char, 1 << 16> buffer{};
    const std::size_t count = file.read_some(buffer);
    ahead.insert(ahead.end(), buffer.data(), buffer.data() + count);
    has_ended = count == 0;
  }
};

// Reads one of two pipes that a single program may feed. While its own pipe is empty, it buffers up
// to 16 MiB from the other. Without that, the program could block on the other, full pipe while the
// bytes that we wait for are still in its buffer.
class PipeSource final : public ByteSource {
 public:
  PipeSource(std::shared_ptr<Pipe> own, std::shared_ptr<Pipe> other)
      : own_(std::move(own)), other_(std::move(other)) {}

  std::size_t read_some(std::span<char> buffer) override {
    while (!is_ready() && !other_->has_ended && other_->ahead.size() < kMostBytesAhead) {
      own_->file.wait_with(other_->file);
      if (other_->file.is_ready()) other_->read_ahead();
    }
    std::deque<char>& ahead = own_->ahead;
    if (ahead.empty()) return own_->has_ended ? 0 : own_->file.read_some(buffer);
    const auto count = std::min(std::ssize(buffer), std::ssize(ahead));
    std::copy_n(ahead.begin(), count, buffer.begin());
    ahead.erase(ahead.begin(), ahead.begin() + count);
    return static_cast<std::size_t>(count);
  }

  [[nodiscard]] bool is_ready() const override { return own_->is_ready(); }
  [[nodiscard]] double share_read() const override { return 0; }

 private:
  std::shared_ptr<Pipe> own_;
  std::shared_ptr<Pipe> other_;
};

class PairedFiles final : public PairReader {
 public:
  PairedFiles(NamedSource source, NamedSource target, const CorpusInput& input)
      : PairReader(input.text.on_invalid),
        sources_(std::move(source), input.text),
        targets_(std::move(target), input.text) {
    const TextFormat& format = input.text;
    if (input.has_alignments()) alignments_.emplace(input.files.at(2));
    documents_ = {unwrap_if_wmt(sources_, WmtPart::source, format.on_invalid),
                  unwrap_if_wmt(targets_, WmtPart::reference, format.on_invalid)};
    if (format.on_invalid == OnInvalid::error) return;
    sources_.skip_long_lines();
    targets_.skip_long_lines();
  }

  [[nodiscard]] std::string findings() const override {
    return std::string(documents_.source || documents_.target ? kWmtFinding : "");
  }
  [[nodiscard]] double share_read() const override { return sources_.share_read(); }
  [[nodiscard]] std::uint64_t inner_returns() const override {
    return sources_.inner_returns() + targets_.inner_returns();
  }

 protected:
  std::optional<Record> read() override {
    TextPair pair;
    const bool has_source = sources_.next_valid(pair.source);
    const bool has_target = targets_.next_valid(pair.target);
    if (has_source && has_target) {
      pair.line = sources_.lines_read();
      if (alignments_) alignments_->read_for(pair);
      const bool is_too_long = sources_.was_too_long() || targets_.was_too_long();
      return Record{.pair = pair,
                    .was_repaired = sources_.was_repaired() || targets_.was_repaired(),
                    .drop_reason = is_too_long ? kOverlongLine : ""};
    }
    if (has_source) require_blank_rest(sources_, pair.source);
    if (has_target) require_blank_rest(targets_, pair.target);
    require_same_order(documents_.source, documents_.target);
    if (alignments_) alignments_->require_end();
    return std::nullopt;
  }

 private:
  // One file has ended, so `line` and the rest of the longer one must be blank.
  void require_blank_rest(LineReader& longer, std::string_view line) {
    std::string storage;
    const auto is_text = [&] { return longer.was_too_long() || !tidy_text(line, storage).empty(); };
    bool has_text = is_text();
    while (longer.next_unchecked(line)) has_text = has_text || is_text();
    if (!has_text) return;
    throw DataError(fmt::format("{} has {} lines but {} has {}; they must pair up line by line",
                                sources_.name(), sources_.lines_read(), targets_.name(),
                                targets_.lines_read()));
  }

  LineReader sources_;
  LineReader targets_;
  std::optional<AlignmentReader> alignments_;
  BothSides<SharedWmtDocuments> documents_;
};

std::unique_ptr<PairReader> open_paired_files(const CorpusInput& input) {
  // Both are open before either is read, for a program that feeds two pipes.
  if (!std::ranges::all_of(std::span(input.files).first(2), is_read_once)) {
    BothSides<NamedSource> sources{open_source(input.files.at(0)), open_source(input.files.at(1))};
    return std::make_unique<PairedFiles>(std::move(sources.source), std::move(sources.target),
                                         input);
  }
  BothSides<File> files{File::open(input.files.at(0)), File::open(input.files.at(1))};
  const auto source = std::make_shared<Pipe>(Pipe{.file = std::move(files.source)});
  const auto target = std::make_shared<Pipe>(Pipe{.file = std::move(files.target)});
  return std::make_unique<PairedFiles>(
      NamedSource{source->file.name(), std::make_unique<PipeSource>(source, target)},
      NamedSource{target->file.name(), std::make_unique<PipeSource>(target, source)}, input);
}

}  // namespace

const CorpusFormat& paired_format() {
  using option_kinds::path;
  static const CorpusFormat format{
      .name = "paired",
      .path_options =
          {path("path_src", "",
                "Source sentences, one per line, or a WMT test set. Here and below, - is "
                "standard input, and ARCHIVE/MEMBER is a file in a zip or tar archive."),
           path("path_tgt", "", "Their translations, line by line.")},
      .own_options = {path(
          "path_align", "",
          "For lambda_align, a line of links such as `0-0 1-2` for each pair. They "
          "count the words between spaces, before any transform.")},
      .read_options =
          [](const Settings& settings, std::string_view /*place*/, CorpusInput& input) {
            input.add_alignments(settings.text_or("path_align", ""));
          },
      .open = open_paired_files};
  return format;
}

}  // namespace onmt
