#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "data/base/conversation.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/input/corpus_format.h"
#include "data/input/tsv_columns.h"
#include "data/input/unpacker_process.h"

// Reads records with named fields: JSON lines, and Parquet files, which arrive as JSON lines. A
// nested field has a dotted name, such as translation.en.
namespace onmt {
namespace {

// A record may hold more than the pair, and may spell a character in six bytes.
constexpr std::size_t kMaxRecordBytes = 16 << 20;

using FieldTexts = std::vector<std::pair<std::string, std::string>>;
using Names = std::optional<BothSides<std::string>>;

// Lists and truth values are left out, and null is empty.
// NOLINTNEXTLINE(misc-no-recursion): parse_json limits the depth.
void collect_fields(const Json& object, const std::string& prefix, FieldTexts& fields) {
  for (const auto& [key, value] : object.items()) {
    if (value.is_object()) collect_fields(value, prefix + key + '.', fields);
    if (value.is_string()) fields.emplace_back(prefix + key, value.get<std::string>());
    if (value.is_number()) fields.emplace_back(prefix + key, value.dump());
    if (value.is_null()) fields.emplace_back(prefix + key, "");
  }
}

std::string last_part(const std::string& name) {
  return name.substr(name.rfind('.') + 1);
}

std::string_view parent_of(std::string_view name) {
  return name.substr(0, name.rfind('.') + 1);
}

// Makes the last message the target, and all before it the source. Returns what is wrong, or "".
std::string_view read_conversation(const Json& messages, BothSides<std::string>& pair) {
  pair = {};
  if (!messages.is_array() || messages.empty()) return "the line has no list of messages";
  std::string_view expected = "user";
  for (const Json& message : messages) {
    if (!message.is_object() || !message.value("content", Json()).is_string())
      return "a message has no text as its content";
    const Json role = message.value("role", Json());
    const bool is_system = role == "system" && &message == &messages.front();
    if (!is_system && role != Json(expected))
      return "after any system message, the roles must be user and assistant in turn";
    std::string text = message["content"];
    std::ranges::replace(text, '\0', ' ');
    if (&message == &messages.back()) {
      if (text.find_first_not_of(" \t\r\n") != std::string::npos) pair.target = std::move(text);
      return role == "assistant" ? "" : "the last message must be the assistant's";
    }
    append_turn({.role = is_system ? "system" : expected, .text = text}, pair.source);
    if (!is_system) expected = expected == "user" ? "assistant" : "user";
  }
  return "";
}

class RecordReader final : public PairReader {
 public:
  RecordReader(NamedSource source, const CorpusInput& input)
      : PairReader(input.text.on_invalid),
        lines_(std::move(source), input.text),
        carries_on_(input.text.on_invalid != OnInvalid::error),
        key_(input.format->own_options[0].name),
        stated_(input.options.has_value() ? std::any_cast<Tokens>(input.options) : Tokens()),
        languages_(input.languages) {
    if (lines_.start().starts_with('[') || lines_.start().starts_with("{\n")) {
      throw DataError(fmt::format(
          "{} is one JSON document, and not an object on each line; convert it, as jq -c '.[]' "
          "converts an array",
          lines_.name()));
    }
    lines_.allow_lines_of(kMaxRecordBytes);
    if (carries_on_) lines_.skip_long_lines();
  }

  [[nodiscard]] double share_read() const override { return lines_.share_read(); }

  [[nodiscard]] std::string findings() const override {
    if (has_conversations_) return std::string(kConversationFinding);
    if (!names_) return "records";
    return fmt::format("records, from the field '{:.80}' to '{:.80}'", names_->source,
                       names_->target);
  }

