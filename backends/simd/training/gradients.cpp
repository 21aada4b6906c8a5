// The gradients that are not products.
#include <cmath>

#include <ckernel/training_ops.h>

#include "simd/kernels.hpp"
#include "simd/math.hpp"
#include "simd/rowwise/norm.hpp"

namespace ck::simd {
namespace {

/// Calls that update neighbouring columns then write to cache lines of their own.
const char* plan_columns(const ck_host* /*host*/, const ck_node* /*node*/, ck_kernel_plan* plan) {
  plan->tiles[0] = 64;
  return nullptr;
}

void add_to(float* sum, const float* term, int64_t count) {
  sweep(count, [&](auto at) { at.store(sum, at.load(sum) + at.load(term)); });
}

void run_bias(const ck_call* call) {
  const ck_tensor* d_out = call->node->args[CK_BIAS_BACKWARD_D_OUT];
  const int64_t first = call->begin[0];
  for (int64_t t = 0; t < d_out->shape[0]; ++t)
    add_to(row(call->node->args[CK_BIAS_BACKWARD_D_BIAS]) + first, row(d_out, t) + first,
           call->end[0] - first);
}

void run_embedding(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* d_out = args[CK_EMBEDDING_BACKWARD_D_OUT];
  const int64_t first = call->begin[0];
  for (int64_t t = 0; t < d_out->shape[0]; ++t) {
    const int64_t id = row<const int32_t>(args[CK_EMBEDDING_BACKWARD_IDS])[t];
    if (id == call->node->attrs[CK_EMBEDDING_BACKWARD_PADDING_ID]->integer) continue;
    add_to(row(args[CK_EMBEDDING_BACKWARD_D_TABLE], id) + first, row(d_out, t) + first, call->end[0] - first);
  }
}

void run_activation(const ck_call* call) {
  const auto rows = [&](int arg) { return row(call->node->args[arg], call->begin[0]); };
  const float* d_out = rows(CK_ACTIVATION_BACKWARD_D_OUT);
  const float* input = rows(CK_ACTIVATION_BACKWARD_INPUT);
  const float* factor = rows(CK_ACTIVATION_BACKWARD_FACTOR);
  float* d_input = rows(CK_ACTIVATION_BACKWARD_D_INPUT);
  float* d_factor = rows(CK_ACTIVATION_BACKWARD_D_FACTOR);
  const int64_t count = row(call->node->args[CK_ACTIVATION_BACKWARD_D_OUT], call->end[0]) - d_out;
  with_tangent(call->node->attrs[CK_ACTIVATION_FUNCTION]->integer, [&](auto tangent_at) {
    sweep(count, [&](auto at) {
      const auto [value, slope] = tangent_at(at.load(input));
      const Vec gradient = at.load(d_out);
      at.store(d_input, (factor == nullptr ? gradient : gradient * at.load(factor)) * slope);
      if (d_factor != nullptr) at.store(d_factor, gradient * value);
    });
  });
}

void run_columns_backward(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* d_out = args[CK_COLUMNS_BACKWARD_D_OUT];
  const int64_t width = columns(args[CK_COLUMNS_BACKWARD_D_INPUT]);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    float* d_input = row(args[CK_COLUMNS_BACKWARD_D_INPUT], t);
    if (const float* residual = row(args[CK_COLUMNS_BACKWARD_RESIDUAL], t)) {
      std::copy_n(residual, width, d_input);
    } else {
      std::fill_n(d_input, width, 0.0F);
    }
    add_to(d_input + call->node->attrs[CK_COLUMNS_FIRST]->integer, row(d_out, t), columns(d_out));
  }
}

void run_dot_groups(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t groups = columns(args[CK_BINARY_OUT]);
  const int64_t size = columns(args[CK_BINARY_A]) / groups;
  for (int64_t group = call->begin[0] * groups; group < call->end[0] * groups; ++group) {
    const float* a = row(args[CK_BINARY_A]) + group * size;
    const float* b = row(args[CK_BINARY_B]) + group * size;
    Vec sum = splat(0);
    sweep(size, [&](auto at) { sum = fma(at.load(a), at.load(b), sum); });
    row(args[CK_BINARY_OUT])[group] = sum_of_lanes(sum);
  }
}

/// `stage` first sums the parameters' gradients over each of some blocks of rows, and then over the blocks.
/// `ByWidth` is for "rms_backward", whose gamma is a whole row, or absent.
template <bool Centred, bool ByWidth = false>
class NormBackward {
 public:
  static constexpr uint32_t attr_count = ByWidth ? 2 : 1;

