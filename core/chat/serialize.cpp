#include "chat/serialize.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "chat/attributes.hpp"
#include "chat/limits.hpp"
#include "chat/numbers.hpp"
#include "chat/objects.hpp"
#include "chat/operators.hpp"
#include "chat/strings.hpp"
#include "chat/unicode.hpp"

namespace ck::jinja {

namespace {

void write_quoted(Text& out, const Text& text, std::string_view quote,
                  const std::function<std::string(int32_t)>& escape) {
  out.append(quote);
  out.append(escape_characters(text, escape));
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
  return is_printable(code) ? "" : numeric_escape(code);
}

std::string json_escape(int32_t code, bool ascii_only) {
  if (std::string escape = common_escape(code, '"'); !escape.empty()) return escape;
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  if (code >= ' ' && (code <= '~' || !ascii_only)) return "";
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
}

void write_repr(Text& out, const Value& value);

void write_repr_items(Text& out, const Value& value, std::string_view open, std::string_view close) {
  const Nesting nesting(depth_reached);  // A namespace may hold itself.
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

void write_string_repr(Text& out, const Value& value) {
  const auto has = [&](char c) { return value.text().view().find(c) != std::string::npos; };
  const std::string_view quote = has('\'') && !has('"') ? "\"" : "'";
  if (value.is_markup()) out.append("Markup(");
  write_quoted(out, value.text(), quote, [&](int32_t code) { return python_escape(code, quote[0]); });
  if (value.is_markup()) out.append(")");
}

void write_object_repr(Text& out, const Value& value) {
  const auto member = [&](std::string_view name) { return attribute(value, Value::string(name)); };
  if (value.is(Kind::loop))
    return out.append(fmt::format("<LoopContext {}/{}>", member("index").whole(), value.length()));
  if (value.is(Kind::name_space)) {
    out.append("<Namespace ");
    write_repr(out, static_cast<Namespace&>(value.object()).attributes());
  } else if (value.is(Kind::macro)) {
    out.append("<Macro ");
    out.append(member("name").truthy() ? to_repr(member("name")) : Text("anonymous"));
  } else {
    fail("printing {} is not supported, as Python prints its address", value.type_name());
  }
  out.append(">");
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
      return out.append(std::to_string(value.whole()));
    case Kind::real:
      return out.append(real_repr(value.number()));
    case Kind::string:
      return write_string_repr(out, value);
    case Kind::list:
      return write_repr_items(out, value, "[", "]");
    case Kind::tuple:
      return write_repr_items(out, value, "(", value.length() == 1 ? ",)" : ")");
    case Kind::range: {
      const Values& bounds = value.keys();
      return write_repr_items(
          out, Value::list({bounds.begin(), bounds.end() - (bounds[2].whole() == 1 ? 1 : 0)}), "range(", ")");
    }
    case Kind::view:
      out.append(value.keys()[0].text());
      return write_repr_items(out, value, "([", "])");
    case Kind::dict:
      return write_repr_items(out, value, "{", "}");
    default:
      return write_object_repr(out, value);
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
        return write_repr(out, value);
      case Kind::real:
        if (std::isnan(value.number())) return out.append("NaN");
        if (std::isinf(value.number())) return out.append(value.number() < 0 ? "-Infinity" : "Infinity");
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
      std::ranges::stable_sort(
          order, [&](size_t a, size_t b) { return compare("<", value.keys()[a], value.keys()[b]); });
    }
    out.append(is_dict ? "{" : "[");
    for (const size_t i : order) {
      if (i != order.front()) out.append(style.item_separator);
      start_line(level + 1);
      if (is_dict) {
        write_key(value.keys()[i]);
        out.append(style.key_separator);
      }
      write(value.items()[i], level + 1);
    }
    if (!order.empty()) start_line(level);
    out.append(is_dict ? "}" : "]");
  }

  void write_key(const Value& key) {
    if (key.is(Kind::string)) return write(key, 0);
    if (!key.is_number() && !key.is(Kind::none)) key.reject("a key that JSON can hold");
    out.append("\"");
    write(key, 0);
    out.append("\"");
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

Text to_repr(const Value& value) {
  Text text;
  write_repr(text, value);
  return text;
}

std::string numeric_escape(int32_t code) {
  if (code <= 0xFF) return fmt::format("\\x{:02x}", code);
  return code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

Value to_markup(const Value& value) {
  if (value.is_markup()) return value;
  const auto escape = [](int32_t code) -> std::string {
    if (code == '&') return "&amp;";
    if (code == '<') return "&lt;";
    if (code == '>') return "&gt;";
    return code == '"' || code == '\'' ? fmt::format("&#{};", code) : "";
  };
  return Value::string(escape_characters(to_string(value).text(), escape), true);
}

Text to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer{style};
  writer.write(value, 0);
  return std::move(writer.out);
}

}  // namespace ck::jinja
