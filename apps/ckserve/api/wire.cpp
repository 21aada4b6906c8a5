#include "http_api/wire.hpp"

#include <ctime>
#include <random>

#include "support/json_parser.hpp"
#include "support/printable_json.hpp"

namespace ck::http_api {

json::value value_of(const Json& value) { return parse_json(value.dump()); }

Response json_response(const json::value& body, int status) { return {status, printable_json(body)}; }

std::string new_id(std::string_view prefix) {
  std::random_device device;
  return fmt::format("{}{:08x}{:08x}{:08x}{:08x}", prefix, device(), device(), device(), device());
}

int64_t unix_time() { return std::time(nullptr); }

void refuse_keys(const Json& object, std::initializer_list<UnsupportedKey> keys, std::string_view cause) {
  for (const auto& [key, harmless] : keys) {
    const std::optional<Json> value = object.find(key);
    if (!value) continue;
    const std::string text = value->dump();
    if (text != harmless && text != R"("")" && text != "[]" && text != "{}") value->reject(cause);
  }
}

std::vector<Json> batch_of(const Json& input, int64_t most) {
  if (input.is_string()) return {input};
  if (!input.is_array()) input.reject("expected a text, a list of token ids, or a list of either");
  std::vector<Json> items = input.items();
  if (items.empty()) input.reject("the list is empty");
  if (items.front().is_number()) return {input};
  if (std::ssize(items) > most)
    input.reject(fmt::format("the list has {} items, over the limit of {}", items.size(), most));
  for (const Json& item : items) {
    if (!item.is_string() && !item.is_array()) item.reject("expected a text or a list of token ids");
  }
  return items;
}

std::vector<TokenId> token_ids_of(const Json& list, int64_t vocab) {
  std::vector<TokenId> ids;
  for (const Json& id : list.items()) ids.push_back(static_cast<TokenId>(id.integer(0, vocab - 1)));
  return ids;
}

}  // namespace ck::http_api
