#include "chat/attributes.hpp"
#include "chat/builtins.hpp"
#include "chat/format.hpp"
#include "chat/limits.hpp"
#include "chat/operators.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"
#include "chat/unicode.hpp"
#include "chat/wrap.hpp"

namespace ck::jinja {

namespace {

Value by_method(std::string_view name, const Value& value, const Arguments& arguments) {
  return string_methods().at(name)(to_string(value), arguments);
}

Value center_filter(const Value& value, const Arguments& arguments) {
  return by_method("center", value, {{arguments.bind({{"width", Value::integer(80)}})[0]}});
}

Value replace_filter(const Value& value, const Arguments& arguments) {
  const auto [from, to, limit] = arguments.bind({{"old"}, {"new"}, {"count", Value()}});
  return Value::string(replace(to_string(value).text(), to_string(from).text(), to_string(to).text(),
                               limit.is(Kind::none) ? -1 : limit.whole()));
}

Value format_filter(const Value& value, const Arguments& arguments) {
  if (arguments.names.empty())
    return format_with_percent(to_string(value), Value::tuple(arguments.positional));
  if (!arguments.positional.empty()) fail("the arguments must all have names, or none");
  return format_with_percent(to_string(value), arguments.named_as_dict());
}

// Unlike the method, this starts a word only after white space, a hyphen or an opening bracket.
Value title_words(const Value& value) {
  const Value string = to_string(value);
  const Text& text = string.text();
  Text result;
  size_t begin = 0;
  const auto end_word = [&](size_t end) {
    if (end == begin) return;
    const size_t second = character_at(text.view(), begin).end;
    result.append(change_case(text.part(begin, second), Case::upper));
    result.append(change_case(text.part(second, end), Case::lower));
  };
  for (const Character& each : Characters(text.view())) {
    if (!is_space(each.code) && std::u32string_view(U"-({[<").find(each.code) == std::u32string_view::npos)
      continue;
    end_word(each.begin);
    result.append(text, each.begin, each.end);
    begin = each.end;
  }
  end_word(text.size());
  return Value::string(std::move(result));
}

Value indent_filter(const Value& value, const Arguments& arguments) {
  const auto [width, first, blank] =
      arguments.bind({{"width", Value::integer(4)}, {"first", Value()}, {"blank", Value()}});
  const Text margin = width.is(Kind::string) ? repeat(width.text(), 1) : repeat(Text(" "), width.whole());
  const Text line_feed("\n");
  const Values lines = split_lines(pad(value.text(), line_feed, 0, 1), false);
  Text result;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) result.append(line_feed);
    if (i == 0 ? first.truthy() : blank.truthy() || lines[i].truthy()) result.append(margin);
    result.append(lines[i].text());
  }
  return Value::string(std::move(result), value.is_markup());
}

Value truncate_filter(const Value& value, const Arguments& arguments) {
  const auto [length, cut_words, ending, leeway] = arguments.bind({{"length", Value::integer(255)},
                                                                   {"killwords", Value()},
                                                                   {"end", Value::string("...")},
                                                                   {"leeway", Value()}});
  const int64_t extra = leeway.is(Kind::none) ? 5 : leeway.whole();
  if (length.whole() < ending.length() || extra < 0) fail("the length or the leeway is too small");
  if (value.length() - length.whole() <= extra) return value;
  Value kept = slice(value, {}, Value::integer(length.whole() - ending.length()), {});
  if (!cut_words.truthy()) {
    const size_t space = search_backwards(kept.text().view(), " ");
    if (space != std::string_view::npos) kept = Value::string(kept.text().part(0, space), kept.is_markup());
  }
  return calculate("+", kept, ending);
}

Value wordwrap_filter(const Value& value, const Arguments& arguments) {
  const auto [width, long_words, separator, hyphens] =
      arguments.bind({{"width", Value::integer(79)},
                      {"break_long_words", Value::boolean(true)},
                      {"wrapstring", Value()},
                      {"break_on_hyphens", Value::boolean(true)}});
  const Value between = separator.is(Kind::none) ? Value::string("\n") : separator;
  const WrapStyle style{width.whole(), long_words.truthy(), hyphens.truthy()};
  Values lines = split_lines(value.text(), false);
  for (Value& line : lines) line = Value::string(join(wrap_line(line.text(), style), between.text()));
  return Value::string(join(lines, between.text()));
}

Value count_words(const Value& value) {
  const Value string = to_string(value);
  spend(string.text().size());
  int64_t count = 0;
  bool inside = false;
  for (const Character& each : Characters(string.text().view())) {
    const bool in_word = is_in_word(each.code);
    count += in_word && !inside ? 1 : 0;
    inside = in_word;
  }
  return Value::integer(count);
}

}  // namespace

const Builtins& text_filters() {
  static const Builtins table{
      {"capitalize", [](const Value& v, const Arguments& a) { return by_method("capitalize", v, a); }},
      {"center", center_filter},
      {"format", format_filter},
      {"indent", indent_filter},
      {"lower", [](const Value& v, const Arguments& a) { return by_method("lower", v, a); }},
      {"replace", replace_filter},
      {"title", without_arguments<title_words>},
      {"trim", [](const Value& v, const Arguments& a) { return by_method("strip", v, a); }},
      {"truncate", truncate_filter},
      {"upper", [](const Value& v, const Arguments& a) { return by_method("upper", v, a); }},
      {"wordcount", without_arguments<count_words>},
      {"wordwrap", wordwrap_filter},
  };
  return table;
}

}  // namespace ck::jinja
