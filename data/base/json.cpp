#include "data/base/json.h"

namespace onmt {

Json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 32;
  // The parser has a callback that gives the depth, but with it an object of many objects takes
  // quadratic time.
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '\\') ++at;
    if (byte == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (byte == ']' || byte == '}') --depth;
    if ((byte == '[' || byte == '{') && ++depth > kMaxDepth)
      throw Json::other_error::create(0, "nested too deeply", nullptr);
  }
  return Json::parse(text);
}

Json parse_json_or_null(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const Json::exception&) {
    return nullptr;
  }
}

}  // namespace onmt
