#include "chat/wrap.hpp"

#include "chat/limits.hpp"
#include "chat/unicode.hpp"

namespace ck::jinja {

namespace {

// Places count characters.
class Wrapper {
 public:
  Wrapper(const Text& text, const WrapStyle& style) : text_(text), style_(style) {
    spend(text.size());
    offsets_ = character_offsets(text.view());
    size_ = std::ssize(offsets_) - 1;
  }

  Values run() {
    Values lines;
    for (int64_t begin = 0; begin < size_;) {
      if (!lines.empty() && is_blank(begin, chunk_end(begin))) begin = chunk_end(begin);
      int64_t last = begin;
      int64_t end = begin;
      while (end < size_ && chunk_end(end) - begin <= style_.width) {
        last = end;
        end = chunk_end(end);
      }
      if (end < size_ && chunk_end(end) - end > style_.width && (style_.break_long_words || end == begin)) {
        last = end;
        end = style_.break_long_words ? cut_long_word(end, begin + style_.width) : chunk_end(end);
      }
      const int64_t kept = is_blank(last, end) ? last : end;
      if (kept > begin) push(lines, Value::string(text_.part(offsets_[begin], offsets_[kept])));
      begin = end;
    }
    return lines;
  }

 private:
  int32_t code(int64_t at) const {
    return at >= 0 && at < size_ ? character_at(text_.view(), offsets_[at]).code : Character::invalid;
  }

  bool is_gap(int64_t at) const { return code(at) == ' ' || (code(at) >= '\t' && code(at) <= '\r'); }
  bool is_wordy(int64_t at) const { return is_in_word(code(at)) && !is_decimal(code(at)); }

  bool is_blank(int64_t begin, int64_t end) const {
    while (begin < end && is_space(code(begin))) {
      spend(1);
      ++begin;
    }
    return begin == end;
  }

  // The end of two or more hyphens between words, or `at` if none start there.
  int64_t dash_end(int64_t at) const {
    const int32_t before = code(at - 1);
    if (!is_in_word(before) && std::u32string_view(U"!\"'&.,?").find(before) == std::u32string_view::npos)
      return at;
    int64_t end = at;
    while (code(end) == '-') ++end;
    return end - at >= 2 && is_in_word(code(end)) ? end : at;
  }

  // Whether this is a hyphen with two letters on each side.
  bool joins_words(int64_t at) const {
    return code(at) == '-' && is_wordy(at - 1) &&
           (is_wordy(at - 2) || (code(at - 2) == '-' && is_wordy(at - 3))) && is_wordy(at + 1) &&
           is_wordy(code(at + 2) == '-' ? at + 3 : at + 2);
  }

  // A chunk is a gap, a dash, or a word up to a hyphen. They are asked for from left to right.
  int64_t chunk_end(int64_t begin) {
    if (begin < chunk_end_ || begin == size_) return chunk_end_;
    const bool at_hyphens = style_.break_on_hyphens && !is_gap(begin);
    if (at_hyphens && dash_end(begin) > begin) return chunk_end_ = dash_end(begin);
    for (chunk_end_ = begin + 1; chunk_end_ < size_ && is_gap(chunk_end_) == is_gap(begin); ++chunk_end_) {
      if (at_hyphens && joins_words(chunk_end_)) return ++chunk_end_;
      if (at_hyphens && dash_end(chunk_end_) > chunk_end_) break;
    }
    return chunk_end_;
  }

  // After the last hyphen that follows something else, or at `limit`.
  int64_t cut_long_word(int64_t begin, int64_t limit) const {
    int64_t cut = limit;
    bool has_text = false;
    for (int64_t at = begin; at < limit && style_.break_on_hyphens; ++at) {
      spend(1);
      if (code(at) == '-' && has_text) cut = at + 1;
      has_text |= code(at) != '-';
    }
    return cut;
  }

  const Text& text_;
  WrapStyle style_;
  std::vector<uint32_t> offsets_;
  int64_t size_ = 0;
  int64_t chunk_end_ = 0;
};

}  // namespace

Values wrap_line(const Text& line, const WrapStyle& style) {
  if (style.width <= 0) fail("the width must be above zero");
  return Wrapper(line, style).run();
}

}  // namespace ck::jinja
