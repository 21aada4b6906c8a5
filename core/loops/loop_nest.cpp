#include "loops/loop_nest.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "loops/optimizer.hpp"

namespace ck::loops {

LoopNest::LoopNest(std::span<const int64_t> extents, std::span<const int64_t> tiles,
                   std::span<const int64_t> max_sizes, int64_t thread_target)
    : extents_(extents.begin(), extents.end()) {
  for (size_t i = 0; i < extents.size(); ++i) {
    dimensions_.push_back({.type = DimType::c,
                           .exec_type = ExecType::prim,
                           .size = extents[i],
                           .tile = tiles[i],
                           .max_size = max_sizes[i]});
  }
  split_dimensions(dimensions_, {.thread_target = thread_target, .max_kernel_size = unlimited});
  create_shared_loops(dimensions_, unlimited);
  for (const Dimension& dimension : dimensions_) {
    if (dimension.exec_type == ExecType::shared) task_count_ *= dimension.size;
  }
}

void LoopNest::locate(int64_t task, int64_t* begin, int64_t* end) const {
  for (size_t i = dimensions_.size(); i-- > 0;) {
    const Dimension& dimension = dimensions_[i];
    const int loop = dimension.origin;
    if (dimension.exec_type == ExecType::prim) {
      begin[loop] = 0;
      end[loop] = dimension.size;
    } else {
      const int64_t offset = task % dimension.size * dimension.step;
      task /= dimension.size;
      begin[loop] += offset;
      end[loop] = std::min(end[loop] + offset, extents_[loop]);
    }
  }
}

std::string LoopNest::describe(std::string_view letters) const {
  std::string text;
  for (const Dimension& dimension : dimensions_) {
    text += fmt::format("{}{} {} {}", text.empty() ? "" : ", ", letters[dimension.origin],
                        dimension.exec_type == ExecType::prim ? "prim" : "shared", dimension.size);
  }
  return text;
}

}  // namespace ck::loops
