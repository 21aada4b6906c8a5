#include "chat/serialize.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <utf8proc.h>

#include "chat/limits.hpp"
#include "chat/operators.hpp"

namespace ck::jinja {

namespace {

// `escape` gives the replacement for a code point, or nothing to keep it.
template <class Escape>
void write_quoted(Text& out, const Text& text, std::string_view quote, const Escape& escape) {
  out.append(quote);
  size_t written = 0;
  for (size_t at = 0; at < text.size();) {
    const Character next = character_at(text.view(), at);
    at = next.end;
    const std::string replacement = next.code == Character::invalid ? "" : escape(next.code);
    if (replacement.empty()) continue;
    out.append(text, written, next.begin);
    out.append(replacement, text.mark(next.begin));
    written = next.end;
  }
  out.append(text, written, text.size());
  out.append(quote);
}

std::string common_escape(int32_t code, char quote) {
  if (code == '\\' || code == quote) return {'\\', static_cast<char>(code)};
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  return code == '\t' ? "\\t" : "";
}

std::string python_escape(int32_t code, char quote) {
  if (std::string escape = common_escape(code, quote); !escape.empty()) return escape;
  const char category = utf8proc_category_string(code)[0];
  if (code == ' ' || (category != 'C' && category != 'Z')) return "";
  if (code <= 0xFF) return fmt::format("\\x{:02x}", code);
  return code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

std::string json_escape(int32_t code, bool ascii_only) {
  if (std::string escape = common_escape(code, '"'); !escape.empty()) return escape;
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  if (code >= ' ' && (code <= '~' || !ascii_only)) return "";
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
}

// fmt, like Python, writes the shortest digits, with an exponent below 1e-4 and from 1e16.
std::string float_repr(double number) {
  if (std::isnan(number)) return "nan";
  const std::string digits = fmt::format("{}", number);
  return digits.find_first_of(".ei") == std::string::npos ? digits + ".0" : digits;
}

void write_repr(Text& out, const Value& value);

void write_repr_items(Text& out, const Value& value, std::string_view open, std::string_view close) {
  out.append(open);
  for (size_t i = 0; i < value.items().size(); ++i) {
    if (i > 0) out.append(", ");
    if (value.is(Kind::dict)) {
      write_repr(out, value.keys()[i]);
      out.append(": ");
    }
    write_repr(out, value.items()[i]);
  }
  out.append(close);
}

void write_repr(Text& out, const Value& value) {
  switch (value.kind()) {
    case Kind::undefined:
      return out.append("Undefined");
    case Kind::none:
      return out.append("None");
    case Kind::boolean:
      return out.append(value.truthy() ? "True" : "False");
    case Kind::integer:
      return out.append(std::to_string(value.number()));
    case Kind::real:
      return out.append(float_repr(value.real_number()));
    case Kind::string: {
      const auto has = [&](char c) { return value.text().view().find(c) != std::string::npos; };
      const std::string_view quote = has('\'') && !has('"') ? "\"" : "'";
      return write_quoted(out, value.text(), quote,
                          [&](int32_t code) { return python_escape(code, quote[0]); });
    }
    case Kind::list:
      return write_repr_items(out, value, "[", "]");
    case Kind::tuple:
      return write_repr_items(out, value, "(", value.length() == 1 ? ",)" : ")");
    case Kind::dict:
      return write_repr_items(out, value, "{", "}");
    default:
      fail("printing {} is not supported", value.type_name());
  }
}

struct JsonWriter {
  const JsonStyle& style;
  Text out;

  void write(const Value& value, int level) {
    switch (value.kind()) {
      case Kind::none:
        return out.append("null");
      case Kind::boolean:
        return out.append(value.truthy() ? "true" : "false");
      case Kind::integer:
      case Kind::real:
        return write_repr(out, value);
      case Kind::string:
        return write_quoted(out, value.text(), "\"",
                            [&](int32_t code) { return json_escape(code, style.ascii_only); });
      case Kind::list:
      case Kind::tuple:
      case Kind::dict:
        return write_items(value, level);
      default:
        value.reject("something that JSON can hold");
    }
  }

  void write_items(const Value& value, int level) {
    const bool is_dict = value.is(Kind::dict);
    std::vector<size_t> order(value.items().size());
    std::iota(order.begin(), order.end(), 0);
    if (is_dict && style.sort_keys) {
      std::ranges::sort(order,
                        [&](size_t a, size_t b) { return compare("<", value.keys()[a], value.keys()[b]); });
    }
    out.append(is_dict ? "{" : "[");
    for (const size_t i : order) {
      if (i != order.front()) out.append(style.item_separator);
      start_line(level + 1);
      if (is_dict) {
        write(value.keys()[i], level + 1);
        out.append(style.key_separator);
      }
      write(value.items()[i], level + 1);
    }
    if (!order.empty()) start_line(level);
    out.append(is_dict ? "}" : "]");
  }

  void start_line(int level) {
    if (!style.indent) return;
    out.append("\n");
    for (int i = 0; i < level; ++i) out.append(*style.indent);
  }
};

}  // namespace

Value to_string(const Value& value) {
  if (value.is(Kind::string)) return value;
  Text text;
  if (!value.is(Kind::undefined)) write_repr(text, value);
  return Value::string(std::move(text));
}

Text to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer{style};
  writer.write(value, 0);
  return std::move(writer.out);
}

}  // namespace ck::jinja
