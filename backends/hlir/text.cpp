#include "text.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace ck::hlir {
namespace {

bool is_control(unsigned char byte) { return byte < ' ' || byte == 0x7F; }
bool is_plain(unsigned char byte) { return !is_control(byte) && byte < 0x80 && byte != '"' && byte != '\\'; }

std::string digits(unsigned value, unsigned base, size_t count) {
  std::string text(count, '0');
  for (size_t i = count; i-- > 0; value /= base) text[i] = "0123456789ABCDEF"[value % base];
  return text;
}

/// `escape` returns what stands for a byte, or nothing if it stands for itself.
std::string quote(std::string_view text, std::string (*escape)(unsigned char)) {
  std::string quoted = "\"";
  for (const char c : text) {
    const std::string escaped = escape(static_cast<unsigned char>(c));
    quoted += escaped.empty() ? std::string(1, c) : escaped;
  }
  return quoted + '"';
}

std::string scientific(float value, int decimals) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific, decimals).ptr};
}

}  // namespace

std::string exact_decimal(float value) {
  const std::string brief = scientific(value, 6);
  float read_back = 0;
  std::from_chars(brief.data(), brief.data() + brief.size(), read_back);
  return read_back == value ? brief : scientific(value, 8);
}

std::string mlir_string(std::string_view text) {
  return quote(text, [](unsigned char byte) { return is_plain(byte) ? "" : "\\" + digits(byte, 16, 2); });
}

// An octal escape, unlike a hexadecimal one, ends after three digits. C++14 still has trigraphs.
std::string cpp_string(std::string_view text) {
  return quote(text, [](unsigned char byte) {
    return is_plain(byte) && byte != '?' ? "" : "\\" + digits(byte, 8, 3);
  });
}

std::string json_string(std::string_view text) {
  return quote(text, [](unsigned char byte) {
    return is_plain(byte) || byte >= 0x80 ? "" : "\\u" + digits(byte, 16, 4);
  });
}

std::string cmake_path(std::string_view path) {
  if (path.find_first_of(";[]\\") != std::string_view::npos || path.find("$<") != std::string_view::npos ||
      std::ranges::any_of(path, is_control)) {
    refuse("CMake cannot take the path ", json_string(path),
           ": it holds ';', '[', ']', '\\', '$<' or a control character");
  }
  return quote(path, [](unsigned char byte) {
    return byte == '"' || byte == '$' || byte == '@' ? std::string{'\\', static_cast<char>(byte)} : "";
  });
}

}  // namespace ck::hlir
