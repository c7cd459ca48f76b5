#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// gettext's field Plural-Forms. Its library neither evaluates one nor offers its table of them.
namespace onmt {

struct PluralForms {
  std::size_t count = 0;
  std::size_t form_of_one = 0;  // The form that is chosen for n = 1.
};

// Nothing unless the value is such as "nplurals=2; plural=(n != 1);".
std::optional<PluralForms> parse_plural_forms(std::string_view value);

// The customary value for a language tag such as "de" or "pt-BR". Empty if it is not known.
std::string plural_forms_of(std::string_view language);

}  // namespace onmt
