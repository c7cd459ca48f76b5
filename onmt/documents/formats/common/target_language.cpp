#include "onmt/documents/formats/common/target_language.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/input/languages.h"

namespace onmt {

std::string choose_target_language(const DocumentSource& source, const std::string& declared,
                                   bool has_translations) {
  const std::string& wanted = source.target_language;
  if (declared.empty()) return wanted;
  // gettext puts a script after an at sign, as in sr@latin.
  if (wanted.empty() ||
      match_language(wanted, declared.substr(0, declared.find('@'))) != LanguageMatch::none)
    return declared;
  if (!has_translations) return wanted;
  throw DataError(
      fmt::format("{} has translations into {}, but tgt_lang is {}; start from a file without them",
                  source.name, declared, wanted));
}

}  // namespace onmt
