// What the ops that draw a mask share.
#pragma once

#include "ops/builtin/parts.hpp"

namespace ck::builtin {

inline std::vector<AttrSpec> with_dropout_attrs(std::vector<AttrSpec> attrs) {
  attrs.push_back({.name = "rate", .fallback = 0.0});
  attrs.push_back({.name = "salt", .type = AttrType::integer, .fallback = int64_t{0}, .sample = int64_t{77}});
  return attrs;
}

inline void check_dropout_rate(double rate) {
  if (rate < 0 || rate >= 1) fail("rate must be at least 0 and below 1");
}

}  // namespace ck::builtin
