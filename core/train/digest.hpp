#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>

#include <fmt/core.h>

namespace ck {

/// Notices accidental changes to a series of arrays. Checkpoints hold its results, so it never changes.
class Digest {
 public:
  Digest& add(const auto& array) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(array));
    const size_t whole = bytes.size() - bytes.size() % sizeof(uint64_t);
    for (size_t at = 0; at < whole; at += sizeof(uint64_t)) absorb(bytes.subspan(at, sizeof(uint64_t)));
    if (whole < bytes.size()) absorb(bytes.subspan(whole));
    absorb(bytes.size());
    return *this;
  }

  static constexpr size_t digits = 16;
  std::string hex() const { return fmt::format("{:016x}", state_); }

 private:
  void absorb(uint64_t word) { state_ = std::rotl((state_ ^ word) * 0x9E3779B97F4A7C15, 29); }
  void absorb(std::span<const std::byte> bytes) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), bytes.size());
    absorb(word);
  }

  uint64_t state_ = 1;
};

}  // namespace ck
