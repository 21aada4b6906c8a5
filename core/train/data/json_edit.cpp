#include "train/data/json_edit.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "support/json_parser.hpp"

namespace ck {
namespace {

Json as_document(const boost::json::value& value) {
  return Json::parse(boost::json::serialize(value), "record");
}

}  // namespace

Json json_string(std::string_view text) { return as_document(boost::json::string(text)); }

Json with_member(const Json& object, std::string_view key, const Json& value) {
  boost::json::value copy = parse_json(object.dump());
  copy.as_object()[key] = parse_json(value.dump());
  return as_document(copy);
}

Json without_members(const Json& object, std::initializer_list<std::string_view> keys) {
  boost::json::value copy = parse_json(object.dump());
  for (const std::string_view key : keys) copy.as_object().stable_erase(key);
  return as_document(copy);
}

}  // namespace ck
