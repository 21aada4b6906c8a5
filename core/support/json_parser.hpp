#pragma once

#include <string_view>

namespace boost::json {
class value;  // NOLINT(readability-identifier-naming): Boost's name.
}

namespace ck {

/// Throws a TextError that says what is wrong and where. Each number becomes the nearest double.
boost::json::value parse_json(std::string_view text);

}  // namespace ck
