#include "chat/builtins.hpp"
#include "chat/field.hpp"
#include "chat/limits.hpp"
#include "chat/numbers.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"

namespace ck::jinja {

namespace {

Value mark_safe(const Value& value) { return Value::string(repeat(to_string(value).text(), 1), true); }
Value force_escape(const Value& value) { return to_markup(Value::string(to_string(value).text())); }

// `name` is what stands between & and ;. Only the references that mean the same in XML are known.
Text referenced_character(std::string_view name) {
  constexpr std::pair<std::string_view, int64_t> known[] = {{"amp", '&'}, {"apos", '\''}, {"gt", '>'},
                                                            {"lt", '<'},  {"nbsp", 0xA0}, {"quot", '"'}};
  for (const auto& [spelling, code] : known) {
    if (name == spelling) return character_text(code);
  }
  if (name.starts_with('#')) {
    const bool hex = name.starts_with("#x") || name.starts_with("#X");
    const int64_t code = parse_integer(name.substr(hex ? 2 : 1), hex ? 16 : 10).value_or(0);
    const bool is_plain = code == '\t' || code == '\n' || (code >= ' ' && code <= '~') || code >= 0xA0;
    if (is_plain && (code & 0xFFFE) != 0xFFFE && (code < 0xFDD0 || code > 0xFDEF))
      return character_text(code);
  }
  fail("the character reference '&{:.40};' is not supported", name);
}

Text resolve_references(const Text& text) {
  constexpr std::string_view in_name = "#0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  const std::string_view bytes = text.view();
  Text result;
  size_t written = 0;
  for (size_t at = 0; (at = search(bytes, "&", at)) != std::string_view::npos; ++at) {
    const size_t end = bytes.find_first_not_of(in_name, at + 1);
    if (end == std::string_view::npos || end == at + 1 || bytes[end] != ';') continue;
    result.append(text, written, at);
    result.append(referenced_character(bytes.substr(at + 1, end - at - 1)).view(), text.mark(at));
    written = end + 1;
  }
  result.append(text, written, text.size());
  return result;
}

Value strip_tags(const Value& value) {
  const Value string = to_string(value);
  const std::string_view bytes = string.text().view();
  Text kept;
  size_t written = 0;
  for (size_t at = 0; (at = search(bytes, "<", written)) != std::string_view::npos;) {
    const bool is_comment = bytes.substr(at).starts_with("<!--");
    const std::string_view closing = is_comment ? "-->" : ">";
    const size_t end = search(bytes, closing, at + (is_comment ? 4 : 1));
    if (end == std::string_view::npos) break;
    kept.append(string.text(), written, at);
    written = end + closing.size();
  }
  kept.append(string.text(), written, bytes.size());
  return Value::string(resolve_references(join(split(kept, {}, -1), Text(" "))));
}

Value url_quoted(const Value& value, bool in_query) {
  return Value::string(escape_characters(to_string(value).text(), [&](int32_t code) -> std::string {
    const bool is_plain =
        (code >= '0' && code <= '9') || (code >= 'A' && code <= 'Z') || (code >= 'a' && code <= 'z');
    if (is_plain || code == '_' || code == '.' || code == '-' || code == '~' || (code == '/' && !in_query))
      return "";
    if (code == ' ' && in_query) return "+";
    std::string escaped;
    for (const char byte : encode_utf8(code)) escaped += fmt::format("%{:02X}", static_cast<uint8_t>(byte));
    return escaped;
  }));
}

Value url_encode(const Value& value) {
  if (value.is(Kind::string) || !value.is_iterable()) return url_quoted(value, false);
  Values entries = value.is(Kind::dict) ? key_value_pairs(value) : value.iterate();
  for (Value& entry : entries) {
    const Values pair = entry.iterate();
    if (pair.size() != 2) fail("expected a key and a value, found {} items", pair.size());
    entry = Value::string(join({url_quoted(pair[0], true), url_quoted(pair[1], true)}, Text("=")));
  }
  return Value::string(join(entries, Text("&")));
}

Value xml_attributes(const Value& value, const Arguments& arguments) {
  const auto [leading_space] = arguments.bind({{"autospace", Value::boolean(true)}});
  Text result;
  for (const Value& pair : key_value_pairs(value)) {
    const Value& name = pair.items()[0];
    const Value& item = pair.items()[1];
    if (item.is(Kind::none) || item.is(Kind::undefined)) continue;
    if (name.text().view().find_first_of(" \t\n\v\f\r/>=") != std::string_view::npos)
      fail("'{:.40}' cannot be the name of an attribute", name.text().view());
    if (leading_space.truthy() || !result.empty()) result.append(" ");
    result.append(pad(to_markup(name).text(), Text("="), 0, 1));
    result.append(pad(to_markup(item).text(), Text("\""), 1, 1));
  }
  return Value::string(std::move(result));
}

}  // namespace

const Builtins& html_filters() {
  static const Builtins table{
      {"e", without_arguments<to_markup>},
      {"escape", without_arguments<to_markup>},
      {"forceescape", without_arguments<force_escape>},
      {"safe", without_arguments<mark_safe>},
      {"striptags", without_arguments<strip_tags>},
      {"urlencode", without_arguments<url_encode>},
      {"urlize", urlize},
      {"xmlattr", xml_attributes},
  };
  return table;
}

}  // namespace ck::jinja
