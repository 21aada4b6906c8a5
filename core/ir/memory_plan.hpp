#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ir/graph.hpp"

namespace ck {

enum class Arena { weights, state, activations, grads };
inline constexpr std::array<std::string_view, 4> arena_names{"weights", "state", "activations", "grads"};

struct Placement {
  Arena arena = Arena::activations;
  int64_t offset = 0;
  int64_t bytes = 0;
};

/// Where the buffers of a lowered graph lie.
struct MemoryPlan {
  static constexpr int64_t alignment = 64;

  /// Holds the buffers that own memory, and so no alias.
  ByName<Placement> buffers;
  std::array<int64_t, arena_names.size()> totals{};

  int64_t& total(Arena arena) { return totals.at(static_cast<size_t>(arena)); }
  int64_t total(Arena arena) const { return totals.at(static_cast<size_t>(arena)); }
};

}  // namespace ck
