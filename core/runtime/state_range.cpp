#include "runtime/state_range.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <string>

namespace ck {

void Peak::note(std::span<const float> values) {
  // Separate maxima of a fixed count become vector instructions.
  constexpr size_t lanes = 16;
  std::array<float, lanes> maxima{};
  for (; values.size() >= lanes; values = values.subspan(lanes)) {
#pragma GCC unroll 16
    for (size_t i = 0; i < lanes; ++i) maxima[i] = std::max(maxima[i], std::abs(values[i]));
  }
  float largest = std::ranges::max(maxima);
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
