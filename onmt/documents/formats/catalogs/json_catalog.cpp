#include "onmt/documents/formats/catalogs/json_catalog.h"

#include <algorithm>

#include "data/base/json.h"
#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/common/source_text.h"

namespace onmt {
namespace {

constexpr std::string_view kJsonMessageKeys = "message defaultMessage";
constexpr std::string_view kJsonRecordKeys =
    "message defaultMessage description placeholders id file start end line col";

struct JsonString {
  TextRange range;  // With its quotes.
  std::string value;
  bool is_in_message_key = false;  // It is the message of a record at the top level.
};

// Collects the strings that may be text. The parser gives no offsets, but in valid JSON each key
// and each string is the next quoted literal.
class JsonStringFinder final : public nlohmann::json_sax<Json> {
 public:
  explicit JsonStringFinder(const SourceText& source) : source_(source) {}

  std::vector<JsonString> strings;
  std::optional<JsonString> locale;

  // Whether each entry is a record of a message and its metadata. A catalogue of plain nested
  // objects may also have keys such as "description", and those are text.
  [[nodiscard]] bool has_only_records() const {
    return !has_other_entries_ && entries_ == messages_;
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    next_literal();
    keys_.back() = name;
    if (keys_.size() == 2 && !is_in_metadata() && !is_among(kJsonRecordKeys, name))
      has_other_entries_ = true;
    return true;
  }

  bool string(string_t& value) override {
    JsonString found{.range = next_literal(), .value = value};
    if (keys_.size() == 1 && keys_[0] == "@@locale") locale = found;
    if (is_in_metadata()) return true;
    has_other_entries_ |= keys_.size() < 2;
    found.is_in_message_key = keys_.size() == 2 && is_among(kJsonMessageKeys, keys_[1]);
    messages_ += found.is_in_message_key ? 1 : 0;
    if (has_visible_text(value)) strings.push_back(std::move(found));
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& error) override {
    std::string_view cause = error.what();
    const std::size_t colon = cause.find(": ");
    cause.remove_prefix(colon == std::string_view::npos ? cause.find(' ') + 1 : colon + 2);
    source_.refuse(std::max<std::size_t>(position, 1) - 1,
                   "not valid JSON: " + repair_utf8(cause.substr(0, 200)));
  }

 private:
  [[nodiscard]] bool is_in_metadata() const {
    return !keys_.empty() && (keys_[0].starts_with('@') || keys_[0] == "$schema");
  }

  bool enter() {
    next_of("[{");
    if (keys_.size() == kMostDocumentDepth) source_.refuse(at_ - 1, explain_excess_depth());
    if (keys_.size() == 1 && !is_in_metadata()) ++entries_;
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  char next_of(std::string_view bytes) {
    at_ = source_.text().find_first_of(bytes, at_) + 1;
    return source_.text()[at_ - 1];
  }

  TextRange next_literal() {
    next_of("\"");
    const std::size_t begin = at_ - 1;
    while (next_of("\"\\") == '\\') ++at_;
    return {begin, at_};
  }

  const SourceText& source_;
  std::size_t at_ = 0;
  std::vector<std::string> keys_;  // Of each open object; an array's is empty.
  std::size_t entries_ = 0;
  std::size_t messages_ = 0;
  bool has_other_entries_ = false;
};

class JsonCatalog final : public Document {
 public:
  explicit JsonCatalog(const DocumentSource& source) : source_(source) {
    JsonStringFinder finder(source_);
    Json::sax_parse(source_.text(), &finder);
    for (const JsonString& found : finder.strings) {
      if (finder.has_only_records() && !found.is_in_message_key) continue;
      segments.push_back(text_segment(found.value, source_.place_of(found.range.begin)));
      segments.back().is_message = true;
      ranges_.push_back(found.range);
    }
    if (finder.locale && !source.target_language.empty())
      locale_ = {finder.locale->range, Json(replace_all(source.target_language, "-", "_")).dump()};
  }

  std::string render() override {
    std::vector<TextEdit> edits;
    for (std::size_t at = 0; at < segments.size(); ++at) {
      if (const auto target = changed_target(segments[at]))
        edits.push_back({ranges_[at], Json(plain_text(*target)).dump()});
    }
    if (locale_ && !edits.empty()) edits.push_back(*locale_);
    return source_.edited(std::move(edits));
  }

 private:
  SourceText source_;
  std::vector<TextRange> ranges_;  // Of each segment.
  std::optional<TextEdit> locale_;
};

}  // namespace

std::unique_ptr<Document> open_json_catalog(const DocumentSource& source) {
  return std::make_unique<JsonCatalog>(source);
}

}  // namespace onmt
