// The layout of Python's pprint.
#include <algorithm>

#include "chat/limits.hpp"
#include "chat/operators.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"

namespace ck::jinja {

namespace {

constexpr int64_t pretty_width = 80;

int64_t repr_width(const Value& value) { return count_characters(to_repr(value).view()); }

Value with_sorted_keys(const Value& value) {
  if (value.is(Kind::dict)) {
    Values keys = value.iterate();
    std::ranges::stable_sort(keys, [](const Value& a, const Value& b) { return compare("<", a, b); });
    Values items;
    for (const Value& key : keys) {
      const Value* item = value.find(key);
      if (item == nullptr) fail("nan as a key is not supported here");
      push(items, with_sorted_keys(*item));
    }
    return Value::dict(keys, items);
  }
  if (!value.is(Kind::list) && !value.is(Kind::tuple)) return value;
  Values items;
  for (const Value& item : value.items()) push(items, with_sorted_keys(item));
  return Value::sequence(value.kind(), std::move(items));
}

// Adds the reprs of pieces that end after white space and fit `room`. The last has `reserve` less.
void cut_line(const Text& line, int64_t room, int64_t reserve, Values& pieces) {
  const std::string_view bytes = line.view();
  const auto piece = [&](size_t from, size_t to) { return Value::string(line.part(from, to)); };
  size_t begin = 0;
  for (size_t end = 0; end < bytes.size();) {
    size_t next = end;
    while (next < bytes.size() && !is_space(character_at(bytes, next).code))
      next = character_at(bytes, next).end;
    next = skip_space(bytes, next);
    if (repr_width(piece(begin, next)) > room - (next == bytes.size() ? reserve : 0) && end > begin) {
      push(pieces, Value::string(to_repr(piece(begin, end))));
      begin = end;
    }
    end = next;
  }
  push(pieces, Value::string(to_repr(piece(begin, bytes.size()))));
}

Text new_line(int64_t indent) { return pad(Text("\n"), Text(" "), 0, indent); }

void write_pretty_string(Text& out, const Text& text, int64_t indent, int64_t reserve) {
  const int64_t bracket = indent == 0 ? 1 : 0;
  const Values lines = split_lines(text, true);
  Values pieces;
  for (const Value& line : lines)
    cut_line(line.text(), pretty_width - indent - bracket, &line == &lines.back() ? reserve + bracket : 0,
             pieces);
  const bool in_brackets = indent == 0 && pieces.size() > 1;
  if (in_brackets) out.append("(");
  out.append(join(pieces, new_line(indent + bracket)));
  if (in_brackets) out.append(")");
}

// `reserve` is the width of what follows on the last line.
void write_pretty(Text& out, const Value& value, int64_t indent, int64_t reserve) {
  const bool is_dict = value.is(Kind::dict);
  const bool can_break = is_dict || value.is(Kind::list) || value.is(Kind::tuple) ||
                         (value.is(Kind::string) && !value.is_markup());
  if (!can_break || !value.truthy() || repr_width(value) <= pretty_width - indent - reserve)
    return out.append(to_repr(value));
  if (value.is(Kind::string)) return write_pretty_string(out, value.text(), indent, reserve);
  std::string_view brackets = is_dict ? "{}" : "[]";
  if (value.is(Kind::tuple)) brackets = value.length() == 1 ? "(,)" : "()";
  out.append(brackets.substr(0, 1));
  for (int64_t i = 0; i < value.length(); ++i) {
    const bool last = i + 1 == value.length();
    const Text key = is_dict ? pad(to_repr(value.keys()[i]), Text(": "), 0, 1) : Text();
    out.append(key);
    write_pretty(out, value.items()[i], indent + 1 + count_characters(key.view()),
                 last ? reserve + std::ssize(brackets) - 1 : 1);
    if (!last) out.append(pad(new_line(indent + 1), Text(","), 1, 0));
  }
  out.append(brackets.substr(1));
}

}  // namespace

Text to_pretty(const Value& value) {
  Text out;
  write_pretty(out, with_sorted_keys(value), 0, 0);
  return out;
}

}  // namespace ck::jinja
