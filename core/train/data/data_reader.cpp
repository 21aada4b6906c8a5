#include "train/data/data_reader.hpp"

#include <algorithm>
#include <utility>

#include "support/error.hpp"
#include "support/text_file.hpp"
#include "support/utf8.hpp"

namespace ck {
namespace {

constexpr size_t piece_bytes = 8192;
constexpr int64_t block_bytes = 2 * piece_bytes;

bool is_blank(char byte) { return static_cast<unsigned char>(byte) <= ' '; }

/// The best place to cut a text that is longer than a piece: one that no token spans.
size_t find_cut(std::string_view text) {
  using Rule = bool (*)(const char*);
  constexpr Rule rules[] = {
      [](const char* at) { return !is_blank(at[-1]) && at[0] == ' ' && !is_blank(at[1]); },
      [](const char* at) { return at[-1] == '\n' && !is_blank(at[0]); },
      [](const char* at) { return at[-1] != '\r' && !utf8::is_continuation(at[0]); }};
  for (const Rule fits : rules) {
    for (size_t at = piece_bytes - 1; at > piece_bytes / 2; --at) {
      if (fits(&text[at])) return at;
    }
  }
  return piece_bytes;
}

}  // namespace

std::optional<Passage> DataReader::line() {
  for (size_t searched = 0;;) {
    const size_t newline = ahead().find('\n', searched);
    searched = std::min(newline, ahead().size());
    if (searched > max_line_bytes) {
      fail("{}: line {}: it is over the limit of {}", file_.path().string(), place_.line,
           format_bytes(max_line_bytes));
    }
    if (newline == std::string_view::npos && read_more()) continue;
    if (ahead().empty()) return std::nullopt;
    Passage passage = take(searched, std::min(searched + 1, ahead().size()),
                           true);  // Files that were joined have a mark each.
    if (passage.text.find_first_not_of(" \t\r") != std::string::npos) return passage;
    searched = 0;
  }
}

std::optional<Passage> DataReader::piece() {
  if (ahead().size() <= piece_bytes) read_more();
  if (ahead().empty()) return std::nullopt;
  const bool last = ahead().size() <= piece_bytes;
  const std::string_view text = ahead().substr(0, last ? ahead().size() : find_cut(ahead()));
  return take(text.size(), text.size() - (last ? 0 : utf8::back(text).size), place_.offset == 0);
}

bool DataReader::read_more() {
  buffer_.erase(0, std::exchange(used_, 0));
  const int64_t from = place_.offset + std::ssize(buffer_);
  const int64_t count = std::min(block_bytes, file_.size() - from);
  buffer_.resize(buffer_.size() + count);
  file_.read(from, std::as_writable_bytes(std::span(buffer_)).last(count));
  return count > 0;
}

Passage DataReader::take(size_t size, size_t advance, bool may_have_mark) {
  const std::string_view bytes = ahead().substr(0, size);
  Passage passage{place_};
  // Within prose, U+FEFF is a character like any other.
  if (!may_have_mark) passage.text = bytes.substr(0, size - without_byte_order_mark(bytes).size());
  try {
    passage.text += plain_text(bytes);
  } catch (const TextError& error) {
    // A piece may start within a line, so there is no column.
    fail("{}: line {}: {}", file_.path().string(), place_.line + error.line - 1, error.cause);
  }
  place_.line += std::ranges::count(ahead().substr(0, advance), '\n');
  place_.offset += static_cast<int64_t>(advance);
  used_ += advance;
  return passage;
}

}  // namespace ck
