// Building text, and quoting it for each language that is written.
#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ck::hlir {

inline void append(std::string& text, std::string_view part) { text += part; }
void append(std::string& text, std::integral auto number) { text += std::to_string(number); }

/// Texts and integers, one after the other.
std::string cat(const auto&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

/// `format(item)` for each item, with the separator between them.
std::string join(const auto& items, const auto& format, std::string_view separator = ", ") {
  std::string text;
  std::string_view gap;
  for (const auto& item : items) {
    text += cat(gap, format(item));
    gap = separator;
  }
  return text;
}

std::string join(const auto& items) {
  return join(items, [](const auto& item) { return item; });
}

/// What cannot be emitted. The message is for the user.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void refuse(const auto&... parts) { throw Refusal(cat(parts...)); }

/// A finite number in scientific notation, with enough digits to be read back exactly.
std::string exact_decimal(float value);

/// String literals, with their quotes.
std::string mlir_string(std::string_view text);
std::string cpp_string(std::string_view text);
std::string json_string(std::string_view text);
/// Refuses what CMake would take for a list, an expression or a separator even in quotes.
std::string cmake_path(std::string_view path);

}  // namespace ck::hlir
