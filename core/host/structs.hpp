// Reading the size-prefixed structs that a backend hands over.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

#include "support/error.hpp"

namespace ck {

/// A copy of a backend's struct at the size that this host knows. What an older one lacks is zero.
template <class Struct>
Struct read_struct(const Struct& theirs) {
  Struct ours{};
  std::memcpy(&ours, &theirs, std::min(theirs.struct_size, sizeof ours));
  return ours;
}

inline bool is_blank(const char* text) { return text == nullptr || *text == '\0'; }

inline constexpr size_t max_list_size = 10'000;

/// Passes a copy of each struct of a list through `read`. None may be shorter than `least_size`.
/// A failure names the struct by `kind` and its index.
template <class Struct>
auto read_list(std::string_view kind, const Struct* const* list, size_t count, size_t least_size,
               const auto& read) {
  if (count > max_list_size || (count > 0 && list == nullptr)) fail("it has no list of {} {}s", count, kind);
  std::vector<decltype(read(Struct{}))> items;
  items.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    about(fmt::format("{} {}", kind, i), [&] {
      if (list[i] == nullptr) fail("it is null");
      if (list[i]->struct_size < least_size) fail("its struct_size {} is too small", list[i]->struct_size);
      items.push_back(read(read_struct(*list[i])));
    });
  }
  return items;
}

}  // namespace ck
