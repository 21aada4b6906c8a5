#pragma once

#include <string>

namespace boost::json {
class value;  // NOLINT(readability-identifier-naming): Boost's name.
}

namespace ck {

/// JSON for people: the outer `expanded_levels` of nesting put each element on its own line, and
/// numbers take their shortest form. A number that is not finite becomes null.
std::string format_json(const boost::json::value& value, int expanded_levels = 0);

}  // namespace ck