 protected:
  std::optional<Record> read() override {
    std::string_view line;
    if (!lines_.next_valid(line)) {
      if (!names_ && !has_conversations_ && !first_refusal_.empty())
        throw DataError(first_refusal_);
      return std::nullopt;
    }
    Record record{.pair = {.line = lines_.lines_read()}, .was_repaired = lines_.was_repaired()};
    if (lines_.was_too_long()) record.drop_reason = kOverlongLine;
    if (line.find_first_not_of(" \t") == std::string_view::npos) return record;
    if (!parse(line)) return skip(record, kMalformedRow, "the line is not a JSON object");
    if (!names_ && !has_conversations_) {
      names_ = stated_.empty() ? guess_fields() : find_stated_fields();
      has_conversations_ = !names_ && stated_.empty() && messages_.is_array();
    }
    if (has_conversations_) {
      if (const auto flaw = read_conversation(messages_, conversation_); !flaw.empty())
        return skip(record, kMalformedRow, flaw);
      record.pair = {record.pair.line, conversation_.source, conversation_.target};
      record.is_verbatim = true;
    } else if (names_) {
      record.pair = {record.pair.line, text_of(names_->source), text_of(names_->target)};
    } else {
      return without_fields(record);
    }
    if (std::max(record.pair.source.size(), record.pair.target.size()) <= kMaxLineBytes)
      return record;
    return skip(record, kOverlongLine, "a text is longer than the limit of 1 MiB");
  }

 private:
  bool parse(std::string_view line) {
    fields_.clear();
    try {
      const Json object = parse_json(line);
      if (!object.is_object()) return false;
      collect_fields(object, "", fields_);
      if (!names_) messages_ = object.value("messages", Json());
      return true;
    } catch (const Json::exception&) {
      return false;
    }
  }

  [[nodiscard]] Record skip(Record record, std::string_view reason, std::string_view flaw) const {
    record.drop_reason = reason;
    if (carries_on_) return record;
    throw DataError(fmt::format("{}:{}: {}; mend it, or set on_invalid to skip", lines_.name(),
                                lines_.lines_read(), flaw));
  }

  [[nodiscard]] std::string_view text_of(const std::string& name) const {
    const auto found = std::ranges::find(fields_, name, &FieldTexts::value_type::first);
    return found == fields_.end() ? std::string_view() : found->second;
  }

  [[nodiscard]] std::string describe_doubt(std::string_view finding) const {
    const auto names = std::views::keys(fields_);
    return fmt::format("{}: {}; set {}{} to the source's and the target's. Record {} has [{:.300}]",
                       lines_.name(), finding,
                       stated_.empty() ? "src_lang and tgt_lang, or set " : "", key_,
                       lines_.lines_read(), fmt::to_string(fmt::join(names, ", ")));
  }

  // The first records may lack a side, and then count as empty.
  Record without_fields(const Record& record) {
    constexpr std::uint64_t kMostUndecided = 100;
    if (first_refusal_.empty()) first_refusal_ = describe_doubt("no two fields hold the pair");
    if (lines_.lines_read() >= kMostUndecided) throw DataError(first_refusal_);
    return record;
  }

  // The two fields that fit their sides, if the record has them. Siblings have the same parent.
  template <class Fits>
  [[nodiscard]] Names find_fields(bool are_siblings, const Fits& fits) const {
    BothSides<std::vector<const std::string*>> fitting;
    for (const auto& [name, text] : fields_) {
      for (const Side side : kSides) {
        if (fits(name, side)) fitting[side].push_back(&name);
      }
    }
    Names found;
    for (const std::string* source : fitting.source) {
      for (const std::string* target : fitting.target) {
        if (source == target || (are_siblings && parent_of(*source) != parent_of(*target)))
          continue;
        if (found) throw DataError(describe_doubt("several fields could hold the pair"));
        found = {*source, *target};
      }
    }
    return found;
  }

