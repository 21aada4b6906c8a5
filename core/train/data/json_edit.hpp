// Changed copies of JSON objects.
#pragma once

#include <initializer_list>
#include <string_view>

#include "support/json.hpp"

namespace ck {

Json json_string(std::string_view text);
Json with_member(const Json& object, std::string_view key, const Json& value);
Json without_members(const Json& object, std::initializer_list<std::string_view> keys);

}  // namespace ck