  static const char* plan(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
    const NormBackward op(node);
    if (op.d_gamma_ == nullptr && op.d_beta_ == nullptr) return nullptr;
    plan->stage_items = op.blocks_;
    plan->stage_rounds = 2;
    plan->shared_bytes = op.blocks_ * 2 * op.gains_ * sizeof(float);
    return nullptr;
  }

  static void stage(const ck_call* call) {
    const NormBackward op(call->node);
    for (int64_t item = call->begin[0]; item < call->end[0]; ++item) {
      if (call->round == 0) op.sum_block(item, static_cast<float*>(call->shared));
      if (call->round == 1) op.add_blocks(item, static_cast<float*>(call->shared));
    }
  }

  static void run(const ck_call* call) {
    const NormBackward op(call->node);
    op.for_each_run(call->begin[0], call->end[0], [&](int64_t start, auto unit, Vec scale) {
      op.write_input_gradient(start, unit, scale);
    });
  }

 private:
  explicit NormBackward(const ck_node* node)
      : args_(node->args),
        d_gamma_(args_[CK_NORM_BACKWARD_D_GAMMA]),
        d_beta_(Centred ? args_[CK_NORM_BACKWARD_D_BETA] : nullptr),
        eps_(static_cast<float>(node->attrs[CK_NORM_EPS]->real)),
        gains_(columns(args_[ByWidth ? CK_NORM_BACKWARD_INPUT : CK_NORM_BACKWARD_GAMMA])),
        size_(ByWidth && node->attrs[CK_RMS_WIDTH]->integer != 0 ? node->attrs[CK_RMS_WIDTH]->integer
                                                                 : gains_),
        rows_(node->loops[0]),
        blocks_(std::min<int64_t>(ceil_div(rows_, 16), 64)) {}

  /// `visit` gets the run's offset, a function for its normalised values, and their scale.
  void for_each_run(int64_t first_row, int64_t end_row, const auto& visit) const {
    const int64_t width = columns(args_[CK_NORM_BACKWARD_INPUT]);
    with_elements(args_[CK_NORM_BACKWARD_INPUT], [&](const auto* input) {
      for (int64_t start = first_row * width; start < end_row * width; start += size_) {
        const Moments<Centred> moments(input + start, size_, eps_);
        visit(start, [&](auto at) { return moments.unit(at, input + start); }, moments.scale);
      }
    });
  }

  int64_t first_gain(int64_t start) const { return ByWidth ? start % gains_ : 0; }

  void sum_block(int64_t block, float* sums) const {
    float* const block_sums = sums + block * 2 * gains_;
    std::fill_n(block_sums, 2 * gains_, 0.0F);
    const auto add_run = [&](int64_t start, auto unit, Vec /*scale*/) {
      float* const gamma_sums = block_sums + first_gain(start);
      const float* d_out = row(args_[CK_NORM_BACKWARD_D_OUT]) + start;
      sweep(size_,
            [&](auto at) { at.store(gamma_sums, fma(at.load(d_out), unit(at), at.load(gamma_sums))); });
      if (Centred) add_to(gamma_sums + gains_, d_out, size_);
    };
    for_each_run(block * rows_ / blocks_, (block + 1) * rows_ / blocks_, add_run);
  }

