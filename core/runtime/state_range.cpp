#include "runtime/state_range.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

namespace ck {
namespace {

using FourFloats = float __attribute__((vector_size(16)));

FourFloats larger_of(FourFloats a, FourFloats b) { return a > b ? a : b; }

FourFloats magnitudes_at(const float* values) {
  FourFloats four;
  std::memcpy(&four, values, sizeof four);
  return larger_of(four, -four);
}

}  // namespace

void Peak::note(std::span<const float> values) {
  FourFloats maxima{};
  for (; values.size() >= 16; values = values.subspan(16)) {
    const FourFloats low = larger_of(magnitudes_at(&values[0]), magnitudes_at(&values[4]));
    const FourFloats high = larger_of(magnitudes_at(&values[8]), magnitudes_at(&values[12]));
    maxima = larger_of(larger_of(low, high), maxima);
  }
  float largest = std::max({maxima[0], maxima[1], maxima[2], maxima[3]});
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

Graph with_kv_dtype(Graph graph, DType dtype, const OpRegistry& ops) {
  const BufferIndex buffers(graph);
  ByName<DType> stores;
  for (const Node& node : graph.nodes) {
    const OpSpec* spec = ops.find(node.op);
    if (spec == nullptr) continue;
    for (const ArgSpec& arg : spec->args) {
      if (!arg.stores || node.bound(arg.name).empty()) continue;
      const bool stays_wider = is_quantized(dtype) && (arg.dtypes & bit(dtype)) == 0;
      stores[buffers.storage(node.bound(arg.name)).name] = stays_wider ? DType::fp16 : dtype;
    }
  }
  for (Buffer& buffer : graph.buffers) {
    const auto store = stores.find(buffer.alias_of.empty() ? buffer.name : buffer.alias_of);
    if (store != stores.end()) buffer.dtype = store->second;
  }
  return graph;
}

}  // namespace ck
