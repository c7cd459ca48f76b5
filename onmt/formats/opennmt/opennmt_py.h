#pragma once

#include "onmt/formats/import/imported_model.h"

// The importers of OpenNMT-py's checkpoints, of versions 1 to 3, and of Eole's model folders.
namespace onmt {

ImportedModel import_opennmt_py(const ImportOptions& given);

bool is_eole_model(const Path& path);
ImportedModel import_eole(const ImportOptions& options);

// A model in the terms of OpenNMT-py 3, to which both importers bring theirs.
struct OpennmtRun {
  Path path;  // For messages. The subword models are looked for from here.
  const Json& opt;
  const Json& vocab;
  ForeignWeights& weights;
  std::vector<Path> inputs;
};
ImportedModel import_opennmt_run(const OpennmtRun& run, const ImportOverrides& overrides);

}  // namespace onmt
