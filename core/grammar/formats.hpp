// The values of `format`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "grammar/limits.hpp"
#include "grammar/numbers.hpp"

namespace ck::grammar {

struct Format {
  /// Empty if all strings do. It may leave out rare forms, but takes nothing that the format does not.
  std::string pattern;
  int32_t max_length = unbounded;
  Interval interval;
};

/// Nothing for an unknown one. Some only name a pattern, and are known if the schema `has_pattern`.
std::optional<Format> find_format(std::string_view name, bool has_pattern);

}  // namespace ck::grammar
