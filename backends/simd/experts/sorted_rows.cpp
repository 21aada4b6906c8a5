#include "simd/experts/sorted_rows.hpp"

namespace ck::simd {
namespace {

/// In rows: see ExpertGroups::sort.
constexpr int64_t cost_of_packing = 16;
constexpr int64_t tile_sums_stride = expert_block + lanes;

Columns block_from(int64_t first, int64_t end) { return {first, std::min(expert_block, end - first)}; }

/// A block of one expert's matrix, summed along its rows.
Factor block_of(const ck_tensor* stack, int64_t expert, Columns rows, Columns part) {
  return rows_of(stack, expert * stack->shape[1] + rows.first, rows.count)
      .part(0, rows.count, part.first, part.count);
}

Factor block_of(const SortedRows& sorted, Columns places, Columns part) {
  return {sorted.at(places.first, part.first), CK_FP32, places.count, part.count, sorted.stride()};
}

/// `weights_at(part)` is the right factor for that part of the depth.
void multiply_blocks(const ExpertBlock& block, const SortedRows& left, const auto& weights_at,
                     const SortedRows& result, bool accumulate) {
  auto* const panels = static_cast<std::byte*>(block.workspace);
  for (int64_t k = 0; k < left.width(); k += expert_block) {
    const Columns part = block_from(k, left.width());
    multiply_all<VectorProduct>({block_of(left, {block.group.first, block.group.rows}, part), nullptr},
                                pack_right<VectorProduct>(weights_at(part), panels),
                                result.at(block.group.first, block.wanted.first), result.stride(),
                                accumulate || k > 0);
  }
}

// The gradient is far away in memory, and its lines can come while a tile is computed.
void add_product(const Packed& left, const Packed& right, float* sums, float* to, int64_t stride) {
  const int64_t count = right.factor.size;
  for (int64_t first = 0; first < left.factor.size; first += tile_rows) {
    const int64_t rows = std::min<int64_t>(tile_rows, left.factor.size - first);
    for (int64_t r = 0; r < rows; ++r) prefetch(to + (first + r) * stride, count);
    VectorProduct::multiply(left, right, {0, count},
                            {first, rows, 0, left.factor.depth, sums, tile_sums_stride, false});
    for (int64_t r = 0; r < rows; ++r)
      add_multiple(to + (first + r) * stride, 1, sums + r * tile_sums_stride, count);
  }
}

}  // namespace

void SortedChoices::route_row(int64_t t, bool leaves_out) const {
  if (!leaves_out) return route(t, choices + t * top_k);
  std::fill_n(choices + t * top_k, top_k, ExpertChoice{no_expert, 0});
}

void SortedChoices::sort() const {
  groups().sort(choices, slots, cost_of_packing);
  for (int64_t place = 0; place < groups().places(); ++place) places[slot_at(place)] = place;
}

void SortedChoices::spread(const ck_tensor* matrix, int64_t t, const SortedRows& to) const {
  for (int64_t slot = t * top_k; slot < (t + 1) * top_k; ++slot)
    std::copy_n(row(matrix, t), to.width(), to.at(places[slot]));
}

// As add_weight_gradient takes it.
int64_t ExpertBlock::workspace_bytes(const Experts& experts) {
  const int64_t side = std::min(expert_block, std::max({experts.rows, experts.width, experts.hidden}));
  const Factor largest{nullptr, CK_FP32, side, side, side, true};
  Scratch scratch;
  scratch.take(tile_rows * tile_sums_stride);
  scratch.take<std::byte>(VectorProduct::left_bytes(largest));
  scratch.take<std::byte>(VectorProduct::right_bytes(largest));
  return scratch.used();
}

void ExpertBlock::project(const SortedRows& input, const ck_tensor* stack, const ck_tensor* biases,
                          const SortedRows& result) const {
  multiply_blocks(
      *this, input, [&](Columns part) { return block_of(stack, group.expert, wanted, part); }, result, false);
  if (biases == nullptr) return;
  for (int64_t place = group.first; place < group.first + group.rows; ++place)
    add_multiple(result.at(place, wanted.first), 1, row(biases, group.expert) + wanted.first, wanted.count);
}

void ExpertBlock::project_back(const SortedRows& d_result, const ck_tensor* stack, const SortedRows& d_input,
                               bool accumulate) const {
  const auto weights_at = [&](Columns part) { return block_of(stack, group.expert, part, wanted).flipped(); };
  multiply_blocks(*this, d_result, weights_at, d_input, accumulate);
}

void ExpertBlock::add_weight_gradient(const SortedRows& d_result, const SortedRows& input,
                                      const ck_tensor* d_stack) const {
  if (d_stack == nullptr) return;
  float* const to = row(d_stack, group.expert * d_stack->shape[1] + wanted.first);
  for (int64_t first = group.first; first < group.first + group.rows; first += expert_block) {
    const Columns places = block_from(first, group.first + group.rows);
    const Factor transposed = block_of(d_result, places, wanted).flipped();
    Scratch scratch(workspace);
    float* const sums = scratch.take(tile_rows * tile_sums_stride);
    const Packed left =
        pack_left<VectorProduct>(transposed, scratch.take<std::byte>(VectorProduct::left_bytes(transposed)));
    auto* const panels = scratch.take<std::byte>(0);
    for (int64_t k = 0; k < input.width(); k += expert_block) {
      const Factor right = block_of(input, places, block_from(k, input.width())).flipped();
      add_product(left, pack_right<VectorProduct>(right, panels), sums, to + k, input.width());
    }
  }
}

}  // namespace ck::simd
