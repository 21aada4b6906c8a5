#include "chat/strings.hpp"

#include <algorithm>
#include <cstring>

#include "chat/limits.hpp"

namespace ck::jinja {

namespace {

constexpr size_t npos = std::string_view::npos;

Values split_at_space(const Text& text, int64_t limit) {
  const std::string_view bytes = text.view();
  spend_on_bytes(bytes.size());
  Values words;
  for (size_t begin = skip_space(bytes, 0); begin < bytes.size();) {
    size_t end = std::ssize(words) == limit ? bytes.size() : begin;
    while (end < bytes.size() && !is_space(character_at(bytes, end).code)) end = character_at(bytes, end).end;
    push(words, Value::string(text.part(begin, end)));
    begin = skip_space(bytes, end);
  }
  return words;
}

Text insert_around_characters(const Text& text, const Text& filler, int64_t limit) {
  Text result;
  size_t at = 0;
  for (int64_t count = 0; count != limit; ++count) {
    result.append(filler);
    if (at == text.size()) break;
    const Character next = character_at(text.view(), at);
    result.append(text, next.begin, next.end);
    at = next.end;
  }
  result.append(text, at, text.size());
  return result;
}

// Character by character.
Text mirrored(const Text& text) {
  Text result;
  for (size_t end = text.size(); end > 0;) {
    const size_t begin = character_before(text.view(), end).begin;
    result.append(text, begin, end);
    end = begin;
  }
  return result;
}

bool is_line_break(int32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

}  // namespace

size_t search(std::string_view bytes, std::string_view part, size_t from) {
  const void* match = memmem(bytes.data() + from, bytes.size() - from, part.data(), part.size());
  const size_t offset = match != nullptr ? static_cast<const char*>(match) - bytes.data() : npos;
  spend_on_bytes((match != nullptr ? offset + part.size() : bytes.size()) - from);
  return offset;
}

size_t search_backwards(std::string_view bytes, std::string_view part) {
  spend_on_bytes(bytes.size() + part.size());
  const size_t from_end =
      search(std::string(bytes.rbegin(), bytes.rend()), std::string(part.rbegin(), part.rend()));
  return from_end == npos ? npos : bytes.size() - from_end - part.size();
}

int64_t count_occurrences(std::string_view bytes, std::string_view part) {
  if (part.empty()) return count_characters(bytes) + 1;
  int64_t count = 0;
  for (size_t at = 0; (at = search(bytes, part, at)) != npos; at += part.size()) ++count;
  return count;
}

Text strip(const Text& text, const Value& characters, Ends ends) {
  if (!characters.is(Kind::none) && !characters.is(Kind::string)) characters.reject("a string");
  const std::string_view bytes = text.view();
  const auto unwanted = [&](const Character& character) {
    spend(1);
    if (characters.is(Kind::none)) return is_space(character.code);
    return search(characters.text().view(), bytes.substr(character.begin, character.end - character.begin)) !=
           npos;
  };
  size_t begin = 0;
  size_t end = bytes.size();
  while (ends != Ends::right && begin < end && unwanted(character_at(bytes, begin))) {
    begin = character_at(bytes, begin).end;
  }
  while (ends != Ends::left && begin < end && unwanted(character_before(bytes, end))) {
    end = character_before(bytes, end).begin;
  }
  return text.part(begin, end);
}

Values split(const Text& text, const Value& separator, int64_t limit) {
  if (separator.is(Kind::none)) return split_at_space(text, limit);
  const std::string_view needle = separator.text().view();
  if (needle.empty()) fail("the separator is empty");
  Values parts;
  size_t begin = 0;
  while (std::ssize(parts) != limit) {
    const size_t end = search(text.view(), needle, begin);
    if (end == npos) break;
    push(parts, Value::string(text.part(begin, end)));
    begin = end + needle.size();
  }
  push(parts, Value::string(text.part(begin, text.size())));
  return parts;
}

Values split_from_right(const Text& text, const Value& separator, int64_t limit) {
  Values parts =
      split(mirrored(text), separator.is(Kind::none) ? separator : Value::string(mirrored(separator.text())),
            limit);
  for (Value& part : parts) part = Value::string(mirrored(part.text()));
  std::ranges::reverse(parts);
  return parts;
}

Values split_lines(const Text& text, bool keep_ends) {
  Values lines;
  size_t begin = 0;
  for (const Character& each : Characters(text.view())) {
    if (each.begin < begin || !is_line_break(each.code)) continue;
    const size_t end = each.end + (text.view().substr(each.begin).starts_with("\r\n") ? 1 : 0);
    push(lines, Value::string(text.part(begin, keep_ends ? end : each.begin)));
    begin = end;
  }
  if (begin < text.size()) push(lines, Value::string(text.part(begin, text.size())));
  return lines;
}

Text replace(const Text& text, const Text& from, const Text& to, int64_t limit) {
  if (from.empty()) return insert_around_characters(text, to, limit);
  spend_on_bytes(from.size());
  return join(split(text, Value::string(from), limit), to);
}

Text join(const Values& strings, const Text& separator) {
  Text result;
  for (size_t i = 0; i < strings.size(); ++i) {
    if (i > 0) result.append(separator);
    result.append(strings[i].text());
  }
  return result;
}

Text repeat(const Text& text, int64_t times) {
  if (times <= 0 || text.empty()) return {};
  check_text_size(std::min<size_t>(times, max_text_bytes + 1) * text.size());
  const size_t size = times * text.size();
  Text result;
  result.append(text);
  while (result.size() < size) result.append(result, 0, std::min(result.size(), size - result.size()));
  return result;
}

Text pad(const Text& text, const Text& fill, int64_t before, int64_t after) {
  Text result = repeat(fill, before);
  result.append(text);
  result.append(repeat(fill, after));
  return result;
}

Text escape_characters(const Text& text, const std::function<std::string(int32_t code)>& escape) {
  Text result;
  size_t written = 0;
  for (const Character& each : Characters(text.view())) {
    const std::string replacement = each.code == Character::invalid ? "" : escape(each.code);
    if (replacement.empty()) continue;
    result.append(text, written, each.begin);
    result.append(replacement, text.mark(each.begin));
    written = each.end;
  }
  result.append(text, written, text.size());
  return result;
}

}  // namespace ck::jinja
