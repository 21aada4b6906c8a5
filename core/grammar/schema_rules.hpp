// From a schema to rules. Builder's functions of the same kind say what they do.
#pragma once

#include "grammar/rules.hpp"

namespace ck::grammar {

Rule add_value(RuleSet& rules, const Json& schema, const JsonStyle& style);
Rule add_tagged_properties(RuleSet& rules, const Json& schema, const TagStyle& style);

}  // namespace ck::grammar
