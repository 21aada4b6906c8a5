// The product and the MLP of <ckernel_bf16.h>.
#include <ckernel_bf16.h>

#include <algorithm>

#include "boundary.hpp"
#include "dispatch.hpp"

namespace ck::compat {
namespace {

constexpr Attribute gelu{"function", "gelu_tanh"};

struct Mlp {
  Mlp(const uint16_t* x, const uint16_t* first, const uint16_t* second, int rows, int columns,
      int most_threads)
      : input(x),
        w1(first),
        w2(second),
        tokens(rows),
        width(columns),
        inner(4 * width),
        threads(most_threads) {}

  bool is_usable() const { return all_given(input, w1, w2) && tokens > 0 && width > 0; }
  Array narrow(const auto* values) const { return {values, tokens, width}; }
  Array wide(const auto* values) const { return {values, tokens, inner}; }
  void run(std::string_view op, std::initializer_list<Array> args,
           std::initializer_list<Attribute> attrs = {}) const {
    run_op(op, args, attrs, threads);
  }

  const uint16_t* input;
  const uint16_t* w1;
  const uint16_t* w2;
  int64_t tokens;
  int64_t width;
  int64_t inner;
  int threads;
};

struct Bias {
  const uint16_t* given;
  float* widened;
};

void forward(const Mlp& mlp, Bias b1, Bias b2, float* hidden, uint16_t* rounded, float* output) {
  cast(b1.given, b1.widened, 1, mlp.inner);
  cast(b2.given, b2.widened, 1, mlp.width);
  mlp.run("linear",
          {mlp.narrow(mlp.input), {mlp.w1, mlp.inner, mlp.width}, mlp.wide(hidden), {b1.widened, mlp.inner}},
          {{"activation", gelu.value}});
  mlp.run("cast", {mlp.wide(hidden), mlp.wide(rounded)});
  mlp.run("linear",
          {mlp.wide(rounded), {mlp.w2, mlp.width, mlp.inner}, mlp.narrow(output), {b2.widened, mlp.width}});
}

/// Any may be null.
struct LinearGradients {
  float* d_weight;
  float* d_bias;
};

// The ops add to these gradients, and the caller expects them overwritten.
void write_gradients(const Mlp& mlp, Array d_out, Array input, LinearGradients out) {
  if (out.d_weight != nullptr) {
    std::fill_n(out.d_weight, d_out.columns * input.columns, 0.0F);
    mlp.run("linear_weight_backward", {d_out, input, {out.d_weight, d_out.columns, input.columns}});
  }
  if (out.d_bias != nullptr) {
    std::fill_n(out.d_bias, d_out.columns, 0.0F);
    mlp.run("bias_backward", {d_out, {out.d_bias, d_out.columns}});
  }
}

/// GELU's argument, its rounded value, and the gradient of its argument.
struct Hidden {
  float* before;
  uint16_t* rounded;
  float* d_before;
};

void backward_through_second_layer(const Mlp& mlp, const uint16_t* b1, const uint16_t* d_output,
                                   Hidden hidden, LinearGradients out) {
  const auto [bias, d_out, after] = temporaries(mlp.inner, mlp.tokens * mlp.width, mlp.tokens * mlp.inner);
  cast(b1, bias, 1, mlp.inner);
  mlp.run(
      "linear",
      {mlp.narrow(mlp.input), {mlp.w1, mlp.inner, mlp.width}, mlp.wide(hidden.before), {bias, mlp.inner}});
  mlp.run("activation", {mlp.wide(hidden.before), mlp.wide(after)}, {gelu});
  mlp.run("cast", {mlp.wide(after), mlp.wide(hidden.rounded)});

  mlp.run("cast", {mlp.narrow(d_output), mlp.narrow(d_out)});
  write_gradients(mlp, mlp.narrow(d_out), mlp.wide(hidden.rounded), out);
  const Array d_after = mlp.wide(after);
  mlp.run("linear_input_backward", {mlp.narrow(d_out), {mlp.w2, mlp.width, mlp.inner}, d_after});
  mlp.run("activation_backward", {d_after, mlp.wide(hidden.before), mlp.wide(hidden.d_before)}, {gelu});
}

// Beside a bf16 factor a kernel may round the gradient to bf16 too, so the factors are widened.
void backward_through_first_layer(const Mlp& mlp, const float* d_before, float* d_input,
                                  LinearGradients out) {
  const auto [input, weight] = temporaries(mlp.tokens * mlp.width, mlp.inner * mlp.width);
  cast(mlp.input, input, mlp.tokens, mlp.width, mlp.threads);
  write_gradients(mlp, mlp.wide(d_before), mlp.narrow(input), out);
  if (d_input == nullptr) return;
  cast(mlp.w1, weight, mlp.inner, mlp.width, mlp.threads);
  mlp.run("linear_input_backward", {mlp.wide(d_before), {weight, mlp.inner, mlp.width}, mlp.narrow(d_input)});
}

}  // namespace
}  // namespace ck::compat

