// Tensor operations. Each block is packed into dense fp32 matrices, worked on, and unpacked into the output.
#include <algorithm>

#include "simd/math.hpp"
#include "simd/products/microkernel.hpp"
#include "simd/sweep.hpp"
#include "simd/tensors/tensor_block.hpp"

namespace ck::simd {
namespace {

enum Method {
  /// On the microkernel, with vectors along the m loops or along the n loops.
  product_along_m,
  product_along_n,
  /// A sum with no matrix in it: each element of the output is a row.
  dot_products,
  elementwise,
};

enum Param {
  method_param,
  right_start_param,
  sums_start_param,
  totals_start_param,
  l1_elements_param,
  l2_elements_param
};

/// The microkernel's rows of the left matrix stay in L1 up to this depth.
constexpr int64_t max_depth = 320;
/// Below this, loading and storing a tile of sums takes too large a share of the time.
constexpr int64_t min_depth = 128;
/// One fp32 chain of more terms would drift, so a longer sum is made in parts of about `part_depth`.
constexpr double max_chain = 1 << 14;
constexpr int64_t part_depth = 1 << 11;
constexpr double max_block_elements = 1 << 28;

bool is_product(int64_t method) { return method == product_along_m || method == product_along_n; }

std::array<Part, 4> parts_of(int64_t method) {
  if (method == product_along_m) return {batch_part, column_part, row_part, depth_part};
  if (method == product_along_n) return {batch_part, row_part, column_part, depth_part};
  return {row_part, row_part, row_part, depth_part};
}

// Short seq loops over k join the block, which changes neither the order of a product's sums nor their bits.
void deepen(Nest& nest) {
  int64_t depth = 1;
  for (size_t i = nest.loops().size(); i-- > 0;) {
    Loop& loop = nest.loops()[i];
    if (loop.type != CK_DIM_K) continue;
    depth *= loop.size;
    if (depth > max_depth || loop.outer >= 0) return;
    loop.exec = CK_EXEC_PRIM;
  }
}

Nest nest_for(const ck_node* node, int64_t method) {
  Nest nest(node);
  if (is_product(method)) deepen(nest);
  return nest;
}

/// How a block's three matrices are packed.
struct Packing {
  Dense left, right, sums;

