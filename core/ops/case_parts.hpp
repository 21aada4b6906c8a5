// Short words for writing the cases of the built-in ops.
#pragma once

#include "ops/cases.hpp"

namespace ck::case_parts {

using Steps = std::vector<CaseStep>;

inline FreeSize rows(char letter = 't') { return {letter, 7, 512, {1, 2, 3, 4, 5, 8, 16, 17, 33}}; }

// Vectors of 8, 16 and 32 lanes are not declared as tiles, so every width goes around them.
inline FreeSize width(char letter, int64_t large) {
  return {letter, 35, large, {1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 130}};
}

inline FreeSize depth(char letter) {
  FreeSize size = width(letter, 576);
  size.others.insert(size.others.end(), {256, 512, 1031, 4099});
  return size;
}

ByName<OpCases> training_cases();

}  // namespace ck::case_parts
