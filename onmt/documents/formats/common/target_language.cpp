#include "onmt/documents/formats/common/target_language.h"

#include <fmt/format.h>
#include <unicode/locid.h>

#include "data/base/errors.h"
#include "data/input/languages.h"

namespace onmt {
namespace {

// With its likely script and region, so that zh-Hans is the same as zh_CN.
std::string full_language_tag(const std::string& tag) {
  icu::Locale locale(tag.c_str());
  UErrorCode status = U_ZERO_ERROR;
  locale.addLikelySubtags(status);
  return U_FAILURE(status) != 0 || locale.isBogus() != 0 ? tag : locale.getBaseName();
}

}  // namespace

std::string choose_target_language(const DocumentSource& source, const std::string& declared,
                                   bool has_translations) {
  const std::string& wanted = source.target_language;
  if (declared.empty()) return wanted;
  // gettext puts a script after an at sign, as in sr@latin.
  const std::string tag = declared.substr(0, declared.find('@'));
  if (wanted.empty() || match_language(wanted, tag) != LanguageMatch::none ||
      full_language_tag(wanted) == full_language_tag(tag))
    return declared;
  if (!has_translations) return wanted;
  throw DataError(
      fmt::format("{} has translations into {}, but tgt_lang is {}; start from a file without them",
                  source.name, declared, wanted));
}

}  // namespace onmt
