#pragma once

#include <charconv>
#include <string>

#include <fmt/format.h>

namespace ck {

/// The number that was written before it became an fp32: 1e-05, and not 9.99999975e-06.
inline double as_written(float number) {
  const std::string text = fmt::format("{}", number);
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace ck
