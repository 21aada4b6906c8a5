#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace ck {

/// Zeroed memory straight from the operating system. A page costs nothing until it is touched.
class Pages {
 public:
  /// Huge pages suit memory that is used whole; small ones, memory that fills slowly.
  enum class Size { small, huge };
  static constexpr int64_t huge_bytes = 2 << 20;

  Pages() = default;
  Pages(int64_t bytes, Size size);

  std::byte* data() const { return data_; }
  /// Makes them as they were at first: zeros that cost nothing.
  void zero();

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* mapping) const;
  };
  std::unique_ptr<void, Unmap> mapping_;
  std::byte* data_ = nullptr;
};

}  // namespace ck
