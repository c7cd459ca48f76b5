#include "transforms/tokenizers/language_tokens.h"

#include <fmt/format.h>
#include <unicode/locid.h>

#include <algorithm>

#include "data/base/errors.h"

namespace onmt {
namespace {

// Without the marks around it, in lower case, and with _ between its parts.
std::string bare_code(std::string_view token) {
  constexpr std::string_view kMarks = "_<>2";
  token.remove_prefix(std::min(token.find_first_not_of(kMarks), token.size()));
  return replace_all(ascii_lower_case(token.substr(0, token.find_last_not_of("_<>") + 1)), "-",
                     "_");
}

struct LanguageCode {
  explicit LanguageCode(std::string_view token) {
    icu::Locale locale = icu::Locale::createCanonical(bare_code(token).c_str());
    language = locale.getLanguage();
    // NLLB names one member of these macrolanguages, which ICU keeps apart from them.
    for (const auto& [member, whole] : {std::pair{"pbt", "ps"}, {"quy", "qu"}, {"nb", "no"}}) {
      if (language == member) language = whole;
    }
    region = locale.getCountry();
    states_script = *locale.getScript() != '\0' || !region.empty();
    UErrorCode status = U_ZERO_ERROR;
    locale.addLikelySubtags(status);
    script = locale.getScript();
  }

  std::string language;  // Its shortest code.
  std::string region;
  std::string script;          // The likeliest, if none is stated.
  bool states_script = false;  // Or implies one by its region, as zh-TW does.
};

Tokens tokens_of_language(const Tokens& known, const LanguageCode& wanted) {
  Tokens found = known;
  std::erase_if(found, [&](const std::string& token) {
    const LanguageCode own(token);
    return own.language != wanted.language || (wanted.states_script && own.script != wanted.script);
  });
  // Beside <2pt_BR> there may be <2pt>, which then serves every other region.
  for (const std::string& region : {wanted.region, std::string()}) {
    Tokens closest = found;
    std::erase_if(closest,
                  [&](const std::string& token) { return LanguageCode(token).region != region; });
    if (closest.empty()) continue;
    found = std::move(closest);
    break;
  }
  // Beside <2ru_Latn> there may be <2ru>.
  Tokens plain = found;
  std::erase_if(plain, [](const std::string& token) { return LanguageCode(token).states_script; });
  return plain.empty() ? found : plain;
}

}  // namespace

std::string choose_language_token(const Tokens& known, const std::string& wanted,
                                  std::string_view key) {
  if (wanted.empty()) {
    throw UsageError(fmt::format("this model needs {}, such as de or deu. It knows {}", key,
                                 join_tokens(known)));
  }
  const auto exact = std::ranges::find(known, bare_code(wanted), bare_code);
  if (exact != known.end()) return *exact;
  const Tokens found = tokens_of_language(known, LanguageCode(wanted));
  if (found.size() == 1) return found[0];
  if (found.empty()) {
    throw UsageError(fmt::format("{}: this model has no language '{:.40}'. It knows {}", key,
                                 wanted, join_tokens(known)));
  }
  throw UsageError(
      fmt::format("{}: '{:.40}' is ambiguous; choose among {}", key, wanted, join_tokens(found)));
}

}  // namespace onmt
