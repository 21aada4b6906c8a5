#include "support/json_format.hpp"

#include <cmath>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/core.h>

namespace ck {
namespace {

namespace json = boost::json;

void append(std::string& out, const json::value& value, int expanded_levels, size_t indent);

void append(std::string& out, const json::key_value_pair& member, int expanded_levels, size_t indent) {
  out += json::serialize(member.key()) + ": ";
  // The records of a list get a line each whenever the list's own key has one.
  const json::array* list = member.value().if_array();
  const bool records = list != nullptr && !list->empty() && list->front().is_object();
  append(out, member.value(), records && expanded_levels == 0 ? 1 : expanded_levels, indent);
}

template <class Elements>
void append_all(std::string& out, const Elements& elements, const char* brackets, int expanded_levels,
                size_t indent) {
  const bool expand = expanded_levels > 0 && !elements.empty();
  out += brackets[0];
  for (const auto& element : elements) {
    if (&element != &*elements.begin()) out += expand ? "," : ", ";
    if (expand) out += '\n' + std::string(indent + 2, ' ');
    append(out, element, expanded_levels - 1, indent + 2);
  }
  if (expand) out += '\n' + std::string(indent, ' ');
  out += brackets[1];
}

void append(std::string& out, const json::value& value, int expanded_levels, size_t indent) {
  if (value.is_object()) {
    append_all(out, value.get_object(), "{}", expanded_levels, indent);
  } else if (value.is_array()) {
    append_all(out, value.get_array(), "[]", expanded_levels, indent);
  } else if (!value.is_double()) {
    out += json::serialize(value);
  } else if (std::isfinite(value.get_double())) {
    const std::string text = fmt::format("{}", value.get_double());
    out += text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
  } else {
    out += "null";
  }
}

}  // namespace

std::string format_json(const json::value& value, int expanded_levels) {
  std::string out;
  append(out, value, expanded_levels, 0);
  return out + '\n';
}

}  // namespace ck
