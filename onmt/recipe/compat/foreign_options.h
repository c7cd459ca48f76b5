#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "onmt/options/recipe.h"

// Lists the options of OpenNMT-py and Eole that this toolkit lacks, or has under another name.
// An obsolete option is accepted and does nothing. A refused one may only be switched off.
//
// `groups` are our own options. A name that they gain is no longer obsolete or refused.

namespace onmt {

// Our name for an option that has an old one; any other name is returned as it is.
std::string_view present_name(Command command, std::string_view name);
// Our spelling of a value of the option that is written as `name`.
std::string present_value(std::string_view name, const std::string& value);

// For a key that circulates in copied recipes although OpenNMT-py ignores it, the key that was
// meant. Empty for any other.
std::string_view meant_by_ignored_key(std::string_view key);

// The row of an obsolete or refused option, which no help text shows. Returns null for any other
// name.
const OptionSpec* find_foreign_option(std::span<const OptionGroup> groups, Command command,
                                      std::string_view name);

std::vector<std::string_view> obsolete_option_names(std::span<const OptionGroup> groups);
std::vector<std::string_view> refused_option_names(std::span<const OptionGroup> groups);

// Adds a fault for each option that asks for a feature that is not implemented.
void refuse_unimplemented(std::span<const OptionGroup> groups, const Settings& settings,
                          Faults& faults);

// Fills the recipe's obsolete_keys from its settings, and adds the warnings about them.
void collect_obsolete_options(Recipe& recipe);

}  // namespace onmt
