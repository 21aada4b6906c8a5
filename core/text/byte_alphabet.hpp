// GPT-2's spelling of bytes: a printable Latin-1 byte is its own character, and the others are
// numbered from U+0100.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/utf8.hpp"

namespace ck::byte_alphabet {

constexpr std::array<char16_t, 256> code_of_byte = [] {
  std::array<char16_t, 256> codes{};
  char16_t next = 0x100;
  for (size_t byte = 0; byte < codes.size(); ++byte) {
    const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    codes[byte] = printable ? static_cast<char16_t>(byte) : next++;
  }
  return codes;
}();

/// -1 for a character outside the alphabet.
constexpr std::array<int16_t, 0x144> byte_of_code = [] {
  std::array<int16_t, 0x144> bytes{};
  bytes.fill(-1);
  for (int16_t byte = 0; byte < 256; ++byte) bytes[code_of_byte[byte]] = byte;
  return bytes;
}();

inline std::string spell(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) {
    const char16_t code = code_of_byte[static_cast<uint8_t>(byte)];
    if (code < 0x80) {
      spelling += static_cast<char>(code);
    } else {
      spelling += static_cast<char>(0xC0 | code >> 6);
      spelling += static_cast<char>(0x80 | (code & 0x3F));
    }
  }
  return spelling;
}

/// Nothing if a character is outside the alphabet.
inline std::optional<std::string> read(std::string_view spelling) {
  std::string bytes;
  while (!spelling.empty()) {
    const utf8::Character next = utf8::front(spelling);
    if (next.code >= byte_of_code.size() || byte_of_code[next.code] < 0) return std::nullopt;
    bytes += static_cast<char>(byte_of_code[next.code]);
    spelling.remove_prefix(next.size);
  }
  return bytes;
}

}  // namespace ck::byte_alphabet
