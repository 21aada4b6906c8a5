#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ck::jinja {

struct Token {
  /// A symbol is an operator, a bracket, or one of {{ }} {% %}.
  enum class Type { text, symbol, name, string, integer, real, end };

  Type type;
  size_t offset;
  /// For a string, with its escape sequences resolved.
  std::string spelling;
};

/// As Jinja reads a source: every line break is "\n", and one at the very end is dropped.
std::string normalize_line_breaks(std::string_view source);

/// Drops comments, and the white space that `-`, trim_blocks and lstrip_blocks remove. The last token
/// is of the type `end`.
std::vector<Token> tokenize(std::string_view source);

}  // namespace ck::jinja
