#pragma once

#include <cstdint>
#include <random>
#include <string_view>

namespace ck::conformance {

/// Numbers that depend on a seed and a name alone, so that a case can run again by itself.
class Random {
 public:
  Random(uint64_t seed, std::string_view name) : engine_(seed ^ std::hash<std::string_view>()(name)) {}

  /// From 0 up to `end`.
  int64_t below(int64_t end) { return static_cast<int64_t>(engine_() % end); }
  bool one_in(int64_t count) { return below(count) == 0; }
  auto pick(const auto& items) { return items[below(std::ssize(items))]; }
  std::mt19937_64& engine() { return engine_; }

  /// With mean 0 and a variance near 1.
  float real() {
    const uint64_t bits = engine_();
    return static_cast<float>(static_cast<int64_t>(bits >> 32) - static_cast<uint32_t>(bits)) * 0x1.4p-31F;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace ck::conformance
