#include "chat/strings.hpp"

#include <array>
#include <cstring>

#include <utf8proc.h>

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

// Unicode maps a few letters to several, or by their context. utf8proc has no table for those.
bool has_special_case(int32_t code, Case target) {
  if (target == Case::lower) return code == U'İ' || code == U'Σ';
  std::array<int32_t, 4> folded{};
  return utf8proc_decompose_char(code, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr) > 1;
}

int32_t in_case(int32_t code, Case target) {
  if (has_special_case(code, target)) fail("changing the case of '{}' is not supported", encode_utf8(code));
  if (target == Case::lower) return utf8proc_tolower(code);
  return target == Case::upper ? utf8proc_toupper(code) : utf8proc_totitle(code);
}

}  // namespace

size_t search(std::string_view bytes, std::string_view part, size_t from) {
  const void* match = memmem(bytes.data() + from, bytes.size() - from, part.data(), part.size());
  const size_t offset = match != nullptr ? static_cast<const char*>(match) - bytes.data() : npos;
  spend_on_bytes((match != nullptr ? offset + part.size() : bytes.size()) - from);
  return offset;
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

Text change_case(const Text& text, Case target) {
  Text result;
  for (size_t at = 0; at < text.size();) {
    const Character next = character_at(text.view(), at);
    if (next.code == Character::invalid) {
      result.append(text, next.begin, next.end);
    } else {
      const Case here = target == Case::capitalized && at > 0 ? Case::lower : target;
      result.append(encode_utf8(in_case(next.code, here)), text.mark(at));
    }
    at = next.end;
  }
  return result;
}

}  // namespace ck::jinja
