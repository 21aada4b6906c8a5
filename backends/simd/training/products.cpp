// A product with a thin weight, as an adapter's is, reads its other factor where it lies. Any other is
// blocked: `stage` packs the left factor, and each call widens the blocks of the right one that it needs.
#include "simd/training/products.hpp"

namespace ck::simd {
namespace {

constexpr int64_t most_thin_size = 32;

template <class Op>
class VectorKernel {
 public:
  static void plan(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    if (has_thin_weight(node)) return Whole::plan(host, node, plan);
    const Sides sides = sides_of(node);
    plan->tiles[sides.row_loop] = least_rows;
    plan->max_blocks[sides.row_loop] = most_rows;
    plan->tiles[sides.column_loop] = least_columns;
    plan->max_blocks[sides.column_loop] = BlockedProduct::block_columns;
    plan->workspace_bytes = BlockedProduct::matrix_bytes(sides.right) +
                            std::min(sides.left.size, most_rows) * sums_stride * sizeof(float);
    plan->shared_bytes = BlockedProduct::left_bytes(sides.left);
    plan->stage_items = sides.left.bands();
  }

  static void stage(const ck_call* call) {
    if (has_thin_weight(call->node)) return Whole::stage(call);
    const Packed left{sides_of(call->node).left, static_cast<std::byte*>(call->shared)};
    for (int64_t band = call->begin[0]; band < call->end[0]; ++band) BlockedProduct::pack_left(left, band);
  }

  static void run(const ck_call* call) {
    const ck_node* node = call->node;
    if (has_thin_weight(node)) return Whole::run(call);
    const Sides sides = sides_of(node);
    const int64_t top = call->begin[sides.row_loop];
    const int64_t first = call->begin[sides.column_loop];
    const int64_t count = call->end[sides.column_loop] - first;
    auto* const panels = static_cast<std::byte*>(call->workspace);
    auto* const sums = reinterpret_cast<float*>(panels + BlockedProduct::matrix_bytes(sides.right));
    const auto finish = [&](int64_t start, int64_t rows) {
      for (int64_t r = start; r < start + rows; ++r) {
        float* const values = sums + (r - top) * sums_stride;
        if (sides.row_loop == 0) {
          Op::finish(node, {r, first, count, {values}});
        } else {
          for (int64_t i = 0; i < count; ++i) row(node->args[Op::result], first + i)[r] += values[i];
        }
      }
    };
    BlockedProduct::multiply_rows(
        {sides.left, static_cast<std::byte*>(call->shared)}, top, call->end[sides.row_loop],
        sides.right.part(first, count, 0, sides.right.depth), panels, {sums, sums_stride}, finish);
  }

 private:
  using Whole = PackingKernel<VectorProduct, Op>;
  static constexpr bool gives_weight = std::is_same_v<Op, WeightGradient>;
  static constexpr int64_t least_rows = 16 * tile_rows;
  static constexpr int64_t most_rows = 11 * least_rows;
  static constexpr int64_t least_columns = 128;
  static constexpr int64_t sums_stride = BlockedProduct::block_columns + 16;

  struct Sides {
    Factor left;
    Factor right;
    int row_loop = 0;
    int column_loop = 1;
  };

  static bool has_thin_weight(const ck_node* node) {
    const Factor right = Op::right(node);
    return !gives_weight && std::min(right.size, right.depth) <= most_thin_size;
  }

  // A narrow gradient is computed as its transpose, so that the wide factor is not copied.
  static Sides sides_of(const ck_node* node) {
    const Factor left = Op::left(node);
    const Factor right = Op::right(node);
    if (gives_weight && right.size <= most_thin_size && right.size < left.size) return {right, left, 1, 0};
    return {left, right};
  }
};

}  // namespace

constinit const TrainingProducts training_products =
    training_kernels<VectorKernel, BlockedProduct, (floats | quantized), (fp32 | bf16)>(
        {"packing_linear", "linear_input_backward", "linear_weight_backward", "linear_cross_entropy"},
        {.priority = backend_priority});

}  // namespace ck::simd
