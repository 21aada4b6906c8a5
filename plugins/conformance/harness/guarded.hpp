#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace ck::conformance {

/// Pages are larger than buffers, so a buffer can lie right against only one of its two guards.
enum class Edge { start, end };

/// With std::byte the standard algorithms go byte by byte, which is slow under a sanitizer or an emulator.
void fill_bytes(std::span<std::byte> bytes, std::byte value);
void copy_bytes(std::span<const std::byte> from, std::byte* to);

/// Fills with a pattern that is a NaN in each floating-point dtype, and that no kernel computes.
void fill_with_nan(std::span<std::byte> bytes);
/// Whether `bytes`, which start at an even offset of a filled span, are still that pattern.
bool is_nan_fill(std::span<const std::byte> bytes);

/// Zeroed memory between two regions that fault when touched. For one thread.
class Guarded {
 public:
  /// `name` stands for it in messages.
  Guarded(std::string name, int64_t size, int64_t alignment, Edge edge);
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded();

  std::span<std::byte> bytes() const { return bytes_; }
  void make_read_only();
  /// Fails if anything was written between the buffer and its guards.
  void check_margins() const;

  /// Such as "byte 3 after the end of 'bias'". Empty if the address is near no such buffer.
  static std::string describe_address(const void* address);

 private:
  std::array<std::span<std::byte>, 2> margins() const;
  std::string describe(const std::byte* address) const;

  std::string name_;
  std::span<std::byte> pages_;
  std::span<std::byte> bytes_;
  bool read_only_ = false;
};

}  // namespace ck::conformance
