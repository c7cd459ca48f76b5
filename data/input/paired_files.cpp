#include "data/input/paired_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "data/input/pipe_pair.h"
#include "data/base/paths.h"

namespace onmt {
namespace {

class PairedFiles final : public PairReader {
 public:
  PairedFiles(NamedSource source, NamedSource target, const TextFormat& format)
      : PairReader(format.on_invalid),
        sources_(std::move(source), format),
        targets_(std::move(target), format) {}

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
      return Record{.pair = pair,
                    .was_repaired = sources_.was_repaired() || targets_.was_repaired()};
    }
    if (has_source) require_blank_rest(sources_, pair.source);
    if (has_target) require_blank_rest(targets_, pair.target);
    return std::nullopt;
  }

 private:
  void require_blank_rest(LineReader& longer, std::string_view line) {
    std::string storage;
    bool has_text = !tidy_text(line, storage).empty();
    while (longer.next_unchecked(line)) has_text = has_text || !tidy_text(line, storage).empty();
    if (!has_text) return;
    throw DataError(fmt::format("{} has {} lines but {} has {}; they must pair up line by line",
                                sources_.name(), sources_.lines_read(), targets_.name(),
                                targets_.lines_read()));
  }

  LineReader sources_;
  LineReader targets_;
};

}  // namespace

std::unique_ptr<PairReader> open_paired_files(const CorpusInput& input) {
  // Both are open before either is read, for a program that feeds two pipes.
  BothSides<File> files{File::open(input.files.at(0)), File::open(input.files.at(1))};
  if (!std::ranges::all_of(input.files, is_read_once)) {
    return std::make_unique<PairedFiles>(file_source(std::move(files.source)),
                                         file_source(std::move(files.target)), input.text);
  }
  const BothSides<std::string> names{files.source.name(), files.target.name()};
  auto [source, target] = read_together(std::move(files));
  return std::make_unique<PairedFiles>(NamedSource{names.source, std::move(source)},
                                       NamedSource{names.target, std::move(target)}, input.text);
}

}  // namespace onmt
