#pragma once

#include <string_view>
#include <vector>

#include "onmt/options/recipe.h"

// What OpenNMT-py and Eole have, and this toolkit does not, or under another name.
namespace onmt {

// The present name of an option; the same if it has no other.
std::string_view present_name(std::string_view name);

// Options that are accepted and do nothing, and those that may only be switched off. They are in no
// help text. Null for any other name.
const OptionSpec* find_foreign_option(Command command, std::string_view name);

// For the page of options.
std::vector<std::string_view> obsolete_option_names();
std::vector<std::string_view> refused_option_names();

// Whether another toolkit has this value for one of our options.
bool is_foreign_value(std::string_view option, std::string_view word);

// Throws UsageError if an option asks for what is not implemented.
void refuse_unimplemented(const Settings& settings);

// Logs one line with the obsolete options that are set.
void note_obsolete_options(const Recipe& recipe);

}  // namespace onmt
