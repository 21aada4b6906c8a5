#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loops/dimension.hpp"

namespace ck::loops {

inline constexpr size_t max_loops = 8;

/// Independent loops cut into numbered tasks, each of which is one call of a kernel.
class LoopNest {
 public:
  /// Aims at `thread_target` tasks. Loop i has `extents[i]` indices, and so on.
  LoopNest(std::span<const int64_t> extents, std::span<const int64_t> tiles,
           std::span<const int64_t> max_sizes, int64_t thread_target);

  int64_t task_count() const { return task_count_; }
  /// Writes the range of each loop that `task` covers.
  void locate(int64_t task, int64_t* begin, int64_t* end) const;
  /// Such as "n shared 9, t prim 1, n prim 64", given a letter for each loop.
  std::string describe(std::string_view letters) const;

 private:
  std::vector<int64_t> extents_;
  std::vector<Dimension> dimensions_;
  int64_t task_count_ = 1;
};

}  // namespace ck::loops
