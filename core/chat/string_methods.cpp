#include <algorithm>

#include "chat/builtins.hpp"
#include "chat/field.hpp"
#include "chat/format.hpp"
#include "chat/limits.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"
#include "chat/unicode.hpp"

namespace ck::jinja {

namespace {

// What comes from markup is markup, and what goes into it is escaped.
Value like(const Value& self, Text text) { return Value::string(std::move(text), self.is_markup()); }
Value fit_for(const Value& self, const Value& part) { return self.is_markup() ? to_markup(part) : part; }

Value parts_like(const Value& self, Values parts) {
  if (self.is_markup()) {
    for (Value& part : parts) part = like(self, part.text());
  }
  return Value::list(std::move(parts));
}

template <Ends ends>
Value strip_method(const Value& self, const Arguments& arguments) {
  return like(self, strip(self.text(), arguments.bind({{"chars", Value()}})[0], ends));
}

template <Case target>
Value case_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return like(self, change_case(self.text(), target));
}

template <Case wanted>
Value has_case_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(has_case(self.text().view(), wanted));
}

bool is_ascii(int32_t code) { return code >= 0 && code < 0x80; }

template <bool (*belongs)(int32_t), bool if_empty = false>
Value all_in_class(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  for (const Character& each : Characters(self.text().view())) {
    spend(1);
    if (!belongs(each.code)) return Value::boolean(false);
  }
  return Value::boolean(if_empty || self.truthy());
}

Value is_identifier(const Value& self, const Arguments& arguments) {
  return Value::boolean(all_in_class<continues_identifier>(self, arguments).truthy() &&
                        starts_identifier(character_at(self.text().view(), 0).code));
}

// The part between two optional indices. There is none if it would start after its end.
std::optional<std::string_view> window(const Value& self, const Value& start, const Value& end) {
  const std::string_view bytes = self.text().view();
  if (start.is(Kind::none) && end.is(Kind::none)) return bytes;
  const int64_t length = self.length();
  const auto place = [&](const Value& index, int64_t fallback) {
    if (index.is(Kind::none)) return fallback;
    return index.whole() < 0 ? std::max<int64_t>(0, index.whole() + length) : index.whole();
  };
  const int64_t first = place(start, 0);
  const int64_t last = std::min(place(end, length), length);
  if (first > last) return std::nullopt;
  const std::vector<uint32_t> offsets = character_offsets(bytes);
  return bytes.substr(offsets[first], offsets[last] - offsets[first]);
}

bool has_at(Ends end, std::string_view bytes, std::string_view affix) {
  spend_on_bytes(affix.size());
  return end == Ends::left ? bytes.starts_with(affix) : bytes.ends_with(affix);
}

template <Ends end>
Value has_affix(const Value& self, const Arguments& arguments) {
  const auto [choices, start, stop] = arguments.bind({{"affix"}, {"start", Value()}, {"end", Value()}});
  const std::optional<std::string_view> part = window(self, start, stop);
  const auto matches = [&](const Value& choice) { return part && has_at(end, *part, choice.text().view()); };
  return Value::boolean(choices.is(Kind::tuple) ? std::ranges::any_of(choices.iterate(), matches)
                                                : matches(choices));
}

template <Ends end>
Value remove_affix(const Value& self, const Arguments& arguments) {
  const Value affix = arguments.bind({{"affix"}})[0];
  const Text& text = self.text();
  if (!has_at(end, text.view(), affix.text().view())) return self;
  const size_t size = affix.text().size();
  return like(self, end == Ends::left ? text.part(size, text.size()) : text.part(0, text.size() - size));
}

size_t search_from(Ends end, std::string_view bytes, std::string_view part) {
  return end == Ends::left ? search(bytes, part) : search_backwards(bytes, part);
}

template <Ends end, bool required>
Value find_part(const Value& self, const Arguments& arguments) {
  const auto [wanted, start, stop] = arguments.bind({{"sub"}, {"start", Value()}, {"end", Value()}});
  const std::optional<std::string_view> part = window(self, start, stop);
  const size_t found = part ? search_from(end, *part, wanted.text().view()) : std::string_view::npos;
  if (found == std::string_view::npos) {
    if (required) fail("the substring is not found");
    return Value::integer(-1);
  }
  const std::string_view whole = self.text().view();
  return Value::integer(count_characters(whole.substr(0, (part->data() - whole.data()) + found)));
}

