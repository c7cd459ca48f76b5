#include "onmt/documents/formats/catalogs/plural_forms.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"

namespace onmt {
namespace {

constexpr std::size_t kMostPluralForms = 16;
constexpr std::size_t kMostFormulaBytes = 2000;  // It also limits the depth of recursion.

struct PluralRule {
  std::string_view languages;
  int count;
  std::string_view formula;
};

constexpr std::array kPluralRules{
    PluralRule{"bo dz id ja jv km ko lo ms my su th vi yo yue zh", 1, "0"},
    PluralRule{
        "af ast az bg bn ca da de el en eo es et eu fi fo fy gl gu ha he hi hu hy ia it ka kk "
        "kn ku ky lb ml mn mr nb ne nl nn no or pa ps pt si so sq sv sw ta te tk tr ur uz "
        "xh zu",
        2, "(n != 1)"},
    PluralRule{"am br fa fil fr ln mg oc pt-br ti tl wa", 2, "(n > 1)"},
    PluralRule{"is mk", 2, "(n%10!=1 || n%100==11)"},
    PluralRule{
        "be bs hr ru sr uk", 3,
        "(n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2)"},
    PluralRule{"cs sk", 3, "(n==1) ? 0 : (n>=2 && n<=4) ? 1 : 2"},
    PluralRule{"pl", 3, "(n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2)"},
    PluralRule{"lt", 3, "(n%10==1 && n%100!=11 ? 0 : n%10>=2 && (n%100<10 || n%100>=20) ? 1 : 2)"},
    PluralRule{"lv", 3, "(n%10==1 && n%100!=11 ? 0 : n != 0 ? 1 : 2)"},
    PluralRule{"ro", 3, "n==1 ? 0 : (n==0 || (n%100 > 0 && n%100 < 20)) ? 1 : 2"},
    PluralRule{"ga", 3, "n==1 ? 0 : n==2 ? 1 : 2"},
    PluralRule{"dsb hsb sl", 4, "(n%100==1 ? 0 : n%100==2 ? 1 : n%100==3 || n%100==4 ? 2 : 3)"},
    PluralRule{"cy", 4, "(n==1) ? 0 : (n==2) ? 1 : (n != 8 && n != 11) ? 2 : 3"},
    PluralRule{"gd", 4, "(n==1 || n==11) ? 0 : (n==2 || n==12) ? 1 : (n > 2 && n < 20) ? 2 : 3"},
    PluralRule{"mt", 4,
               "(n==1 ? 0 : n==0 || (n%100>1 && n%100<11) ? 1 : (n%100>10 && n%100<20) ? 2 : 3)"},
    PluralRule{"ar", 6,
               "(n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5)"},
};

using PluralValue = std::uint64_t;

struct PluralOperator {
  std::string_view sign;
  int precedence;
  PluralValue (*apply)(PluralValue, PluralValue);
};

template <class Operation>
PluralValue apply_plural_operator(PluralValue left, PluralValue right) {
  return static_cast<PluralValue>(Operation()(left, right));
}

// Both arms of a choice are evaluated, so a division by zero need not be a fault.
template <class Operation>
PluralValue apply_plural_division(PluralValue left, PluralValue right) {
  return right == 0 ? 0 : Operation()(left, right);
}

constexpr std::array kPluralOperators{
    PluralOperator{"||", 1, apply_plural_operator<std::logical_or<>>},
    PluralOperator{"&&", 2, apply_plural_operator<std::logical_and<>>},
    PluralOperator{"==", 3, apply_plural_operator<std::equal_to<>>},
    PluralOperator{"!=", 3, apply_plural_operator<std::not_equal_to<>>},
    PluralOperator{"<=", 4, apply_plural_operator<std::less_equal<>>},
    PluralOperator{">=", 4, apply_plural_operator<std::greater_equal<>>},
    PluralOperator{"<", 4, apply_plural_operator<std::less<>>},
    PluralOperator{">", 4, apply_plural_operator<std::greater<>>},
    PluralOperator{"+", 5, apply_plural_operator<std::plus<>>},
    PluralOperator{"-", 5, apply_plural_operator<std::minus<>>},
    PluralOperator{"*", 6, apply_plural_operator<std::multiplies<>>},
    PluralOperator{"/", 6, apply_plural_division<std::divides<>>},
    PluralOperator{"%", 6, apply_plural_division<std::modulus<>>},
};

// Evaluates an expression of C, which has no spaces, for n = 1.
// NOLINTBEGIN(misc-no-recursion)
struct PluralFormula {
  std::string_view rest;
  bool is_valid = true;

  bool take(std::string_view sign) {
    if (!rest.starts_with(sign)) return false;
    rest.remove_prefix(sign.size());
    return true;
  }

  PluralValue choice() {
    const PluralValue condition = operation(1);
    if (!take("?")) return condition;
    const PluralValue if_true = choice();
    is_valid &= take(":");
    const PluralValue if_false = choice();
    return condition != 0 ? if_true : if_false;
  }

  PluralValue operation(int least_precedence) {
    PluralValue value = operand();
    while (true) {
      const auto* next = std::ranges::find_if(kPluralOperators, [&](const PluralOperator& each) {
        return rest.starts_with(each.sign);
      });
      if (next == kPluralOperators.end() || next->precedence < least_precedence) return value;
      take(next->sign);
      value = next->apply(value, operation(next->precedence + 1));
    }
  }

  PluralValue operand() {
    if (take("n")) return 1;
    if (take("!")) return operand() == 0 ? 1 : 0;
    if (take("(")) {
      const PluralValue value = choice();
      is_valid &= take(")");
      return value;
    }
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    take(digits);
    const auto number = parse_number<PluralValue>(digits);
    is_valid &= number.has_value();
    return number.value_or(0);
  }
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<PluralForms> parse_plural_forms(std::string_view value) {
  if (value.size() > kMostFormulaBytes) return std::nullopt;
  const std::string compact = replace_all(replace_all(value, " ", ""), "\t", "");
  PluralFormula formula{.rest = compact};
  if (!formula.take("nplurals=")) return std::nullopt;
  const PluralValue count = formula.operand();
  if (!formula.take(";plural=")) return std::nullopt;
  const PluralValue form = formula.choice();
  const bool has_ended = formula.rest.empty() || formula.take(";");
  if (!formula.is_valid || !has_ended || form >= count || count > kMostPluralForms)
    return std::nullopt;
  return PluralForms{.count = count, .form_of_one = form};
}

std::string plural_forms_of(std::string_view language) {
  const std::string tag = replace_all(ascii_lower_case(language), "_", "-");
  for (const std::string& name : {tag, tag.substr(0, tag.find_first_of("-@"))}) {
    for (const PluralRule& rule : kPluralRules) {
      if (is_among(rule.languages, name))
        return fmt::format("nplurals={}; plural={};", rule.count, rule.formula);
    }
  }
  return "";
}

}  // namespace onmt
