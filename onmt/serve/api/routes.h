#pragma once

#include <vector>

#include "onmt/serve/api/service.h"

// The routes of each API. The service outlives them. docs/serving.md lists their fields.
namespace onmt {

std::vector<Route> libretranslate_routes(Service& service);
std::vector<Route> deepl_routes(Service& service);
std::vector<Route> opennmt_routes(Service& service, const std::string& root);

}  // namespace onmt
