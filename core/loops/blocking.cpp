#include "loops/blocking.hpp"

#include <algorithm>
#include <cmath>

#include "support/arithmetic.hpp"

namespace ck::loops {
namespace {

// Sizes are in elements and costs in cycles, of a core with two FMA units of 8 lanes.
constexpr int64_t cache_line = 16;
constexpr double panel_width = 32;
constexpr double fewest_rows = 6;
constexpr double multiply_cost = 1.0 / 16;
/// A register tile is loaded and stored once for each block of a sum, which takes as long as this many steps.
constexpr double tile_overhead = 8;
constexpr double block_cost = 1000;
/// The part of a block by which the slowest thread is late.
constexpr double lag = 0.2;

/// Moving part of a tensor: for each element, and for each contiguous run.
struct MoveCost {
  double element;
  double run;
};
constexpr MoveCost from_cache{0.3, 8};
constexpr MoveCost from_memory{0.7, 80};
constexpr double last_level_cache = 2 << 20;
/// Packed blocks beyond the core's own cache cost more for each element, and have a limit.
constexpr double core_cache = 96 << 10;
constexpr double spill_cost = 0.4;
constexpr double max_footprint = 1 << 20;

constexpr double impossible = std::numeric_limits<double>::infinity();

/// A number for each type of dimension.
struct ByType {
  double c = 1, m = 1, n = 1, k = 1;

  double& operator[](DimType type) { return *std::array{&c, &m, &n, &k}[static_cast<size_t>(type)]; }
  double in0() const { return c * m * k; }
  double in1() const { return c * n * k; }
  double out() const { return c * m * n; }
};

// Sizes that cut the dimension into nearly equal blocks, of whole cache lines where there is room.
std::vector<int64_t> block_sizes(const Dimension& dimension, int64_t max_kernel_size) {
  std::vector<int64_t> sizes{1};
  if (dimension.exec_type == ExecType::shared) return sizes;
  const int64_t most = std::min({dimension.size, dimension.max_size, max_kernel_size});
  for (int64_t limit = 2; limit / 2 < most; limit *= 2) {
    for (const int64_t bound : {std::min(limit, most), std::min(limit + limit / 2, most)}) {
      const int64_t even = ceil_div(dimension.size, ceil_div(dimension.size, bound));
      const int64_t size = bound <= cache_line ? even : std::min(round_up(even, cache_line), bound);
      if (size > sizes.back()) sizes.push_back(size);
    }
  }
  return sizes;
}

/// A descent over the block sizes.
class Search {
 public:
  Search(const Dimensions& dimensions, const Options& options)
      : dimensions_(dimensions),
        min_size_(static_cast<double>(options.min_kernel_size)),
        picks_(dimensions.size()) {
    for (const Dimension& dimension : dimensions) {
      sizes_.push_back(block_sizes(dimension, options.max_kernel_size));
      whole_[dimension.type] *= static_cast<double>(dimension.size);
    }
    for (size_t tensor = 0; tensor < by_stride_.size(); ++tensor) {
      const auto stride = [&](size_t i) { return dimensions[i].*all_strides[tensor]; };
      for (size_t i = 0; i < dimensions.size(); ++i) {
        if (stride(i) != 0) by_stride_[tensor].push_back(i);
      }
      std::ranges::stable_sort(by_stride_[tensor], {}, stride);
    }
  }

  /// With more than one thread the k dimensions stay as they are.
  void descend(int64_t threads) {
    threads_ = static_cast<double>(threads);
    while (improve()) {
    }
  }

  std::vector<int64_t> blocks() const {
    std::vector<int64_t> result(picks_.size());
    for (size_t i = 0; i < result.size(); ++i) result[i] = block(i);
    return result;
  }

 private:
  int64_t block(size_t i) const { return sizes_[i][picks_[i]]; }

  bool shift(size_t i, int steps) {
    const bool is_fixed = threads_ > 1 && dimensions_[i].type == DimType::k;
    if (is_fixed || picks_[i] + steps < 0 || picks_[i] + steps >= std::ssize(sizes_[i])) return false;
    picks_[i] += steps;
    return true;
  }

