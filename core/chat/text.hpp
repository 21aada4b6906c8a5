#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ck::jinja {

/// Where a byte came from: the template, or whose part of the chat.
enum class Mark : char { none, user, assistant, other };

/// UTF-8 in which each byte has a mark.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, Mark mark = Mark::none);

  std::string_view view() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  Mark mark(size_t offset) const { return static_cast<Mark>(marks_[offset]); }
  std::vector<std::pair<size_t, size_t>> ranges_of(std::initializer_list<Mark> wanted) const;

  Text part(size_t begin, size_t end) const;
  void append(std::string_view bytes, Mark mark = Mark::none);
  void append(const Text& other) { append(other, 0, other.size()); }
  void append(const Text& other, size_t begin, size_t end);

 private:
  std::string bytes_;
  std::string marks_;
};

/// A code point and its bytes. A byte that is not valid UTF-8 is a character of its own.
struct Character {
  static constexpr int32_t invalid = -1;

  int32_t code;
  size_t begin;
  size_t end;
};

/// At the end, this gives an invalid one.
Character character_at(std::string_view bytes, size_t begin);
Character character_before(std::string_view bytes, size_t end);

/// For a range-based for loop.
class Characters {
 public:
  struct Cursor {
    std::string_view bytes;
    Character here;

    const Character& operator*() const { return here; }
    void operator++() { here = character_at(bytes, here.end); }
    bool operator!=(size_t end) const { return here.begin != end; }
  };

  explicit Characters(std::string_view bytes);
  Cursor begin() const { return {bytes_, character_at(bytes_, 0)}; }
  size_t end() const { return bytes_.size(); }

 private:
  std::string_view bytes_;
};

int64_t count_characters(std::string_view bytes);
/// Where each character begins, and then the size.
std::vector<uint32_t> character_offsets(std::string_view bytes);
std::string encode_utf8(int32_t code);

/// White space is what Python's str.isspace says it is.
bool is_space(int32_t code);
size_t skip_space(std::string_view bytes, size_t offset);
std::string_view without_trailing_space(std::string_view bytes);

}  // namespace ck::jinja
