// A template comes with a downloaded model, so its stack, time and memory are all bounded.
#pragma once

#include <cstddef>

#include "support/error.hpp"

namespace ck::jinja {

constexpr size_t max_source_bytes = 1'000'000;
constexpr size_t max_name_bytes = 128;
constexpr size_t max_text_bytes = 16'000'000;
constexpr size_t max_items = 1'000'000;
constexpr int max_depth = 200;
constexpr size_t max_steps = 10'000'000;
constexpr size_t bytes_per_step = 16;
/// An object, such as a loop or a namespace, keeps its memory until the rendering ends.
constexpr size_t steps_per_object = 16;

/// Of this thread's current rendering. Values count their own work here, so no operation is free.
inline thread_local size_t steps_taken = 0;
inline thread_local int depth_reached = 0;

inline void spend(size_t steps) {
  steps_taken += steps;
  if (steps_taken > max_steps) fail("rendering takes more than {} steps", max_steps);
}

inline void spend_on_bytes(size_t bytes) { spend(1 + bytes / bytes_per_step); }

inline void check_text_size(size_t bytes) {
  if (bytes > max_text_bytes) fail("a string or the output is longer than {} bytes", max_text_bytes);
}

inline void check_depth(int depth) {
  if (depth > max_depth) fail("nested more than {} deep", max_depth);
}

/// Counts one level of recursion for the life of the object.
class Nesting {
 public:
  explicit Nesting(int& depth) : depth_(depth) {
    check_depth(depth_ + 1);
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace ck::jinja
