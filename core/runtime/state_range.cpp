#include "runtime/state_range.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <set>
#include <string>

namespace ck {

void Peak::note(std::span<const float> values) {
  using Vector = float __attribute__((vector_size(16)));
  constexpr size_t lanes = 4;
  // Several maxima, so that none waits for the one before.
  std::array<Vector, 4> maxima{};
  while (values.size() >= maxima.size() * lanes) {
#pragma GCC unroll 4
    for (Vector& maximum : maxima) {
      Vector next;
      std::memcpy(&next, values.data(), sizeof next);
      const Vector magnitude = next > -next ? next : -next;
      maximum = magnitude > maximum ? magnitude : maximum;
      values = values.subspan(lanes);
    }
  }
  float largest = 0;
  for (const Vector& maximum : maxima) {
    for (size_t lane = 0; lane < lanes; ++lane) largest = std::max(largest, maximum[lane]);
  }
  for (const float value : values) largest = std::max(largest, std::abs(value));

  float known = largest_.load(std::memory_order_relaxed);
  while (largest > known && !largest_.compare_exchange_weak(known, largest, std::memory_order_relaxed)) {
  }
}

bool Peak::is_beyond_fp16() const {
  constexpr float highest = 65504;
  constexpr float least_normal = 0x1p-14F;
  const float largest = largest_.load(std::memory_order_relaxed);
  return largest > highest || (largest > 0 && largest < least_normal);
}

Graph with_wide_state(Graph graph, const OpRegistry& ops) {
  const BufferIndex buffers(graph);
  std::set<std::string> stores;
  for (const Node& node : graph.nodes) {
    for (const ArgSpec& arg : ops.at(node.op).args) {
      if (arg.stores && !node.bound(arg.name).empty())
        stores.insert(buffers.storage(node.bound(arg.name)).name);
    }
  }
  for (Buffer& buffer : graph.buffers) {
    if (stores.contains(buffer.name) || stores.contains(buffer.alias_of)) buffer.dtype = DType::fp32;
  }
  return graph;
}

}  // namespace ck
