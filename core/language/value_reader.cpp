#include "language/value_reader.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "language/markers.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

[[noreturn]] void fail_as_malformed() { fail("the model has written a call whose arguments are malformed"); }

bool is_json_number(std::string_view word) {
  const auto skip_one_of = [&](std::string_view bytes) {
    const bool found = !word.empty() && bytes.find(word[0]) != std::string_view::npos;
    if (found) word.remove_prefix(1);
    return found;
  };
  const auto skip_digits = [&] {
    const size_t before = word.size();
    word.remove_prefix(std::min(word.find_first_not_of("0123456789"), before));
    return word.size() < before;
  };
  skip_one_of("-");
  if (!skip_one_of("0") && !skip_digits()) return false;
  if (skip_one_of(".") && !skip_digits()) return false;
  if (!skip_one_of("eE")) return word.empty();
  skip_one_of("+-");
  return skip_digits() && word.empty();
}

std::string_view json_word(std::string_view word) {
  if (word == "true" || word == "True") return "true";
  if (word == "false" || word == "False") return "false";
  if (word == "null" || word == "None") return "null";
  if (!is_json_number(word)) fail_as_malformed();
  return word;
}

constexpr size_t unit_size = 6;

/// Of an escape such as \u00e9, which the text has whole.
std::optional<uint16_t> code_unit(std::string_view text) {
  uint16_t unit = 0;
  const char* end = text.data() + unit_size;
  if (!text.starts_with("\\u") || std::from_chars(&text[2], end, unit, 16).ptr != end) return std::nullopt;
  return unit;
}

// Half of a surrogate pair is no character, and most readers of JSON refuse it.
size_t read_unicode_escape(std::string_view text, std::string& json) {
  if (text.size() < unit_size) return 0;
  const std::optional<uint16_t> unit = code_unit(text);
  if (!unit) fail_as_malformed();
  const auto is_half = [](uint16_t half, uint16_t first) { return (half & 0xFC00) == first; };
  size_t size = unit_size;
  if (const std::string_view next = text.substr(unit_size); is_half(*unit, 0xD800)) {
    if (next.size() < unit_size && match_marker(next, "\\u").state != Match::no) return 0;
    if (next.size() >= unit_size && is_half(code_unit(next).value_or(0), 0xDC00)) size += unit_size;
  }
  const bool is_lone = size == unit_size && (is_half(*unit, 0xD800) || is_half(*unit, 0xDC00));
  json += is_lone ? "\\ufffd" : text.substr(0, size);
  return size;
}

size_t read_escape(std::string_view text, std::string& json) {
  if (text.size() < 2) return 0;
  if (text[1] == 'u') return read_unicode_escape(text, json);
  if (text[1] == '\'') {
    json += '\'';
  } else if (std::string_view(R"("\/bfnrt)").find(text[1]) != std::string_view::npos) {
    json += text.substr(0, 2);
  } else {
    fail_as_malformed();
  }
  return 2;
}

}  // namespace

void append_escaped(std::string& json, char byte) {
  constexpr std::string_view special = "\"\\\n\r\t";
  constexpr std::string_view letters = "\"\\nrt";
  if (const size_t found = special.find(byte); found != std::string_view::npos) {
    json += {'\\', letters[found]};
  } else if (static_cast<uint8_t>(byte) < ' ') {
    json += fmt::format("\\u{:04x}", static_cast<int>(byte));
  } else if (!Markers::is_code(byte)) {
    json += byte;
  }
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char byte : text) append_escaped(json, byte);
  return json + '"';
}

size_t ValueReader::read(std::string_view text, std::string& json) {
  size_t used = 0;
  while (!is_done() && used < text.size()) {
    const size_t size =
        quote_.empty() ? read_structure(text.substr(used), json) : read_string(text.substr(used), json);
    if (size == 0) break;
    used += size;
  }
  return used;
}

size_t ValueReader::read_structure(std::string_view text, std::string& json) {
  const char byte = text[0];
  if (is_white_space(byte)) {
    if (!closers_.empty()) json += byte;
  } else if (!closers_.empty() && byte == closers_.back() && (is_empty_ || due_ == Due::comma)) {
    json += byte == ')' ? '}' : byte;
    closers_.pop_back();
    is_empty_ = false;
    end_value();
  } else if (due_ == Due::comma || due_ == Due::colon) {
    if (byte != (due_ == Due::comma ? ',' : ':')) fail_as_malformed();
    json += byte;
    due_ = due_ == Due::comma && closers_.back() != ']' ? Due::key : Due::value;
  } else {
    is_empty_ = false;
    return read_item(text, json);
  }
  return 1;
}

size_t ValueReader::read_item(std::string_view text, std::string& json) {
  for (const std::string_view quote : {std::string_view(raw_quote_), {"\""}, {"'"}}) {
    const Match match = match_marker(text, quote);
    if (match.state == Match::undecided) return 0;
    if (match.state == Match::no) continue;
    json += '"';
    quote_ = quote;
    return match.size;
  }
  if (due_ == Due::key) {
    const size_t end = text.find(closers_.back() == ')' ? '=' : ':');
    if (end == std::string_view::npos) return 0;
    json += json_string(without_trailing_white_space(text.substr(0, end))) + ": ";
    due_ = Due::value;
    return end + 1;
  }
  if (const size_t kind = std::string_view(closers_.empty() ? "[{(" : "[{").find(text[0]);
      kind != std::string_view::npos) {
    json += "[{{"[kind];
    closers_ += "]})"[kind];
    is_empty_ = true;
    due_ = text[0] == '[' ? Due::value : Due::key;
    return 1;
  }
  const size_t end = text.find_first_of(",]}) \t\r\n");
  if (end == std::string_view::npos) return 0;
  json += json_word(text.substr(0, end));
  end_value();
  return end;
}

size_t ValueReader::read_string(std::string_view text, std::string& json) {
  const Match end = match_marker(text, quote_);
  if (end.state == Match::undecided) return 0;
  if (end.state == Match::yes) {
    json += '"';
    quote_.clear();
    if (std::exchange(due_, Due::colon) != Due::key) end_value();
    return end.size;
  }
  if (text[0] == '\\' && quote_ != raw_quote_) return read_escape(text, json);
  append_escaped(json, text[0]);
  return 1;
}

}  // namespace ck