using namespace ck::compat;

// NOLINTBEGIN(readability-identifier-naming): the names are C-Kernel-Engine's.

void gemm_bf16_fp32out(const uint16_t* A, const uint16_t* B, const float* bias, float* C, int M, int N,
                       int K) {
  if (!all_given(A, B, C) || M < 1 || N < 1 || K < 1) return;
  guard(__func__, [&] { run_op("linear", {{A, M, K}, {B, N, K}, {C, M, N}, {bias, N}}, {}, 0); });
}

void mlp_token_parallel_bf16(const uint16_t* input, const uint16_t* W_fc1, const uint16_t* b_fc1,
                             const uint16_t* W_fc2, const uint16_t* b_fc2, float* fc1_output, float* output,
                             int T, int aligned_dim, int num_threads, float* scratch_bias1_f,
                             float* scratch_bias2_f, uint16_t* scratch_fc1_bf16) {
  const Mlp mlp(input, W_fc1, W_fc2, T, aligned_dim, num_threads);
  if (!mlp.is_usable() ||
      !all_given(b_fc1, b_fc2, fc1_output, output, scratch_bias1_f, scratch_bias2_f, scratch_fc1_bf16))
    return;
  guard(__func__, [&] {
    forward(mlp, {b_fc1, scratch_bias1_f}, {b_fc2, scratch_bias2_f}, fc1_output, scratch_fc1_bf16, output);
  });
}

void mlp_token_parallel_bf16_fp32act(const uint16_t* input, const uint16_t* W_fc1, const uint16_t* b_fc1,
                                     const uint16_t* W_fc2, const uint16_t* b_fc2, float* fc1_output,
                                     float* output, int T, int aligned_dim, int num_threads,
                                     float* scratch_input_f, float* scratch_bias1_f, float* scratch_bias2_f,
                                     uint16_t* scratch_fc1_bf16) {
  const Mlp mlp(input, W_fc1, W_fc2, T, aligned_dim, num_threads);
  if (!mlp.is_usable() || !all_given(b_fc1, b_fc2, fc1_output, output, scratch_input_f, scratch_bias1_f,
                                     scratch_bias2_f, scratch_fc1_bf16))
    return;
  guard(__func__, [&] {
    cast(input, scratch_input_f, T, aligned_dim, num_threads);
    forward(mlp, {b_fc1, scratch_bias1_f}, {b_fc2, scratch_bias2_f}, fc1_output, scratch_fc1_bf16, output);
  });
}

void mlp_token_parallel_bf16_backward_mixed(const uint16_t* input, const uint16_t* W_fc1,
                                            const uint16_t* b_fc1, const uint16_t* W_fc2,
                                            const uint16_t* d_output, float* d_input, float* d_W_fc1,
                                            float* d_b_fc1, float* d_W_fc2, float* d_b_fc2, int T,
                                            int aligned_dim, int num_threads, float* scratch_fc1_pre,
                                            uint16_t* scratch_fc1_act_bf16, float* scratch_d_fc1) {
  const Mlp mlp(input, W_fc1, W_fc2, T, aligned_dim, num_threads);
  if (!mlp.is_usable() || !all_given(b_fc1, d_output, scratch_fc1_pre, scratch_fc1_act_bf16, scratch_d_fc1))
    return;
  guard(__func__, [&] {
    backward_through_second_layer(mlp, b_fc1, d_output,
                                  {scratch_fc1_pre, scratch_fc1_act_bf16, scratch_d_fc1}, {d_W_fc2, d_b_fc2});
    backward_through_first_layer(mlp, scratch_d_fc1, d_input, {d_W_fc1, d_b_fc1});
  });
}

// NOLINTEND(readability-identifier-naming)
