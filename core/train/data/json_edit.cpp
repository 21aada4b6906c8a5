#include "train/data/json_edit.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "support/json_parser.hpp"

namespace ck {

Json as_record(const boost::json::value& value) {
  return Json::parse(boost::json::serialize(value), "record");
}

Json json_string(std::string_view text) { return as_record(boost::json::string(text)); }

Json with_member(const Json& object, std::string_view key, const Json& value) {
  boost::json::value copy = parse_json(object.dump());
  copy.as_object()[key] = parse_json(value.dump());
  return as_record(copy);
}

Json without_members(const Json& object, std::initializer_list<std::string_view> keys) {
  boost::json::value copy = parse_json(object.dump());
  for (const std::string_view key : keys) copy.as_object().stable_erase(key);
  return as_record(copy);
}

std::optional<Json> find_filled(const Json& object, std::string_view key) {
  const std::optional<Json> value = object.find(key);
  if (!value) return std::nullopt;
  const bool empty =
      value->is_string() ? value->string().empty() : value->is_array() && value->items().empty();
  return empty ? std::nullopt : value;
}

std::optional<Json> find_structure(const Json& record, std::string_view key) {
  std::optional<Json> value = find_filled(record, key);
  if (!value || !value->is_string()) return value;
  return find_filled(
      with_member(Json::parse("{}", "record"), key, Json::parse(value->string(), std::string(key))), key);
}

}  // namespace ck
