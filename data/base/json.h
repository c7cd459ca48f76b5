#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

// The whole JSON library. Headers include json_fwd.h instead, which compiles much faster.
namespace onmt {

using Json = nlohmann::json;

// Throws Json::exception for bad syntax, and for nesting deep enough to overflow the stack when
// the value is copied or printed.
inline Json parse_json(std::string_view text) {
  constexpr int kMaxDepth = 32;
  return Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMaxDepth) throw Json::other_error::create(0, "nested too deeply", nullptr);
    return true;
  });
}

}  // namespace onmt
