// `linear` on a matrix that is not constant, and its two gradients.
#pragma once

#include <ckernel/training_ops.h>

#include "simd/training/cross_entropy.hpp"

namespace ck::simd {

// Each of these three says what an op multiplies, where the result goes, and how it gets there.
struct Forward {
  static constexpr int result = CK_LINEAR_OUT;
  static Factor left(const ck_node* node) { return rows_of(node->args[CK_LINEAR_INPUT]); }
  static Factor right(const ck_node* node) { return rows_of(node->args[CK_LINEAR_WEIGHT]); }
  static void finish(const ck_node* node, const Sums<1>& sums) { finish_linear(node, sums); }
};

struct InputGradient {
  static constexpr int result = CK_INPUT_BACKWARD_D_INPUT;
  static Factor left(const ck_node* node) { return rows_of(node->args[CK_INPUT_BACKWARD_D_OUT]); }
  static Factor right(const ck_node* node) { return rows_of(node->args[CK_INPUT_BACKWARD_WEIGHT]).flipped(); }
  static void finish(const ck_node* node, const Sums<1>& sums) {
    finish_sum(sums, node->args[CK_INPUT_BACKWARD_RESIDUAL], node->args[result]);
  }
};

struct WeightGradient {
  static constexpr int result = CK_WEIGHT_BACKWARD_D_WEIGHT;
  static Factor left(const ck_node* node) { return rows_of(node->args[CK_WEIGHT_BACKWARD_D_OUT]).flipped(); }
  static Factor right(const ck_node* node) { return rows_of(node->args[CK_WEIGHT_BACKWARD_INPUT]).flipped(); }
  static void finish(const ck_node* node, const Sums<1>& sums) {
    finish_sum(sums, node->args[result], node->args[result]);
  }
};

/// Over a method like VectorProduct. `stage` packs both factors once, and all calls share them.
template <class Method, class Op>
class PackingKernel {
  enum Param { depth_block_param, sums_stride_param };
  static constexpr int64_t max_block_rows = 1056;
  static constexpr int64_t max_block_columns = 512;

  struct Factors {
    Packed left;
    Packed right;
    int64_t bytes;

    int64_t left_bands() const { return Method::left_bytes(left.factor) == 0 ? 0 : left.factor.bands(); }
  };

  static Factors factors_of(const ck_node* node, void* shared) {
    Scratch scratch(shared);
    const Factor left = Op::left(node);
    const Factor right = Op::right(node);
    return {{left, scratch.take<std::byte>(Method::left_bytes(left))},
            {right, scratch.take<std::byte>(Method::right_bytes(right))},
            scratch.used()};
  }

 public:
  // A call keeps a block of the right factor in half of L2, and passes every tile of rows over it.
  static void plan(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    const Factors factors = factors_of(node, nullptr);
    const int64_t depth = factors.left.factor.depth;
    const int64_t depth_block =
        round_up(ceil_div(depth, ceil_div(depth, Method::max_depth(host))), band_rows);
    const int64_t fitting = host->l2_bytes / 2 / (depth_block * Method::packed_element_bytes);
    const int64_t width =
        std::clamp(fitting, 4 * Method::tile_width, max_block_columns) / band_rows * band_rows;
    const int64_t rows = depth_block < depth ? std::min(node->loops[0], max_block_rows) : 1;

    plan->tiles[0] = Method::tile_height;
    plan->tiles[1] = width;
    plan->max_blocks[0] = max_block_rows;
    plan->max_blocks[1] = width;
    plan->params[depth_block_param] = depth_block;
    plan->params[sums_stride_param] = width + lanes;
    plan->workspace_bytes = round_up(rows, Method::tile_height) * (width + lanes) * sizeof(float);
    plan->shared_bytes = factors.bytes;
    plan->stage_items = std::max(factors.left_bands(), factors.right.factor.bands());
  }

  // Each item takes its share of both factors, as their bands may differ much in size.
  static void stage(const ck_call* call) {
    const Factors factors = factors_of(call->node, call->shared);
    const int64_t items = std::max(factors.left_bands(), factors.right.factor.bands());
    const auto pack_share = [&](const Packed& packed, int64_t bands, auto pack) {
      for (int64_t band = call->begin[0] * bands / items; band < call->end[0] * bands / items; ++band)
        pack(packed, band);
    };
    pack_share(factors.left, factors.left_bands(), Method::pack_left);
    pack_share(factors.right, factors.right.factor.bands(), Method::pack_right);
  }

  static void run(const ck_call* call) {
    const Factors factors = factors_of(call->node, call->shared);
    const Columns wanted{call->begin[1], call->end[1] - call->begin[1]};
    const Blocking blocking{Method::tile_height, factors.left.factor.depth, call->params[depth_block_param],
                            0, call->params[sums_stride_param]};
    const auto multiply = [&](size_t /*matrix*/, const Tile& tile) {
      // The result is far away in memory, and its lines can come while the tile is computed.
      for (int64_t r = tile.row; r < tile.row + tile.rows; ++r)
        prefetch(row(call->node->args[Op::result], r) + wanted.first, wanted.count);
      Method::multiply(factors.left, factors.right, wanted, tile);
    };
    sum_rows<1>(call, blocking, wanted, multiply, [&](const Sums<1>& sums) { Op::finish(call->node, sums); });
  }
};

/// `Kernel` has the functions of PackingKernel.
template <class Kernel>
constexpr ck_kernel product_kernel(ck_kernel common, const char* name, bool activates = false) {
  constexpr auto plan = [](const ck_host* host, const ck_node* node, ck_kernel_plan* answer) -> const char* {
    Kernel::plan(host, node, answer);
    return nullptr;
  };
  constexpr auto plan_activated = [](const ck_host* host, const ck_node* node, ck_kernel_plan* answer) {
    Kernel::plan(host, node, answer);
    return check_function(host, node, answer);
  };
  common.name = name;
  common.attr_count = activates ? 1 : 0;
  common.plan = activates ? +plan_activated : +plan;
  common.stage = Kernel::stage;
  common.run = Kernel::run;
  return common;
}

/// `Weights` has the dtypes of a matrix, and `Inputs` those of a saved input. `Method` is that of the loss.
/// `common` has what the kernels share.
template <template <class Op> class Kernel, class Method, ck_dtype_set Weights, ck_dtype_set Inputs>
constexpr TrainingProducts training_kernels(const std::array<const char*, 4>& names, ck_kernel common) {
  return {describe("linear", takes < fp32 | bf16, Weights, fp32, fp32, fp32 >,
                   product_kernel<Kernel<Forward>>(common, names[0], true)),
          describe("linear_input_backward", takes<fp32, Weights, fp32, fp32>,
                   product_kernel<Kernel<InputGradient>>(common, names[1])),
          describe("linear_weight_backward", takes<fp32, Inputs, fp32>,
                   product_kernel<Kernel<WeightGradient>>(common, names[2])),
          describe("linear_cross_entropy", takes<Inputs, Weights, int32, fp32, fp32, fp32, fp32>,
                   CrossEntropy<Method>::with(common, names[3]))};
}

}  // namespace ck::simd
