#pragma once

#include <cstddef>
#include <cstdint>

namespace ck {

using TokenId = int32_t;

/// The bytes of a text from `begin` up to, and without, `end`.
struct TextRange {
  size_t begin, end;
};

}  // namespace ck
