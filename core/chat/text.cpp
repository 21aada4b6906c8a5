#include "chat/text.hpp"

#include <algorithm>
#include <array>

#include <utf8proc.h>

#include "chat/limits.hpp"
#include "support/utf8.hpp"

namespace ck::jinja {

namespace {

constexpr size_t max_character_bytes = 4;

}  // namespace

Text::Text(std::string_view bytes, Mark mark) {
  check_text_size(bytes.size());
  bytes_ = bytes;
  marks_.assign(bytes.size(), static_cast<char>(mark));
}

std::vector<std::pair<size_t, size_t>> Text::ranges_of(std::initializer_list<Mark> wanted) const {
  std::string codes;
  for (const Mark each : wanted) codes += static_cast<char>(each);
  std::vector<std::pair<size_t, size_t>> ranges;
  for (size_t begin = marks_.find_first_of(codes); begin != std::string::npos;) {
    const size_t end = std::min(marks_.find_first_not_of(codes, begin), size());
    ranges.emplace_back(begin, end);
    begin = marks_.find_first_of(codes, end);
  }
  return ranges;
}

Text Text::part(size_t begin, size_t end) const {
  Text result;
  result.append(*this, begin, end);
  return result;
}

void Text::append(std::string_view bytes, Mark mark) {
  check_text_size(size() + bytes.size());
  spend_on_bytes(bytes.size());
  bytes_ += bytes;
  marks_.append(bytes.size(), static_cast<char>(mark));
}

void Text::append(const Text& other, size_t begin, size_t end) {
  check_text_size(size() + end - begin);
  spend_on_bytes(end - begin);
  bytes_.append(other.bytes_, begin, end - begin);
  marks_.append(other.marks_, begin, end - begin);
}

Character character_at(std::string_view bytes, size_t begin) {
  if (begin < bytes.size()) {
    const utf8::Character next = utf8::front(bytes.substr(begin));
    if (next.valid()) return {static_cast<int32_t>(next.code), begin, begin + next.size};
  }
  return {Character::invalid, begin, begin + 1};
}

Characters::Characters(std::string_view bytes) : bytes_(bytes) { spend(bytes.size() / bytes_per_step); }

Character character_before(std::string_view bytes, size_t end) {
  for (size_t size = 1; size <= std::min(end, max_character_bytes); ++size) {
    const Character candidate = character_at(bytes, end - size);
    if (candidate.code != Character::invalid && candidate.end == end) return candidate;
  }
  return {Character::invalid, end - 1, end};
}

std::vector<uint32_t> character_offsets(std::string_view bytes) {
  std::vector<uint32_t> offsets;
  for (size_t at = 0; at < bytes.size(); at = character_at(bytes, at).end) offsets.push_back(at);
  offsets.push_back(bytes.size());
  return offsets;
}

int64_t count_characters(std::string_view bytes) {
  int64_t count = 0;
  for ([[maybe_unused]] const Character& each : Characters(bytes)) ++count;
  return count;
}

std::string encode_utf8(int32_t code) {
  std::array<uint8_t, max_character_bytes> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data())};
}

bool is_space(int32_t code) {
  if (code < 0x85) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
  const utf8proc_category_t category = utf8proc_category(code);
  return code == 0x85 || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

size_t skip_space(std::string_view bytes, size_t offset) {
  while (offset < bytes.size()) {
    const Character next = character_at(bytes, offset);
    if (!is_space(next.code)) break;
    offset = next.end;
  }
  return offset;
}

std::string_view without_trailing_space(std::string_view bytes) {
  while (!bytes.empty()) {
    const Character last = character_before(bytes, bytes.size());
    if (!is_space(last.code)) break;
    bytes = bytes.substr(0, last.begin);
  }
  return bytes;
}

}  // namespace ck::jinja
