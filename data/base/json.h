#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

// The whole JSON library. Headers include json_fwd.h instead, which compiles much faster. Its
// parser takes seconds to compile, so all code parses through the functions below.
namespace onmt {

using Json = nlohmann::json;

// Throws Json::exception for bad syntax, and for nesting deep enough to overflow the stack when
// the value is copied or printed.
Json parse_json(std::string_view text);
// Returns null instead of throwing.
Json parse_json_or_null(std::string_view text);

}  // namespace onmt