  Packing(const Block& block, int64_t method)
      : left(block.dense(row_part, depth_part, is_product(method))),
        right(is_product(method) ? block.right_matrix() : left),
        sums(block.dense(row_part, column_part, is_product(method))) {}
};

double whole_depth(const Nest& nest) {
  double depth = 1;
  for (const Loop& loop : nest.loops()) {
    if (loop.type == CK_DIM_K) depth *= static_cast<double>(loop.size);
  }
  return depth;
}

// In cycles for each element of the output: padding to whole tiles, against transposing the sums.
double product_cost(const Nest& nest, int64_t method) {
  const Block block(nest, parts_of(method));
  bool transposes = true;
  for (const Loop& loop : nest.loops()) {
    const Part part = parts_of(method)[loop.type];
    if (part == column_part && loop.strides[CK_TENSOR_OP_OUT] == 1) transposes = false;
  }
  const int64_t rows = block.extent(row_part);
  const int64_t columns = block.extent(column_part);
  const auto padded =
      static_cast<double>(std::max<int64_t>(rows, tile_rows / 2) * round_up(columns, panel_width));
  return padded / static_cast<double>(rows * columns) * whole_depth(nest) / panel_width +
         (transposes ? 0.5 : 0);
}

Method choose_method(const ck_node* node, const Nest& nest) {
  const auto has = [&](int64_t type) { return std::ranges::count(nest.loops(), type, &Loop::type) != 0; };
  if (!has(CK_DIM_K)) return elementwise;
  if (node->args[CK_TENSOR_OP_IN1] == nullptr || !(has(CK_DIM_M) || has(CK_DIM_N))) return dot_products;
  return product_cost(nest, product_along_m) <= product_cost(nest, product_along_n) ? product_along_m
                                                                                    : product_along_n;
}

const char* plan_tensor_op(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  if (const char* refusal = check_primitives(host, node, plan)) return refusal;
  const Method method = choose_method(node, Nest(node));
  const Nest nest = nest_for(node, method);
  const Block block(nest, parts_of(method));
  const auto extent = [&](Part part) { return static_cast<double>(block.extent(part)); };
  const double elements =
      extent(row_part) * extent(column_part) + (extent(row_part) + extent(column_part)) * extent(depth_part);
  if (extent(batch_part) * elements > max_block_elements) return "the prim loops span too large a block";

  const Packing packing(block, method);
  plan->params[method_param] = method;
  plan->params[right_start_param] = round_up(packing.left.size, panel_width);
  // A remainder may need padded lines where a whole block is in panels.
  const int64_t right_size =
      is_product(method) ? block.dense(depth_part, column_part, true).size : packing.right.size;
  plan->params[sums_start_param] = plan->params[right_start_param] + round_up(right_size, panel_width);
  plan->params[l1_elements_param] = host->l1_bytes / 2 / int64_t{sizeof(float)};
  plan->params[l2_elements_param] = host->l2_bytes / 3 / int64_t{sizeof(float)};
  const int64_t sums_end = plan->params[sums_start_param] + packing.sums.size;
  const bool in_parts = whole_depth(nest) > max_chain;
  plan->params[totals_start_param] = in_parts ? sums_end : 0;
  plan->workspace_bytes = (sums_end + (in_parts ? packing.sums.size : 0)) * sizeof(float);
  return nullptr;
}

// The sum of all lanes of four chains, as one alone would wait for each FMA.
float dot(const float* x, const float* y, int64_t size) {
  Vec sums[4] = {splat(0), splat(0), splat(0), splat(0)};
  const auto add = [&](Vec& sum, auto at, int64_t start) {
    sum = fma(at.load(x + start), y == nullptr ? splat(1) : at.load(y + start), sum);
  };
  int64_t done = 0;
  for (; done + 4 * lanes <= size; done += 4 * lanes)
    unrolled<4>([&](int i) { add(sums[i], WholeVector{i * lanes}, done); });
  sweep(size - done, [&](auto at) { add(sums[0], at, done); });
  return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// x = main(x, y)
void combine(int64_t main, float* x, const float* y, int64_t size) {
  const auto apply = [&](auto operation) {
    sweep(size, [&](auto at) { at.store(x, operation(at.load(x), at.load(y))); });
  };
  // min and max keep only their second operand's NaN. This is that of the first, or else zero.
  const auto nan_of = [](Vec b) { return min(splat(0), max(splat(0), b)); };
  switch (main) {
    case CK_MAIN_ADD:
      return apply([](Vec a, Vec b) { return a + b; });
    case CK_MAIN_SUB:
      return apply([](Vec a, Vec b) { return a - b; });
    case CK_MAIN_DIV:
      return apply([](Vec a, Vec b) { return a / b; });
    case CK_MAIN_MIN:
      return apply([&](Vec a, Vec b) { return min(b, a) + nan_of(b); });
    case CK_MAIN_MAX:
      return apply([&](Vec a, Vec b) { return max(b, a) + nan_of(b); });
    default:
      return apply([](Vec a, Vec b) { return a * b; });
  }
}

/// The size of the fewest nearly equal pieces of at most `limit`.
int64_t even_piece(int64_t size, int64_t limit) {
  return ceil_div(size, ceil_div(size, std::max<int64_t>(limit, 1)));
}

// The start of each row of sums. The hardware follows the rows from there.
void fetch_tile(const float* sums, int64_t stride) {
  unrolled<tile_rows>([&](int r) {
    __builtin_prefetch(sums + r * stride);
    __builtin_prefetch(sums + r * stride + panel_width);
  });
}

// A product of any size. A part of the right matrix stays in L2, or a narrow one in L1, and every tile of
// rows passes over it.
void multiply_matrices(const Product& whole, const Strides& strides, const int64_t* params) {
  const int64_t depth_in_l1 = params[l1_elements_param] / (whole.panels * panel_width);
  const int64_t most = depth_in_l1 >= min_depth ? std::min(depth_in_l1, max_depth) : max_depth;
  const int64_t depth = even_piece(whole.depth, most);
  const int64_t runs = even_piece(strides.runs, most / whole.depth);
  const int64_t panels = even_piece(whole.panels, params[l2_elements_param] / (runs * depth * panel_width));
  Product part = whole;
  Strides part_strides = strides;
  for (int64_t panel = 0; panel < whole.panels; panel += panels) {
    part.panels = std::min(panels, whole.panels - panel);
    for (int64_t run = 0; run < strides.runs; run += runs) {
      part_strides.runs = std::min(runs, strides.runs - run);
      for (int64_t k = 0; k < whole.depth; k += depth) {
        part.depth = std::min(depth, whole.depth - k);
        part.b = whole.b + (run * whole.depth + k) * strides.b_line + panel * whole.b_stride;
        part.accumulate = whole.accumulate || run > 0 || k > 0;
        // Tiles of nearly equal height, as a low one leaves the FMA units waiting.
        for (int64_t r = 0; r < whole.rows; r += part.rows) {
          const int64_t rest = whole.rows - r;
          part.rows = rest > 4 * tile_rows ? tile_rows : even_piece(rest, tile_rows);
          part.a = whole.a + r * whole.a_stride + run * strides.a_run + k;
          part.c = whole.c + r * whole.c_stride + panel * panel_width;
          fetch_tile(part.c + part.rows * part.c_stride, part.c_stride);
          multiply(part, part_strides);
        }
      }
    }
  }
}

/// One call of the kernel.
class Operation {
 public:
  explicit Operation(const ck_call* call)
      : call_(call),
        args_(call->node->args),
        method_(call->params[method_param]),
        main_(call->node->attrs[CK_TENSOR_OP_MAIN]->integer),
        last_touch_(call->node->attrs[CK_TENSOR_OP_LAST_TOUCH]->integer),
        nest_(nest_for(call->node, method_)),
        left_{method_ == product_along_m ? CK_TENSOR_OP_IN1 : CK_TENSOR_OP_IN0,
              static_cast<float*>(call->workspace)},
        right_{method_ == product_along_m ? CK_TENSOR_OP_IN0 : CK_TENSOR_OP_IN1,
               left_.packed + call->params[right_start_param]},
        sums_(left_.packed + call->params[sums_start_param]) {}

  void run() {
    const auto is_outer = [](const Loop& loop) { return loop.exec == CK_EXEC_SEQ && loop.type != CK_DIM_K; };
    nest_.walk(call_, is_outer, [&](const Offsets& at) {
      const Block block(nest_, parts_of(method_));
      method_ == elementwise ? map(block, at) : contract(block, at);
    });
  }

 private:
  /// An input, and which of its blocks is packed.
  struct Input {
    int arg;
    float* packed;
    int64_t offset = -1;
    LoopSet remainders;
  };

  struct BlockSums {
    float* data;
    Dense dense;
    bool started;
  };

  Place place(int arg, const Offsets& at) const {
    const ck_dtype dtype = args_[arg]->dtype;
    return {static_cast<std::byte*>(args_[arg]->data) + at[arg] * element_bytes(dtype), dtype};
  }

  const float* pack(Input& input, const Block& block, const Dense& dense, const Offsets& at) const {
    if (args_[input.arg] == nullptr) return nullptr;
    if (input.offset != at[input.arg] || input.remainders != block.remainders(dense))
      block.pack(input.arg, place(input.arg, at), dense, input.packed);
    input.offset = at[input.arg];
    input.remainders = block.remainders(dense);
    return input.packed;
  }

  void touch_last(float* first, int64_t size, int64_t rows = 1, int64_t stride = 0) const {
    if (last_touch_ == CK_FUNCTION_NONE) return;
    with_function(last_touch_, [&](auto activate) {
      for (int64_t r = 0; r < rows; ++r) {
        float* const values = first + r * stride;
        sweep(size, [&](auto at) { at.store(values, activate(at.load(values))); });
      }
    });
  }

  void map(const Block& block, const Offsets& at) {
    const bool has_bias = args_[CK_TENSOR_OP_BIAS] != nullptr;
    if (args_[CK_TENSOR_OP_IN1] == nullptr && !has_bias && last_touch_ == CK_FUNCTION_NONE)
      return block.copy(place(CK_TENSOR_OP_IN0, at), place(CK_TENSOR_OP_OUT, at));
    const Dense dense = Packing(block, method_).sums;
    block.pack(CK_TENSOR_OP_IN0, place(CK_TENSOR_OP_IN0, at), dense, sums_);
    if (const float* in1 = pack(right_, block, dense, at)) combine(main_, sums_, in1, dense.size);
    if (has_bias) {
      block.pack(CK_TENSOR_OP_BIAS, place(CK_TENSOR_OP_BIAS, at), dense, left_.packed);
      combine(CK_MAIN_ADD, sums_, left_.packed, dense.size);
    }
    touch_last(sums_, dense.size);
    block.unpack(sums_, dense, place(CK_TENSOR_OP_OUT, at));
  }

  /// The finished parts of a long sum. Null for a short one.
  float* totals() const {
    const int64_t start = call_->params[totals_start_param];
    return start == 0 ? nullptr : left_.packed + start;
  }

  // Empty unless the microkernel can work in the output itself.
  std::optional<Dense> sums_in_place(const Block& block) const {
    const bool fits = is_product(method_) && args_[CK_TENSOR_OP_OUT]->dtype == CK_FP32 && totals() == nullptr;
    return fits ? block.out_in_place() : std::nullopt;
  }

  void contract(const Block& block, const Offsets& at) {
    const Place out = place(CK_TENSOR_OP_OUT, at);
    const std::optional<Dense> in_place = sums_in_place(block);
    BlockSums sums{in_place ? static_cast<float*>(out.data) : sums_,
                   in_place.value_or(Packing(block, method_).sums), args_[CK_TENSOR_OP_BIAS] != nullptr};
    if (sums.started && place(CK_TENSOR_OP_BIAS, at).data != sums.data)
      block.pack(CK_TENSOR_OP_BIAS, place(CK_TENSOR_OP_BIAS, at), sums.dense, sums.data);
    const auto is_outer_sum = [](const Loop& loop) {
      return loop.exec == CK_EXEC_SEQ && loop.type == CK_DIM_K;
    };
    if (totals() != nullptr) std::fill_n(totals(), sums.dense.size, 0.0F);
    int64_t chain = 0;
    nest_.walk(at, is_outer_sum, [&](const Offsets& terms) {
      const Block slice(nest_, parts_of(method_));
      if (totals() != nullptr && chain >= part_depth) {
        combine(CK_MAIN_ADD, totals(), sums.data, sums.dense.size);
        sums.started = false;
        chain = 0;
      }
      chain += slice.extent(depth_part);
      method_ == dot_products ? add_dots(slice, terms, sums) : add_products(slice, terms, sums);
      sums.started = true;
    });
    if (totals() != nullptr) combine(CK_MAIN_ADD, sums.data, totals(), sums.dense.size);
    if (in_place)
      return touch_last(sums.data, block.extent(column_part), block.extent(row_part), sums.dense.line);
    touch_last(sums.data, sums.dense.size);
    block.unpack(sums.data, sums.dense, out);
  }

  void add_dots(const Block& block, const Offsets& at, const BlockSums& sums) {
    const Dense dense = Packing(block, method_).left;
    const float* x = pack(left_, block, dense, at);
    const float* y = pack(right_, block, dense, at);
    for (int64_t r = 0; r < block.extent(row_part); ++r) {
      const float sum = dot(x + r * dense.line, y == nullptr ? nullptr : y + r * dense.line, dense.line);
      sums.data[r] = sums.started ? sums.data[r] + sum : sum;
    }
  }

  void add_products(const Block& block, const Offsets& at, const BlockSums& sums) {
    const Packing packing(block, method_);
    const std::optional<RowsInPlace> in_place =
        args_[left_.arg]->dtype == CK_FP32 ? block.rows_in_place(left_.arg) : std::nullopt;
    const RowsInPlace rows = in_place.value_or(RowsInPlace{packing.left.line, 1, 0});
    const float* left = in_place ? static_cast<const float*>(place(left_.arg, at).data)
                                 : pack(left_, block, packing.left, at);
    const float* right = pack(right_, block, packing.right, at);
    for (int64_t i = 0; i < block.extent(batch_part); ++i) {
      multiply_matrices({.rows = block.extent(row_part),
                         .panels = ceil_div(block.extent(column_part), panel_width),
                         .depth = block.extent(depth_part) / rows.runs,
                         .a = left + i * packing.left.matrix,
                         .a_stride = rows.stride,
                         .b_dtype = CK_FP32,
                         .b = reinterpret_cast<const std::byte*>(right + i * packing.right.matrix),
                         .b_stride = packing.right.panel * int64_t{sizeof(float)},
                         .c = sums.data + i * sums.dense.matrix,
                         .c_stride = sums.dense.line,
                         .accumulate = sums.started},
                        {.b_line = packing.right.line * int64_t{sizeof(float)},
                         .runs = rows.runs,
                         .a_run = rows.run_stride},
                        call_->params);
    }
  }

  const ck_call* call_;
  const ck_tensor* const* args_;
  int64_t method_;
  int64_t main_;
  int64_t last_touch_;
  Nest nest_;
  Input left_;
  Input right_;
  float* sums_;
};

}  // namespace

constinit const ck_kernel tensor_op = vector_kernel(
    "tensor_op", takes<fp32 | bf16, fp32 | bf16, fp32 | bf16, fp32 | bf16>,
    {.attr_count = CK_TENSOR_OP_NEST + 1, .plan = plan_tensor_op, .run = [](const ck_call* call) {
       Operation(call).run();
     }});

}  // namespace ck::simd
