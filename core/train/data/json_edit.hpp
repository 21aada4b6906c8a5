// The JSON of records: changed copies, and values as tables keep them.
#pragma once

#include <initializer_list>
#include <string_view>

#include "support/json.hpp"

namespace ck {

Json as_record(const boost::json::value& value);
Json json_string(std::string_view text);
Json with_member(const Json& object, std::string_view key, const Json& value);
Json without_members(const Json& object, std::initializer_list<std::string_view> keys);

/// Tables that were saved as JSON have an empty value where a row has none.
std::optional<Json> find_filled(const Json& object, std::string_view key);
/// Such tables also keep values of varying shape as text.
std::optional<Json> find_structure(const Json& record, std::string_view key);

}  // namespace ck