  void add_blocks(int64_t item, const float* sums) const {
    const auto boundary = [&](int64_t at) { return std::min(gains_, round_up(at * gains_ / blocks_, 16)); };
    const int64_t first = boundary(item);
    const int64_t count = boundary(item + 1) - first;
    for (int64_t block = 0; block < blocks_; ++block) {
      if (d_gamma_ != nullptr) add_to(row(d_gamma_) + first, sums + 2 * block * gains_ + first, count);
      if (d_beta_ != nullptr) add_to(row(d_beta_) + first, sums + (2 * block + 1) * gains_ + first, count);
    }
  }

  void write_input_gradient(int64_t start, auto unit, Vec scale) const {
    const float* d_out = row(args_[CK_NORM_BACKWARD_D_OUT]) + start;
    const float* gamma = row(args_[CK_NORM_BACKWARD_GAMMA]);
    const int64_t gain = first_gain(start);
    const auto d_unit = [&](auto at) {
      return ByWidth && gamma == nullptr ? at.load(d_out) : at.load(d_out) * at.load(gamma + gain);
    };
    Vec shift = splat(0);
    Vec stretch = splat(0);
    sweep(size_, [&](auto at) {
      if (Centred) shift = shift + d_unit(at);
      stretch = fma(d_unit(at), at.keep(unit(at)), stretch);
    });
    shift = splat(sum_of_lanes(shift) / static_cast<float>(size_));
    stretch = splat(sum_of_lanes(stretch) / static_cast<float>(size_));
    const float* residual = row(args_[CK_NORM_BACKWARD_RESIDUAL]);
    sweep(size_, [&](auto at) {
      const Vec gradient = (d_unit(at) - shift - unit(at) * stretch) * scale;
      at.store(row(args_[CK_NORM_BACKWARD_D_INPUT]) + start,
               residual == nullptr ? gradient : gradient + at.load(residual + start));
    });
  }

  const ck_tensor* const* args_;
  const ck_tensor* d_gamma_;
  const ck_tensor* d_beta_;
  float eps_;
  /// The columns of gamma, and of a run.
  int64_t gains_;
  int64_t size_;
  int64_t rows_;
  int64_t blocks_;
};

template <class Norm>
constexpr ck_kernel norm_kernel{
    .attr_count = Norm::attr_count, .plan = Norm::plan, .stage = Norm::stage, .run = Norm::run};

}  // namespace

constinit const ck_kernel bias_backward =
    vector_kernel("bias_backward", takes<fp32, fp32>, {.plan = plan_columns, .run = run_bias});
constinit const ck_kernel embedding_backward =
    vector_kernel("embedding_backward", takes<fp32, int32, fp32>,
                  {.attr_count = 1, .plan = plan_columns, .run = run_embedding});
constinit const ck_kernel activation_backward =
    vector_kernel("activation_backward", takes<fp32, fp32, fp32, fp32, fp32>,
                  {.attr_count = 1, .plan = check_function, .run = run_activation});
constinit const ck_kernel rmsnorm_backward = vector_kernel(
    "rmsnorm_backward", takes<fp32, fp32 | bf16, fp32, fp32, fp32, fp32>, norm_kernel<NormBackward<false>>);
constinit const ck_kernel rms_backward = vector_kernel(
    "rms_backward", takes<fp32, fp32, fp32, fp32, fp32, fp32>, norm_kernel<NormBackward<false, true>>);
constinit const ck_kernel columns_backward = vector_kernel("columns_backward", takes<fp32, fp32, fp32>,
                                                           {.attr_count = 1, .run = run_columns_backward});
constinit const ck_kernel dot_groups =
    vector_kernel("dot_groups", takes<fp32, fp32, fp32>, {.run = run_dot_groups});
constinit const ck_kernel layernorm_backward =
    vector_kernel("layernorm_backward", takes<fp32, fp32 | bf16, fp32, fp32, fp32, fp32, fp32>,
                  norm_kernel<NormBackward<true>>);

}  // namespace ck::simd
