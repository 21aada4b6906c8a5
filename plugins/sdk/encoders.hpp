// For the ops of <ckernel/encoder_ops.h>.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include <ckernel/encoder_ops.h>

#include "sdk/attention.hpp"

namespace ck::sdk {

/// A node of "encoder_attention". Its slots are the rows of k and v.
struct EncoderAttention : Heads {
  explicit EncoderAttention(const ck_node* node)
      : Heads(node),
        rows(node->args[CK_ATTENTION_Q]->shape[0]),
        causal(node->attrs[CK_ENCODER_ATTENTION_CAUSAL]->integer != 0) {}

  /// The rows of the text that row t belongs to. It takes time in proportion to their number.
  Slots text_of(int64_t t) const {
    Slots text{t, t + 1};
    while (text.first > 0 && positions[text.first] != 0) --text.first;
    while (text.end < rows && positions[text.end] != 0) ++text.end;
    return text;
  }

  Slots seen_by(int64_t t, Slots text) const {
    const int64_t reach = window == 0 ? rows : std::min(window, rows);
    return {std::max(text.first, t + 1 - reach), causal ? t + 1 : std::min(text.end, t + reach)};
  }

  int64_t rows;
  bool causal;
};

inline constexpr auto takes_encoder_attention = takes<fp32, fp32, fp32, int32, fp32>;

/// "pool" reads each row once, which is nothing beside a layer. So one kernel serves every backend.
class Pooling {
 public:
  static const char* plan(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
    plan->workspace_bytes = columns(node->args[CK_POOL_INPUT]) * sizeof(double);
    return node->attrs[CK_POOL_MODE]->integer > CK_POOL_WEIGHTED_MEAN ? "it does not know this mode"
                                                                      : nullptr;
  }

  static void run(const ck_call* call) {
    const auto* args = call->node->args;
    const auto in_range = [&](int64_t t) { return std::clamp<int64_t>(t, 0, args[CK_POOL_INPUT]->shape[0]); };
    for (int64_t s = call->begin[0]; s < call->end[0]; ++s) {
      float* out = row(args[CK_POOL_OUT], s);
      if (const ck_tensor* before = args[CK_POOL_BEFORE])
        out = std::copy_n(row(before, s), columns(before), out);
      const int32_t* span = row<const int32_t>(args[CK_POOL_SPANS], s);
      pool(call, {in_range(span[0]), in_range(span[1])}, out);
    }
  }

 private:
  static void pool(const ck_call* call, Slots span, float* out) {
    const ck_tensor* input = call->node->args[CK_POOL_INPUT];
    const int64_t mode = call->node->attrs[CK_POOL_MODE]->integer;
    if (span.first >= span.end) {
      std::fill_n(out, columns(input), 0.0F);
    } else if (mode == CK_POOL_FIRST || mode == CK_POOL_LAST) {
      std::copy_n(row(input, mode == CK_POOL_FIRST ? span.first : span.end - 1), columns(input), out);
    } else if (mode == CK_POOL_MAX) {
      take_greatest(input, span, out);
    } else {
      take_mean(call, span, out);
    }
  }

  static void take_greatest(const ck_tensor* input, Slots span, float* out) {
    const int64_t width = columns(input);
    std::fill_n(out, width, -std::numeric_limits<float>::infinity());
    for (int64_t t = span.first; t < span.end; ++t) {
      const float* x = row(input, t);
      for (int64_t i = 0; i < width; ++i) out[i] = x[i] > out[i] || std::isnan(x[i]) ? x[i] : out[i];
    }
  }

  static void take_mean(const ck_call* call, Slots span, float* out) {
    const auto* args = call->node->args;
    const int64_t mode = call->node->attrs[CK_POOL_MODE]->integer;
    const int64_t width = columns(args[CK_POOL_INPUT]);
    const int32_t* positions = row<const int32_t>(args[CK_POOL_POSITIONS]);
    auto* const sums = static_cast<double*>(call->workspace);
    std::fill_n(sums, width, 0.0);
    double total = 0;
    for (int64_t t = span.first; t < span.end; ++t) {
      const double weight = mode == CK_POOL_WEIGHTED_MEAN ? std::max(positions[t], 0) + 1.0 : 1;
      const float* x = row(args[CK_POOL_INPUT], t);
      for (int64_t i = 0; i < width; ++i) sums[i] += weight * x[i];
      total += weight;
    }
    const double factor = 1 / (mode == CK_POOL_MEAN_SQRT_LEN ? std::sqrt(total) : total);
    for (int64_t i = 0; i < width; ++i) out[i] = static_cast<float>(sums[i] * factor);
  }
};

inline constexpr auto takes_pool = takes<fp32, int32, fp32, int32, fp32>;
inline constexpr ck_kernel pool_kernel{
    .attr_count = 1, .plan = Pooling::plan, .run = Pooling::run, .flags = CK_KERNEL_BATCH_INVARIANT};

}  // namespace ck::sdk
