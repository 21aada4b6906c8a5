// The LayerNorm of <ckernel_bf16.h>. The norm's own ops neither give nor take a mean and an rstd, so
// what involves those is made of smaller ops.
#include <ckernel_bf16.h>

#include <algorithm>
#include <cmath>

#include "boundary.hpp"
#include "dispatch.hpp"
#include "support/error.hpp"

namespace ck::compat {
namespace {

/// Some rows of `width` values. In the caller's arrays they are `stride` apart.
struct Rows {
  int64_t first;
  int64_t count;
  int64_t width;
  int64_t stride;

  Array matrix(const float* dense) const { return {dense, count, width}; }
  Array per_row(const float* values) const { return {values, count}; }
  Array per_column(const float* values) const { return {values, width}; }

  /// Widens them into `scratch`, and returns them without padding, in `spare` if need be.
  const float* widen(const uint16_t* from, float* scratch, float* spare) const {
    float* const widened = scratch + first * stride;
    cast(from + first * stride, widened, count, stride);
    if (stride == width) return widened;
    for (int64_t t = 0; t < count; ++t) std::copy_n(widened + t * stride, width, spare + t * width);
    return spare;
  }

  /// Where to compute what `narrow` then takes.
  float* place_in(float* scratch, float* spare) const {
    return stride == width ? scratch + first * stride : spare;
  }

  /// Pads them with zeros in `scratch`, and rounds them from there.
  void narrow(const float* dense, float* scratch, uint16_t* to) const {
    float* const padded = scratch + first * stride;
    for (int64_t t = 0; stride != width && t < count; ++t) {
      std::fill_n(std::copy_n(dense + t * width, width, padded + t * stride), stride - width, 0.0F);
    }
    if (to != nullptr) cast(padded, to + first * stride, count, stride);
  }

  /// out[t,e] = x[t,e] `main` values[t]
  void by_row(const char* main, const float* x, const float* values, float* out) const {
    run_op("tensor_op", {matrix(x), per_row(values), matrix(out)},
           {{"main", main}, {"in0_axes", "te"}, {"in1_axes", "t"}, {"out_axes", "te"}});
  }

  /// out[t] = the sum over e of x[t,e] * weights[e]
  void weigh(const float* x, const float* weights, float* out) const {
    run_op("linear", {matrix(x), {weights, 1, width}, {out, count, 1}});
  }

  /// sums[e] += the sum over t of x[t,e]
  void add_columns(const float* x, float* sums) const {
    if (sums != nullptr) run_op("bias_backward", {matrix(x), per_column(sums)});
  }
};

/// A whole call, cut into blocks that stay in the cache from one op to the next.
class Slice {
 public:
  Slice(int tokens, int width, int stride) : tokens_(tokens), width_(width), stride_(stride) {
    if (stride < width) fail("aligned_embed_dim {} is less than d_model {}", stride, width);
  }

  int64_t block_rows() const {
    constexpr int64_t elements_in_cache = 16 << 10;
    return std::clamp<int64_t>(elements_in_cache / stride_, 1, tokens_);
  }
  int64_t block_size() const { return block_rows() * width_; }
  int64_t width() const { return width_; }

  /// Empty at the end.
  Rows block_at(int64_t first) const {
    return {first, std::min(block_rows(), tokens_ - first), width_, stride_};
  }

 private:
  int64_t tokens_;
  int64_t width_;
  int64_t stride_;
};

struct Forward {
  const uint16_t* input;
  const float* gamma;
  const float* beta;
  uint16_t* output;
  float* mean;
  float* rstd;
  float eps;
  float* scratch_input;
  float* scratch_output;

  void run(const Slice& slice) const {
    const auto [ones, zeros, dense, spare, means] =
        temporaries(slice.width(), slice.width(), slice.block_size(), slice.block_size(), slice.block_rows());
    std::fill_n(ones, slice.width(), 1.0F);
    std::fill_n(zeros, slice.width(), 0.0F);
    for (Rows rows = slice.block_at(0); rows.count > 0; rows = slice.block_at(rows.first + rows.count)) {
      const float* x = rows.widen(input, scratch_input, dense);
      float* y = rows.place_in(scratch_output, spare);
      run_op("layernorm",
             {rows.matrix(x), rows.matrix(y), rows.per_column(gamma == nullptr ? ones : gamma),
              rows.per_column(beta == nullptr ? zeros : beta)},
             {{"eps", eps}});
      rows.narrow(y, scratch_output, output);
      if (mean != nullptr || rstd != nullptr)
        write_caches(rows, x, ones, mean == nullptr ? means : mean + rows.first, spare);
    }
  }

