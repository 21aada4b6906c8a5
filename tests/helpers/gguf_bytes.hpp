// Pieces of a GGUF header.
#pragma once

#include <string>
#include <string_view>

#include "formats/gguf/metadata.hpp"

namespace ck::test::gguf_bytes {

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string text_of(std::string_view text) {
  return bytes_of<uint64_t>(text.size()) + std::string(text);
}

/// A string within so many lists.
inline std::string nested_lists(int depth) {
  const gguf::ValueType type = depth == 1 ? gguf::ValueType::string : gguf::ValueType::array;
  return bytes_of(type) + bytes_of(uint64_t{1}) + (depth == 1 ? text_of("x") : nested_lists(depth - 1));
}

}  // namespace ck::test::gguf_bytes
