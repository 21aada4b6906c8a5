#include "loops/optimizer.hpp"

#include <algorithm>

#include "support/arithmetic.hpp"

namespace ck::loops {
namespace {

int64_t tile_count(const Dimension& dimension) { return ceil_div(dimension.size, dimension.tile); }

int64_t fewest_blocks(const Dimension& dimension) {
  const int64_t tiles_per_block =
      std::clamp<int64_t>(dimension.max_size / dimension.tile, 1, tile_count(dimension));
  return ceil_div(tile_count(dimension), tiles_per_block);
}

Dimension loop_over_blocks(Dimension dimension, int64_t block) {
  dimension.exec_type = ExecType::seq;
  dimension.size = ceil_div(dimension.size, block);
  dimension.stride_in0 *= block;
  dimension.stride_in1 *= block;
  dimension.stride_out *= block;
  dimension.step *= block;
  dimension.tile = 1;
  return dimension;
}

}  // namespace

void split_dimensions(std::vector<Dimension>& dimensions, int64_t thread_target) {
  std::vector<int64_t> blocks;
  int64_t independent = 1;
  for (const Dimension& dimension : dimensions) {
    blocks.push_back(dimension.exec_type == ExecType::prim ? fewest_blocks(dimension) : dimension.size);
    if (dimension.type != DimType::k) independent *= blocks.back();
  }
  // Inner loops go outermost, so that neighbouring blocks share the data of the innermost dimension.
  std::vector<Dimension> outer;
  for (size_t i = dimensions.size(); i-- > 0;) {
    Dimension& dimension = dimensions[i];
    if (dimension.exec_type != ExecType::prim) continue;
    if (dimension.type != DimType::k) {
      const int64_t others = independent / blocks[i];
      blocks[i] = std::clamp(ceil_div(thread_target, others), blocks[i], tile_count(dimension));
      independent = others * blocks[i];
    }
    if (blocks[i] == 1) continue;
    const int64_t block = ceil_div(tile_count(dimension), blocks[i]) * dimension.tile;
    outer.push_back(loop_over_blocks(dimension, block));
    dimension.size = block;
  }
  const auto first_prim = std::ranges::find(dimensions, ExecType::prim, &Dimension::exec_type);
  dimensions.insert(first_prim, outer.begin(), outer.end());
}

void create_shared_loops(std::vector<Dimension>& dimensions) {
  for (Dimension& dimension : dimensions) {
    if (dimension.exec_type == ExecType::seq && dimension.type != DimType::k)
      dimension.exec_type = ExecType::shared;
  }
  std::ranges::stable_partition(dimensions,
                                [](const Dimension& d) { return d.exec_type == ExecType::shared; });
}

}  // namespace ck::loops