  [[nodiscard]] Names find_stated_fields() const {
    const BothSides<std::string> stated{stated_.front(), stated_.back()};
    const auto is_whole = [&](const std::string& name, Side side) { return name == stated[side]; };
    const auto is_end = [&](const std::string& name, Side side) {
      return is_whole(name, side) || last_part(name) == stated[side];
    };
    Names found = find_fields(/*are_siblings=*/false, is_whole);
    if (!found) found = find_fields(/*are_siblings=*/true, is_end);
    return found ? found : find_fields(/*are_siblings=*/false, is_end);
  }

  // A record's fields have no order, so only their names can tell the direction.
  [[nodiscard]] Names guess_fields() const {
    for (const TitleSign sign : {TitleSign::exact_tag, TitleSign::language, TitleSign::word}) {
      Names found = find_fields(/*are_siblings=*/true, [&](const std::string& name, Side side) {
        // "id" is also the code of Indonesian.
        const bool is_number = name == "id" && parse_number<std::int64_t>(text_of(name));
        return !is_number && name.find("lang") == std::string::npos &&
               title_names_side(last_part(name), side, sign, languages_);
      });
      if (found && sign == TitleSign::word) require_plain_sides(*found);
      if (found) return found;
    }
    return std::nullopt;
  }

  // "source" may say where a text is from, and a record may state the opposite direction.
  void require_plain_sides(const BothSides<std::string>& names) const {
    for (const auto& [name, text] : fields_) {
      if (name == "text" && names.source == "source")
        throw DataError(describe_doubt("both 'source' and 'text' could hold the source"));
      if (name.find("lang") != std::string::npos &&
          title_names_side(last_part(name), Side::source, TitleSign::word, {}) &&
          title_names_side(text, Side::target, TitleSign::language, languages_))
        throw DataError(describe_doubt(fmt::format("its {:.80} is tgt_lang", name)));
    }
  }

  LineReader lines_;
  bool carries_on_;
  std::string_view key_;  // The option that names the fields.
  Tokens stated_;
  BothSides<std::string> languages_;
  Names names_;
  std::string first_refusal_;  // Why the first record gave no names.
  FieldTexts fields_;
  bool has_conversations_ = false;
  Json messages_;
  BothSides<std::string> conversation_;
};

void read_field_names(const Settings& settings, std::string_view place, CorpusInput& input) {
  const std::string key(input.format->own_options[0].name);
  if (!settings.has(key)) return;
  const Tokens& names = settings.words(key);
  if (names.size() != 2)
    throw UsageError(fmt::format("{}: {} takes two names, as in [en, de]", place, key));
  input.stored_options[key] = names[0] + '\t' + names[1];
  input.options = names;
}

}  // namespace

const CorpusFormat& jsonl_format() {
  using namespace option_kinds;
  static const CorpusFormat format{
      .name = "jsonl",
      .path_options = {path("path_jsonl", "", "Instead, a JSON object on each line.")},
      .own_options = {words("jsonl_fields",
                            "The source's field and the target's. Unset: those named after "
                            "src_lang and tgt_lang, or else source and target.")},
      .uses_languages = true,
      .read_options = read_field_names,
      .open = [](const CorpusInput& input) -> std::unique_ptr<PairReader> {
        return std::make_unique<RecordReader>(open_source(input.files.at(0)), input);
      }};
  return format;
}

const CorpusFormat& parquet_format() {
  using namespace option_kinds;
  static const CorpusFormat format{
      .name = "parquet",
      .path_options = {path("path_parquet", "", "Instead, a Parquet file. It cannot be a pipe.")},
      .own_options = {words("parquet_fields", "As jsonl_fields, for its columns.")},
      .uses_languages = true,
      .before_line = ", row ",
      .read_options = read_field_names,
      .open = [](const CorpusInput& input) -> std::unique_ptr<PairReader> {
        CorpusInput as_json = input;
        as_json.text.encoding.clear();
        return std::make_unique<RecordReader>(open_parquet_as_json(input.files.at(0)), as_json);
      }};
  return format;
}

}  // namespace onmt
