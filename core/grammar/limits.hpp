// A schema comes from a stranger. docs/schemas.md states these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "support/error.hpp"

namespace ck::grammar {

constexpr size_t max_schema_bytes = 2'000'000;
constexpr size_t max_rules = 200'000;
constexpr size_t max_states = 50'000;      ///< Of the automaton of one pattern.
constexpr size_t max_alternatives = 1024;  ///< Of one value, and of the optional properties of one object.
constexpr int max_schema_nesting = 64;     ///< Of the groups of a pattern, and of $ref, allOf and anyOf.
constexpr int max_value_depth = 32;
constexpr int max_indent = 64;
constexpr size_t max_readings = 4096;  ///< Of one answer, that are followed at once.
constexpr int64_t max_compile_steps = 50'000'000;
constexpr int64_t max_mask_steps = 2'000'000;  ///< For each of its two tries.

/// As the greatest count, sets no limit.
constexpr int32_t unbounded = std::numeric_limits<int32_t>::max();

/// Bounds the time and the memory of compiling: a step takes about 10 ns, and keeps at most 4 bytes.
class Budget {
 public:
  void spend(size_t steps) {
    spent_ += static_cast<int64_t>(steps);
    if (spent_ > max_compile_steps) fail("it is too complex: the limit is {} steps", max_compile_steps);
  }

 private:
  int64_t spent_ = 0;
};

}  // namespace ck::grammar
