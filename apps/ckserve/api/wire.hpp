// Small things that every route needs to read and write JSON.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <boost/json/value.hpp>

#include "http_api/exchange.hpp"
#include "support/json.hpp"

namespace ck::http_api {

namespace json = boost::json;

json::value value_of(const Json& value);
Response json_response(const json::value& body, int status = 200);

/// The prefix and 32 random hexadecimal digits.
std::string new_id(std::string_view prefix);
int64_t unix_time();

/// A key that would change the answer and is not implemented.
struct UnsupportedKey {
  std::string_view key;
  /// As JSON, the value that asks for nothing. Null, and an empty text, list or object, never ask for
  /// anything.
  std::string_view harmless = {};
};
void refuse_keys(const Json& object, std::initializer_list<UnsupportedKey> keys,
                 std::string_view cause = "this is not supported");

/// A text or a list of token ids gives itself, and a list of either gives its items, of which there are 1 to
/// `most`.
std::vector<Json> batch_of(const Json& input, int64_t most);
/// Each is below `vocab`.
std::vector<TokenId> token_ids_of(const Json& list, int64_t vocab);

}  // namespace ck::http_api