Value count_part(const Value& self, const Arguments& arguments) {
  const auto [wanted, start, stop] = arguments.bind({{"sub"}, {"start", Value()}, {"end", Value()}});
  const std::optional<std::string_view> part = window(self, start, stop);
  return Value::integer(part ? count_occurrences(*part, wanted.text().view()) : 0);
}

template <Ends end>
Value partition_method(const Value& self, const Arguments& arguments) {
  const Value separator = arguments.bind({{"sep"}})[0];
  if (separator.text().empty()) fail("the separator is empty");
  const Text& text = self.text();
  size_t begin = search_from(end, text.view(), separator.text().view());
  size_t after = begin + separator.text().size();
  if (begin == std::string_view::npos) begin = after = end == Ends::left ? text.size() : 0;
  return Value::tuple({like(self, text.part(0, begin)), like(self, text.part(begin, after)),
                       like(self, text.part(after, text.size()))});
}

template <Values (*cut)(const Text&, const Value&, int64_t)>
Value split_method(const Value& self, const Arguments& arguments) {
  const auto [separator, limit] = arguments.bind({{"sep", Value()}, {"maxsplit", Value::integer(-1)}});
  return parts_like(self, cut(self.text(), separator, limit.whole()));
}

Value lines_method(const Value& self, const Arguments& arguments) {
  return parts_like(self, split_lines(self.text(), arguments.bind({{"keepends", Value()}})[0].truthy()));
}

Value replace_method(const Value& self, const Arguments& arguments) {
  const auto [from, to, limit] = arguments.bind({{"old"}, {"new"}, {"count", Value::integer(-1)}});
  return like(self, replace(self.text(), from.text(), fit_for(self, to).text(), limit.whole()));
}

Value join_method(const Value& self, const Arguments& arguments) {
  Values strings = arguments.bind({{"iterable"}})[0].iterate();
  for (Value& each : strings) each = fit_for(self, each);
  return like(self, join(strings, self.text()));
}

int64_t room_within(const Value& width, const Value& self) {
  const int64_t length = self.length();
  return std::max(width.whole(), length) - length;
}

// `side` is where the text goes.
template <Ends side>
Value justify(const Value& self, const Arguments& arguments) {
  const auto [width, fill] = arguments.bind({{"width"}, {"fillchar", Value::string(" ")}});
  if (count_characters(fill.text().view()) != 1) fail("the fill must be one character");
  const int64_t room = room_within(width, self);
  int64_t before = side == Ends::left ? 0 : room;
  if (side == Ends::both) before = room / 2 + (room & width.whole() & 1);
  return like(self, pad(self.text(), fill.text(), before, room - before));
}

Value zero_fill(const Value& self, const Arguments& arguments) {
  const Text& text = self.text();
  const size_t sign = text.view().starts_with('-') || text.view().starts_with('+') ? 1 : 0;
  Text result = pad(text.part(0, sign), Text("0"), 0, room_within(arguments.bind({{"width"}})[0], self));
  result.append(text, sign, text.size());
  return like(self, std::move(result));
}

Value expand_tabs(const Value& self, const Arguments& arguments) {
  const int64_t size = arguments.bind({{"tabsize", Value::integer(8)}})[0].whole();
  Text result;
  int64_t column = 0;
  for (const Character& each : Characters(self.text().view())) {
    if (each.code != '\t') {
      result.append(self.text(), each.begin, each.end);
      column = each.code == '\n' || each.code == '\r' ? 0 : column + 1;
    } else if (size > 0) {
      result.append(repeat(Text(" ", self.text().mark(each.begin)), size - column % size));
      column = 0;
    }
  }
  return like(self, std::move(result));
}

Value code_of(const Value& character) {
  if (count_characters(character.text().view()) != 1) fail("expected one character");
  return Value::integer(character_at(character.text().view(), 0).code);
}

