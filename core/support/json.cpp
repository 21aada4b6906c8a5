#include "support/json.hpp"

#include <algorithm>
#include <cmath>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "support/error.hpp"
#include "support/json_error.hpp"
#include "support/json_parser.hpp"
#include "support/text_file.hpp"

namespace ck {

namespace json = boost::json;

struct Json::Document {
  std::string origin;
  json::value root;
};

namespace {

// Places are searched for when a message needs one, so that reading costs nothing extra.
std::optional<std::string> place_of(const json::value* target, const json::value& within) {
  if (&within == target) return "";
  if (const json::object* object = within.if_object()) {
    for (const auto& member : *object) {
      if (auto rest = place_of(target, member.value()))
        return fmt::format(".{}{}", member.key_c_str(), *rest);
    }
  } else if (const json::array* array = within.if_array()) {
    for (size_t i = 0; i < array->size(); ++i) {
      if (auto rest = place_of(target, (*array)[i])) return fmt::format("[{}]{}", i, *rest);
    }
  }
  return std::nullopt;
}

}  // namespace

Json::Json(std::shared_ptr<const Document> document, const json::value* value)
    : document_(std::move(document)), value_(value) {}

Json Json::load(const fs::path& path) { return parse(read_text(path, max_file_bytes), path.string()); }

Json Json::parse(std::string_view text, std::string origin) {
  try {
    const auto document = std::make_shared<const Document>(Document{origin, parse_json(text)});
    return {document, &document->root};
  } catch (const TextError& error) {
    throw error.in(std::move(origin));
  }
}

bool Json::is_null() const { return value_->is_null(); }
bool Json::is_bool() const { return value_->is_bool(); }
bool Json::is_number() const { return value_->is_number(); }
bool Json::is_integer_literal() const { return value_->is_int64(); }
bool Json::is_string() const { return value_->is_string(); }
bool Json::is_array() const { return value_->is_array(); }
bool Json::is_object() const { return value_->is_object(); }

bool Json::boolean() const {
  expect(is_bool(), "true or false");
  return value_->get_bool();
}

int64_t Json::integer() const {
  boost::system::error_code error;
  const auto result = value_->to_number<int64_t>(error);
  expect(!error, "a whole number");
  return result;
}

int64_t Json::integer(int64_t min, int64_t max) const {
  const int64_t result = integer();
  if (result < min || result > max) reject(fmt::format("{} is outside the range {} to {}", result, min, max));
  return result;
}

double Json::number() const {
  expect(is_number() && std::isfinite(value_->to_number<double>()), "a number");
  return value_->to_number<double>();
}

std::string_view Json::string() const {
  expect(is_string(), "a string");
  return {value_->get_string().data(), value_->get_string().size()};
}

std::vector<Json> Json::items() const {
  expect(is_array(), "a list");
  std::vector<Json> result;
  result.reserve(value_->get_array().size());
  for (const json::value& item : value_->get_array()) result.push_back({document_, &item});
  return result;
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  expect(is_object(), "an object");
  std::vector<std::pair<std::string_view, Json>> result;
  result.reserve(value_->get_object().size());
  for (const auto& member : value_->get_object()) {
    result.emplace_back(member.key(), Json(document_, &member.value()));
  }
  return result;
}

std::optional<Json> Json::find(std::string_view key) const {
  expect(is_object(), "an object");
  const json::value* member = value_->get_object().if_contains(key);
  if (member == nullptr || member->is_null()) return std::nullopt;
  return Json(document_, member);
}

Json Json::at(std::string_view key) const {
  if (auto member = find(key)) return *std::move(member);
  reject(fmt::format("\"{}\" is missing", key));
}

bool Json::boolean_or(std::string_view key, bool fallback) const {
  const auto member = find(key);
  return member ? member->boolean() : fallback;
}

int64_t Json::integer_or(std::string_view key, int64_t fallback) const {
  const auto member = find(key);
  return member ? member->integer() : fallback;
}

double Json::number_or(std::string_view key, double fallback) const {
  const auto member = find(key);
  return member ? member->number() : fallback;
}

std::string_view Json::string_or(std::string_view key, std::string_view fallback) const {
  const auto member = find(key);
  return member ? member->string() : fallback;
}

void Json::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, member] : members()) {
    if (std::ranges::find(keys, key) == keys.end()) member.reject("unknown key");
  }
}

void Json::reject(std::string_view cause, Remedy remedy) const {
  std::string place = place_of(value_, document_->root).value_or("");
  if (place.starts_with('.')) place.erase(0, 1);
  const std::string subject = place.empty() ? document_->origin : document_->origin + ": " + place;
  throw JsonError(fmt::format("{}: {}", subject, cause), remedy, place, std::string(cause));
}

std::string Json::dump() const { return json::serialize(*value_); }

void Json::expect(bool satisfied, std::string_view kind) const {
  if (satisfied) return;
  const std::string found = value_->is_double() ? fmt::format("{}", value_->get_double()) : dump();
  reject(fmt::format("expected {}, found {:.40}", kind, found));
}

}  // namespace ck