  void write_caches(const Rows& rows, const float* x, const float* ones, float* means, float* centred) const {
    const auto width = static_cast<float>(rows.width);
    rows.weigh(x, ones, means);
    for (float& sum : std::span(means, rows.count)) sum /= width;
    if (rstd == nullptr) return;
    rows.by_row("sub", x, means, centred);
    run_op("sum_of_squares", {rows.matrix(centred), rows.per_row(rstd + rows.first)});
    for (float& sum : std::span(rstd + rows.first, rows.count)) sum = 1 / std::sqrt(sum / width + eps);
  }
};

/// With unit = (input - mean) * rstd, and m() the mean over a row:
///   d_input = rstd * (d_output * gamma - m(d_output * gamma) - unit * m(d_output * gamma * unit))
struct Backward {
  const uint16_t* d_output;
  const uint16_t* input;
  const float* gamma;
  const float* mean;
  const float* rstd;
  uint16_t* d_input;
  float* d_gamma;
  float* d_beta;
  float* scratch_d_output;
  float* scratch_input;
  float* scratch_d_input;

  void run(const Slice& slice) const {
    const int64_t block = slice.block_size();
    const auto [dense, unit, spare, weights, shift, stretch] =
        temporaries(block, block, block, slice.width(), slice.block_rows(), slice.block_rows());
    run_op("cast", {{gamma, 1, slice.width()}, {weights, 1, slice.width()}},
           {{"scale", -1.0 / static_cast<double>(slice.width())}});
    for (Rows rows = slice.block_at(0); rows.count > 0; rows = slice.block_at(rows.first + rows.count)) {
      rows.by_row("sub", rows.widen(input, scratch_input, dense), mean + rows.first, spare);
      rows.by_row("mul", spare, rstd + rows.first, unit);
      const float* d_out = rows.widen(d_output, scratch_d_output, dense);
      run_op("mul", {rows.matrix(d_out), rows.matrix(unit), rows.matrix(spare)});
      rows.add_columns(spare, d_gamma);
      rows.add_columns(d_out, d_beta);

      rows.weigh(d_out, weights, shift);
      rows.weigh(spare, weights, stretch);
      run_op(
          "tensor_op", {rows.matrix(unit), rows.per_row(stretch), rows.matrix(spare), rows.per_row(shift)},
          {{"main", "mul"}, {"in0_axes", "te"}, {"in1_axes", "t"}, {"out_axes", "te"}, {"bias_axes", "t"}});
      float* const unscaled = unit;
      run_op(
          "tensor_op",
          {rows.matrix(d_out), rows.per_column(gamma), rows.matrix(unscaled), rows.matrix(spare)},
          {{"main", "mul"}, {"in0_axes", "te"}, {"in1_axes", "e"}, {"out_axes", "te"}, {"bias_axes", "te"}});
      float* result = rows.place_in(scratch_d_input, spare);
      rows.by_row("mul", unscaled, rstd + rows.first, result);
      rows.narrow(result, scratch_d_input, d_input);
    }
  }
};

void normalise(const char* function, const Forward& call, int tokens, int width, int stride) {
  if (!all_given(call.input, call.output, call.scratch_input, call.scratch_output) || tokens < 1 || width < 1)
    return;
  guard(function, [&] { call.run(Slice(tokens, width, stride)); });
}

}  // namespace
}  // namespace ck::compat

using namespace ck::compat;

void layernorm_forward_rolled_slice_bf16(const uint16_t* __restrict input_slice_base,
                                         const float* __restrict gamma, const float* __restrict beta,
                                         uint16_t* __restrict output_slice_base,
                                         float* __restrict mean_cache_slice,
                                         float* __restrict rstd_cache_slice, int num_tokens_in_slice,
                                         int d_model, int aligned_embed_dim, float eps, float* scratch_input,
                                         float* scratch_output) {
  normalise(__func__,
            {input_slice_base, gamma, beta, output_slice_base, mean_cache_slice, rstd_cache_slice, eps,
             scratch_input, scratch_output},
            num_tokens_in_slice, d_model, aligned_embed_dim);
}

void layernorm_forward_unrolled_slice_bf16(const uint16_t* __restrict input_slice_base,
                                           const float* __restrict gamma, const float* __restrict beta,
                                           uint16_t* __restrict output_slice_base,
                                           float* __restrict mean_cache_slice,
                                           float* __restrict rstd_cache_slice, int num_tokens_in_slice,
                                           int d_model, float eps, float* scratch_input,
                                           float* scratch_output) {
  normalise(__func__,
            {input_slice_base, gamma, beta, output_slice_base, mean_cache_slice, rstd_cache_slice, eps,
             scratch_input, scratch_output},
            num_tokens_in_slice, d_model, d_model);
}

void layernorm_backward_kernel_bf16(const uint16_t* d_output, const uint16_t* input, const float* gamma,
                                    const float* mean, const float* rstd, uint16_t* d_input, float* d_gamma,
                                    float* d_beta, int tokens, int d_model, int aligned_embed_dim,
                                    float* scratch_d_output, float* scratch_input, float* scratch_d_input) {
  if (!all_given(d_output, input, gamma, mean, rstd, scratch_d_output, scratch_input, scratch_d_input) ||
      tokens < 1 || d_model < 1)
    return;
  const Backward call{d_output,         input,         gamma,          mean, rstd, d_input, d_gamma, d_beta,
                      scratch_d_output, scratch_input, scratch_d_input};
  guard(__func__, [&] { call.run(Slice(tokens, d_model, aligned_embed_dim)); });
}
