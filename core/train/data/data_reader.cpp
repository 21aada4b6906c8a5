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

std::string start_of(const InputFile& file) {
  std::string start(std::min(file.size(), start_bytes), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return std::string(without_byte_order_mark(start));
}

std::optional<Passage> DataReader::line() {
  for (size_t searched = 0;;) {
    const size_t newline = ahead().find('\n', searched);
    searched = std::min(newline, ahead().size());
    check_size(searched);
    if (newline == std::string_view::npos && read_more()) continue;
    if (ahead().empty()) return std::nullopt;
    Passage passage = take(searched, std::min(searched + 1, ahead().size()),
                           true);  // Files that were joined have a mark each.
    if (passage.text.find_first_not_of(" \t\r") != std::string::npos) return passage;
    searched = 0;
  }
}

std::optional<Passage> DataReader::row(CsvDialect dialect) {
  for (skip_mark(); reaches(0); skip_mark()) {
    CsvRow row(dialect);
    size_t size = 0;
    while (!row.is_whole()) {
      const bool has_more = reaches(size);
      try {
        if (has_more) size += row.add(ahead().substr(size));
        if (!has_more) row.finish();
      } catch (const Error& error) {
        refuse(error.what());
      }
      check_size(size);
    }
    if (ahead()[size - 1] == '\r' && reaches(size) && ahead()[size] == '\n') ++size;
    Passage passage = take(size, size, true);
    place_.line += std::ranges::count(passage.text, '\r');
    passage.cells = row.take_cells();
    for (std::string& cell : passage.cells) {
      cell = utf8::replace_all(cell, "\r\n", "\n");
      std::ranges::replace(cell, '\r', '\n');
    }
    if (!std::ranges::all_of(passage.cells, is_blank_text)) return passage;
  }
  return std::nullopt;
}

std::optional<Passage> DataReader::item() {
  constexpr std::string_view cut_off = "not valid JSON: it ends early, as if it were cut off";
  if (place_.offset == 0) {
    skip_mark();
    skip_white_space();
    if (!ahead().starts_with('[')) refuse("not valid JSON: expected an array");
    skip(1);
    skip_white_space();
    if (!reaches(0)) refuse(cut_off);
    if (ahead().starts_with(']')) close_array();
  }
  if (!reaches(0)) return std::nullopt;
  const size_t size = size_of_item();
  if (size == 0) refuse("not valid JSON: expected an item of the array");
  if (!reaches(size)) refuse(fmt::format("{}, or item {} lacks a quote or a bracket", cut_off, place_.item));
  Passage passage = take(size, size, false);
  ++place_.item;
  if (ahead().starts_with(']')) {
    close_array();
    return passage;
  }
  if (!ahead().starts_with(',')) refuse("not valid JSON: this '}' closes nothing");
  skip(1);
  skip_white_space();
  if (!reaches(0)) refuse(cut_off);
  if (ahead().starts_with(']')) refuse("not valid JSON: a comma must not come before ']'");
  return passage;
}

// Up to the next comma or closing bracket that is outside all strings and brackets. A line break in a string
// is a fault, and ends it, so that a missing quote is reported where it is.
size_t DataReader::size_of_item() {
  size_t size = 0;
  bool quoted = false;
  for (int64_t depth = 0; reaches(size); ++size) {
    const char byte = ahead()[size];
    if (quoted && byte == '\\' && reaches(size + 1)) {
      ++size;
    } else if (byte == '"' || byte == '\n') {
      quoted = byte == '"' && !quoted;
    } else if (!quoted) {
      depth += byte == '{' || byte == '[' ? 1 : byte == '}' || byte == ']' ? -1 : 0;
      if (depth < 0 || (depth == 0 && byte == ',')) break;
    }
    check_size(size);
  }
  return size;
}

void DataReader::close_array() {
  skip(1);
  skip_white_space();
  if (reaches(0)) refuse("not valid JSON: more follows the end of the array");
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

bool DataReader::reaches(size_t index) {
  while (index >= ahead().size()) {
    if (!read_more()) return false;
  }
  return true;
}

void DataReader::refuse(std::string_view cause) const {
  fail("{}: line {}: {}", file_.path().string(), place_.line, cause);
}

void DataReader::check_size(size_t size) const {
  if (size > max_line_bytes) refuse(fmt::format("it is over the limit of {}", format_bytes(max_line_bytes)));
}

void DataReader::skip(size_t size) {
  place_.line += std::ranges::count(ahead().substr(0, size), '\n');
  place_.offset += static_cast<int64_t>(size);
  used_ += size;
}

void DataReader::skip_mark() {
  if (reaches(2)) skip(ahead().size() - without_byte_order_mark(ahead()).size());
}

void DataReader::skip_white_space() {
  while (reaches(0) && is_blank_text(ahead().substr(0, 1))) skip(1);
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
  skip(advance);
  return passage;
}

}  // namespace ck
