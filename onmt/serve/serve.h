#pragma once

#include "data/options/settings.h"

namespace onmt {

// Runs onmt-serve until SIGTERM or SIGINT. Call it before any thread is started.
void serve(const Settings& flags);

}  // namespace onmt