Value make_translation(const Value& /*self*/, const Arguments& arguments) {
  const auto [from, to, dropped] = arguments.bind({{"x"}, {"y", Value()}, {"z", Value::string("")}});
  if (to.is(Kind::none) && !from.is(Kind::dict)) from.reject("a dict");
  Values keys = from.iterate();
  Values items = to.is(Kind::none) ? from.items() : to.iterate();
  if (keys.size() != items.size()) fail("the two strings differ in length");
  if (!to.is(Kind::none)) std::ranges::transform(items, items.begin(), code_of);
  for (const Value& character : dropped.iterate()) push(keys, character);
  items.resize(keys.size());
  for (Value& key : keys) key = key.is_whole() ? key : code_of(key);
  return Value::dict(keys, items);
}

Value translate(const Value& self, const Arguments& arguments) {
  const auto [table] = arguments.bind({{"table"}});
  if (!table.is(Kind::dict)) table.reject("a dict");
  Text result;
  for (const Character& each : Characters(self.text().view())) {
    spend(1);
    const Value* to = table.find(Value::integer(each.code));
    if (to == nullptr) {
      result.append(self.text(), each.begin, each.end);
    } else if (to->is_whole()) {
      result.append(character_text(to->whole()).view(), self.text().mark(each.begin));
    } else if (!to->is(Kind::none)) {
      result.append(to->text());
    }
  }
  return like(self, std::move(result));
}

Value format_method(const Value& self, const Arguments& arguments) {
  return format_with_braces(self, arguments.positional, arguments.named_as_dict());
}

Value format_map(const Value& self, const Arguments& arguments) {
  return format_with_braces(self, {}, arguments.bind({{"mapping"}})[0]);
}

Value encode_method(const Value& /*self*/, const Arguments& /*arguments*/) {
  fail("bytes are not supported");
}

}  // namespace

const Builtins& string_methods() {
  static const Builtins table{
      {"capitalize", case_method<Case::capitalized>},
      {"casefold", case_method<Case::folded>},
      {"center", justify<Ends::both>},
      {"count", count_part},
      {"encode", encode_method},
      {"endswith", has_affix<Ends::right>},
      {"expandtabs", expand_tabs},
      {"find", find_part<Ends::left, false>},
      {"format", format_method},
      {"format_map", format_map},
      {"index", find_part<Ends::left, true>},
      {"isalnum", all_in_class<is_alphanumeric>},
      {"isalpha", all_in_class<is_letter>},
      {"isascii", all_in_class<is_ascii, true>},
      {"isdecimal", all_in_class<is_decimal>},
      {"isdigit", all_in_class<is_digit>},
      {"isidentifier", is_identifier},
      {"islower", has_case_method<Case::lower>},
      {"isnumeric", all_in_class<is_numeric>},
      {"isprintable", all_in_class<is_printable, true>},
      {"isspace", all_in_class<is_space>},
      {"istitle", has_case_method<Case::title>},
      {"isupper", has_case_method<Case::upper>},
      {"join", join_method},
      {"ljust", justify<Ends::left>},
      {"lower", case_method<Case::lower>},
      {"lstrip", strip_method<Ends::left>},
      {"maketrans", make_translation},
      {"partition", partition_method<Ends::left>},
      {"removeprefix", remove_affix<Ends::left>},
      {"removesuffix", remove_affix<Ends::right>},
      {"replace", replace_method},
      {"rfind", find_part<Ends::right, false>},
      {"rindex", find_part<Ends::right, true>},
      {"rjust", justify<Ends::right>},
      {"rpartition", partition_method<Ends::right>},
      {"rsplit", split_method<split_from_right>},
      {"rstrip", strip_method<Ends::right>},
      {"split", split_method<split>},
      {"splitlines", lines_method},
      {"startswith", has_affix<Ends::left>},
      {"strip", strip_method<Ends::both>},
      {"swapcase", case_method<Case::swapped>},
      {"title", case_method<Case::title>},
      {"translate", translate},
      {"upper", case_method<Case::upper>},
      {"zfill", zero_fill},
  };
  return table;
}

}  // namespace ck::jinja