  // Takes the best move: one block takes another size, and if it grows, perhaps at the expense of another.
  bool improve() {
    double lowest = cost() * (1 - 1e-4);
    std::vector<int> best;
    const auto consider = [&] {
      const double price = cost();
      if (price >= lowest) return;
      lowest = price;
      best = picks_;
    };
    for (size_t i = 0; i < picks_.size(); ++i) {
      for (int steps = -picks_[i]; picks_[i] + steps < std::ssize(sizes_[i]); ++steps) {
        if (steps == 0 || !shift(i, steps)) continue;
        consider();
        for (size_t other = 0; other < picks_.size() && steps > 0; ++other) {
          const int pick = picks_[other];
          while (other != i && shift(other, -1)) consider();
          picks_[other] = pick;
        }
        shift(i, -steps);
      }
    }
    if (best.empty()) return false;
    picks_ = best;
    return true;
  }

  // For each element of in0, in1 or out.
  double move_cost(size_t tensor, double elements) const {
    if (by_stride_[tensor].empty()) return 0;
    int64_t run = 1;
    for (const size_t i : by_stride_[tensor]) {
      if (dimensions_[i].*all_strides[tensor] != run) break;
      run *= block(i);
    }
    const MoveCost& cost = elements > last_level_cache ? from_memory : from_cache;
    return cost.element + cost.run / static_cast<double>(run);
  }

  // For each term. Vectors run along m or n, and are padded to whole panels.
  double compute_cost(const ByType& block) const {
    if (whole_.k == 1 || whole_.m * whole_.n == 1) return 0;
    const auto padded = [](double columns, double rows) {
      return std::ceil(columns / panel_width) * panel_width / columns * std::max(1.0, fewest_rows / rows);
    };
    return multiply_cost * std::min(padded(block.m, block.n), padded(block.n, block.m)) *
           (1 + tile_overhead / block.k);
  }

  double cost() const {
    ByType size;
    ByType count;
    for (size_t i = 0; i < picks_.size(); ++i) {
      size[dimensions_[i].type] *= static_cast<double>(block(i));
      count[dimensions_[i].type] *= static_cast<double>(ceil_div(dimensions_[i].size, block(i)));
    }
    const double footprint = size.in0() + size.in1() + size.out();
    if (footprint > max_footprint) return impossible;
    const double spill = spill_cost * std::max(0.0, 1 - core_cache / footprint);

    // An input is packed anew for each block of the other. If the sum is a single block, one is spared that.
    const bool keeps_in0 = count.k == 1 && (size.m >= size.n || count.m == 1);
    const bool keeps_in1 = count.k == 1 && (size.m < size.n || count.n == 1);
    const double packings_in0 = keeps_in0 ? 1 : count.n;
    const double packings_in1 = keeps_in1 ? 1 : count.m;
    double total = whole_.in0() * (packings_in0 * move_cost(0, whole_.in0()) + count.n * spill) +
                   whole_.in1() * (packings_in1 * move_cost(1, whole_.in1()) + count.m * spill) +
                   whole_.out() * (move_cost(2, whole_.out()) + spill) +
                   whole_.out() * whole_.k * compute_cost(size) + count.out() * count.k * block_cost;

    ByType whole = whole_;
    for (const DimType type : {DimType::m, DimType::n, DimType::k})
      total *= std::max(1.0, std::min(min_size_, whole[type]) / size[type]);
    // The threads finish with the one that has the most blocks, and those are whole ones.
    const double block_share = size.out() / whole_.out();
    const double share =
        std::min(std::ceil(count.out() / threads_) * block_share, 1 / threads_ + block_share);
    return total * (share + (threads_ > 1 ? lag * block_share : 0));
  }

  const Dimensions& dimensions_;
  double min_size_;
  double threads_ = 1;
  ByType whole_;
  /// For in0, in1 and out: its dimensions, by rising stride.
  std::array<std::vector<size_t>, 3> by_stride_;
  /// For each dimension: the sizes to choose from, and the number of the present choice.
  std::vector<std::vector<int64_t>> sizes_;
  std::vector<int> picks_;
};

}  // namespace

std::vector<int64_t> choose_blocks(const Dimensions& dimensions, const Options& options) {
  Search search(dimensions, options);
  search.descend(1);
  if (options.thread_target > 1) search.descend(options.thread_target);
  return search.blocks();
}

}  // namespace ck::loops
