#pragma once

#include <vector>

#include "onmt/serve/models/model_entry.h"
#include "onmt/serve/options/serve_options.h"

// What onmt-serve is told by its flags and its file.
namespace onmt {

struct Configuration {
  ServeOptions server;
  std::vector<ModelEntry> models;  // At least one. They agree on the device.
};

// A model's keys are options of onmt-translate. Those that stand outside `models`, or are flags,
// hold for each model that does not set them. Throws UsageError.
Configuration read_configuration(const Settings& flags);

}  // namespace onmt
