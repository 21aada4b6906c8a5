#include "loops/optimizer.hpp"

#include <algorithm>
#include <tuple>

#include "loops/blocking.hpp"
#include "support/arithmetic.hpp"

namespace ck::loops {
namespace {

constexpr int64_t iterations_per_thread = 64;

bool is_prim(const Dimension& dimension) { return dimension.exec_type == ExecType::prim; }

bool continues(const Dimension& outer, const Dimension& inner) {
  const bool compatible = outer.exec_type == inner.exec_type || outer.exec_type == ExecType::undefined ||
                          inner.exec_type == ExecType::undefined;
  return &outer != &inner && outer.type == inner.type && compatible &&
         std::ranges::all_of(all_strides,
                             [&](auto stride) { return outer.*stride == inner.*stride * inner.size; });
}

bool fuse_one_pair(Dimensions& dimensions, int64_t min_kernel_size) {
  for (Dimension& inner : dimensions) {
    if (inner.size >= min_kernel_size) continue;
    const auto outer =
        std::ranges::find_if(dimensions, [&](const Dimension& d) { return continues(d, inner); });
    if (outer == dimensions.end()) continue;
    inner.size *= outer->size;
    if (inner.exec_type == ExecType::undefined) inner.exec_type = outer->exec_type;
    dimensions.erase(outer);
    return true;
  }
  return false;
}

int64_t tile_count(const Dimension& dimension) { return ceil_div(dimension.size, dimension.tile); }

int64_t fewest_blocks(const Dimension& dimension, int64_t max_kernel_size) {
  const int64_t tiles_per_block = std::clamp<int64_t>(
      std::min(dimension.max_size, max_kernel_size) / dimension.tile, 1, tile_count(dimension));
  return ceil_div(tile_count(dimension), tiles_per_block);
}

// The block size of each dimension, where the prim ones are given.
std::vector<int64_t> blocks_of_whole_tiles(const Dimensions& dimensions, const Options& options) {
  std::vector<int64_t> counts;
  int64_t independent = 1;
  for (const Dimension& dimension : dimensions) {
    counts.push_back(is_prim(dimension) ? fewest_blocks(dimension, options.max_kernel_size) : dimension.size);
    if (dimension.type != DimType::k) independent *= counts.back();
  }
  std::vector<int64_t> blocks(dimensions.size(), 1);
  for (size_t i = dimensions.size(); i-- > 0;) {
    const Dimension& dimension = dimensions[i];
    if (!is_prim(dimension)) continue;
    if (dimension.type != DimType::k) {
      const int64_t others = independent / counts[i];
      counts[i] = std::clamp(ceil_div(options.thread_target, others), counts[i], tile_count(dimension));
      independent = others * counts[i];
    }
    blocks[i] = ceil_div(tile_count(dimension), counts[i]) * dimension.tile;
  }
  return blocks;
}

// Leaves the inside of a block in `dimension`, and returns the loop over blocks.
Dimension cut(Dimension& dimension, int64_t block) {
  Dimension outer = dimension;
  outer.exec_type = ExecType::seq;
  outer.size = ceil_div(dimension.size, block);
  for (const auto stride : all_strides) outer.*stride *= block;
  outer.step = block;
  outer.tile = 1;
  dimension.last_size = dimension.size % block;
  dimension.size = block;
  return outer;
}

int64_t smallest_stride(const Dimension& dimension) {
  int64_t smallest = unlimited;
  for (const int64_t stride : {dimension.stride_in0, dimension.stride_in1, dimension.stride_out}) {
    if (stride != 0) smallest = std::min(smallest, stride);
  }
  return smallest;
}

void choose_one_of_each_type(Dimensions& dimensions) {
  for (const DimType type : {DimType::c, DimType::m, DimType::n, DimType::k}) {
    Dimension* best = nullptr;
    for (Dimension& d : dimensions) {
      if (d.type != type || d.exec_type != ExecType::seq) continue;
      if (best == nullptr || smallest_stride(d) < smallest_stride(*best)) best = &d;
    }
    if (best != nullptr) best->exec_type = ExecType::prim;
  }
}

// Whether a kernel gains more from keeping its block of in0, while n loops run, than that of in1.
bool keeps_in0(const Dimensions& dimensions) {
  double m_block = 1;
  double n_block = 1;
  for (const Dimension& d : dimensions) {
    if (is_prim(d) && d.type == DimType::m) m_block *= static_cast<double>(d.size);
    if (is_prim(d) && d.type == DimType::n) n_block *= static_cast<double>(d.size);
  }
  return m_block >= n_block;
}

}  // namespace

void optimize(Dimensions& dimensions, const Options& options, const Observer& observer) {
  check(dimensions);
  if (options.thread_target < 1) fail("thread_target must be positive");
  if (options.min_kernel_size < 1 || options.min_kernel_size > options.max_kernel_size)
    fail("min_kernel_size must be from 1 to max_kernel_size");
  const auto finished = [&](std::string_view pass) {
    if (observer) observer(pass, dimensions);
  };
  fuse_dimensions(dimensions, options.min_kernel_size);
  finished("fuse");
  split_dimensions(dimensions, options);
  finished("split");
  identify_primitives(dimensions);
  finished("identify primitives");
  create_shared_loops(dimensions, options.thread_target);
  finished("create shared loops");
}

void optimize(Configuration& configuration, const Options& options) {
  Dimensions dimensions = to_dimensions(configuration);
  optimize(dimensions, options);
  configuration = to_configuration(dimensions);
}

void fuse_dimensions(Dimensions& dimensions, int64_t min_kernel_size) {
  join_remainders(dimensions);
  std::erase_if(dimensions, [](const Dimension& d) { return d.size == 1; });
  while (fuse_one_pair(dimensions, min_kernel_size)) {
  }
}

void split_dimensions(Dimensions& dimensions, const Options& options) {
  join_remainders(dimensions);
  const bool is_given = std::ranges::any_of(dimensions, is_prim);
  const std::vector<int64_t> blocks =
      is_given ? blocks_of_whole_tiles(dimensions, options) : choose_blocks(dimensions, options);
  // Inner loops go outermost, so that neighbouring blocks share the data of the innermost dimension.
  Dimensions outer;
  for (size_t i = dimensions.size(); i-- > 0;) {
    Dimension& dimension = dimensions[i];
    dimension.origin = static_cast<int>(i);
    if (dimension.exec_type == ExecType::shared) continue;
    if (!is_prim(dimension)) dimension.exec_type = blocks[i] == 1 ? ExecType::seq : ExecType::undefined;
    if (dimension.exec_type != ExecType::seq && blocks[i] < dimension.size)
      outer.push_back(cut(dimension, blocks[i]));
  }
  // A block of one element still gets a dimension, or identify_primitives would pick a larger one.
  if (!is_given && std::ranges::count(dimensions, ExecType::undefined, &Dimension::exec_type) == 0)
    dimensions.push_back({.type = DimType::c, .size = 1, .origin = static_cast<int>(dimensions.size())});
  const auto block = std::ranges::stable_partition(dimensions, [](const Dimension& d) {
    return d.exec_type == ExecType::shared || d.exec_type == ExecType::seq;
  });
  dimensions.insert(block.begin(), outer.begin(), outer.end());
}

void identify_primitives(Dimensions& dimensions) {
  for (Dimension& d : dimensions) {
    if (d.exec_type == ExecType::undefined) d.exec_type = ExecType::prim;
  }
  if (std::ranges::none_of(dimensions, is_prim)) choose_one_of_each_type(dimensions);

  // Sums are innermost, and finish a block of the output at once. Within a type the strides fall.
  const DimType outermost = keeps_in0(dimensions) ? DimType::m : DimType::n;
  const auto place = [&](const Dimension& d) {
    const int seq_rank = d.type == DimType::c ? 0 : d.type == outermost ? 1 : d.type == DimType::k ? 3 : 2;
    const int64_t stride = is_prim(d) && d.type != DimType::k ? d.stride_out : smallest_stride(d);
    return std::tuple(d.exec_type != ExecType::shared, is_prim(d),
                      is_prim(d) ? static_cast<int>(d.type) : seq_rank, -stride);
  };
  std::ranges::stable_sort(dimensions, {}, place);
}

void create_shared_loops(Dimensions& dimensions, int64_t thread_target) {
  const auto is_shared = [](const Dimension& d) { return d.exec_type == ExecType::shared; };
  int64_t iterations = 1;
  for (const Dimension& d : dimensions) iterations *= is_shared(d) ? d.size : 1;
  for (Dimension& d : dimensions) {
    if (thread_target == 1 || iterations / iterations_per_thread >= thread_target) break;
    if (d.exec_type != ExecType::seq || d.type == DimType::k) continue;
    d.exec_type = ExecType::shared;
    iterations *= d.size;
  }
  std::ranges::stable_partition(dimensions, is_shared);
}

}  // namespace ck::loops
