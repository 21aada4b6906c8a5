#pragma once

#include <string>
#include <string_view>

namespace ck {

/// Changes A to Z alone. std::tolower follows the program's locale, and in a Turkish one "I" is no "i".
inline std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace ck
