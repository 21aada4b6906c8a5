// The gradients of packed attention. `stage` takes one query head of one sequence at a time, in blocks
// of queries, and computes each block's weights again. `run` then sums the heads that share a KV head.
#include <ckernel/training_ops.h>

#include "sdk/attention.hpp"
#include "simd/attention/softmax.hpp"
#include "simd/training/mask.hpp"
#include "simd/training/matrix_product.hpp"

namespace ck::simd {
namespace {

constexpr int64_t block_queries = 8 * tile_rows;
/// An item of `stage` is a head, and the sequences that start within this many rows.
constexpr int64_t item_rows = 16;

/// Every query head's own gradients of q, k, v and its sink, in shared scratch.
class HeadGradients {
 public:
  enum Part { d_q, d_k, d_v, parts };

  HeadGradients(const ck_node* node, void* shared)
      : op_(node), rows_(node->loops[0]), data_(static_cast<float*>(shared)) {}

  int64_t stride() const { return round_up(op_.head_dim, panel_width); }
  int64_t bytes() const { return op_.heads * rows_ * (parts * stride() + 1) * int64_t{sizeof(float)}; }
  float& d_sink(int64_t head, int64_t t) const { return at(op_.heads, d_q, 0)[head * rows_ + t]; }
  float* at(int64_t head, Part part, int64_t t) const {
    return data_ + ((head * parts + part) * rows_ + t) * stride();
  }

 private:
  Heads op_;
  int64_t rows_;
  float* data_;
};

class HeadBackward {
 public:
  /// Lays out the workspace for sequences of up to `length` rows.
  HeadBackward(const ck_node* node, void* shared, void* workspace, int64_t length)
      : node_(node),
        op_(node, CK_PACKED_BACKWARD_SINKS),
        out_(node, shared),
        scratch_(workspace),
        stride_(round_up(length, band_rows) + 16) {
    const auto packed = [&](int64_t rows) {
      const Factor factor{nullptr, CK_FP32, rows, op_.head_dim};
      return scratch_.take<std::byte>(
          std::max(VectorProduct::right_bytes(factor), VectorProduct::right_bytes(factor.flipped())));
    };
    keys_.data = packed(length);
    flipped_keys_.data = packed(length);
    values_.data = packed(length);
    block_ = packed(block_queries);
    weights_ = scratch_.take(block_queries * stride_);
    d_scores_ = scratch_.take(block_queries * stride_);
  }

  int64_t workspace_bytes() const { return scratch_.used(); }

  void differentiate(int64_t head, int64_t start, int64_t length) {
    head_ = head;
    start_ = start;
    const Factor keys = rows(CK_PACKED_BACKWARD_K, head / op_.group, 0, length);
    keys_ = pack_right<VectorProduct>(keys, keys_.data);
    flipped_keys_ = pack_right<VectorProduct>(keys.flipped(), flipped_keys_.data);
    values_ =
        pack_right<VectorProduct>(rows(CK_PACKED_BACKWARD_V, head / op_.group, 0, length), values_.data);
    for (const auto part : {HeadGradients::d_k, HeadGradients::d_v})
      std::fill_n(out_.at(head, part, start), length * out_.stride(), 0.0F);

    for (first_query_ = 0; first_query_ < length; first_query_ += block_queries) {
      const int64_t count = std::min(block_queries, length - first_query_);
      const Factor queries = rows(CK_PACKED_BACKWARD_Q, head, first_query_, count);
      const Factor d_out = rows(CK_PACKED_BACKWARD_D_OUT, head, first_query_, count);
      for (int64_t r = 0; r < count; r += tile_rows) differentiate_queries(queries, d_out, r);
      add_to_keys(HeadGradients::d_k, d_scores_, queries);
      add_to_keys(HeadGradients::d_v, weights_, d_out);
    }
  }

 private:
  // From here on, queries and keys are numbered within the sequence.
  Factor rows(int arg, int64_t head, int64_t first, int64_t count) const {
    const ck_tensor* tensor = node_->args[arg];
    return {row(tensor, start_ + first) + head * op_.head_dim, CK_FP32, count, op_.head_dim, columns(tensor)};
  }
  int64_t first_seen(int64_t query) const {
    return op_.window == 0 ? 0 : std::max<int64_t>(0, query + 1 - op_.window);
  }
  int64_t first_key() const { return first_seen(first_query_) / panel_width * panel_width; }

  void differentiate_queries(const Factor& queries, const Factor& d_out, int64_t r) const {
    const int64_t count = std::min<int64_t>(tile_rows, queries.size - r);
    const Columns keys{first_key(), first_query_ + r + count - first_key()};
    float* const weights = weights_ + r * stride_;
    float* const d_scores = d_scores_ + r * stride_;
    VectorProduct::multiply({queries}, keys_, keys, {r, count, 0, op_.head_dim, weights, stride_});
    VectorProduct::multiply({d_out}, values_, keys, {r, count, 0, op_.head_dim, d_scores, stride_});
    for (int64_t i = 0; i < count; ++i) {
      // A tile of keys reaches at most this far past the tile's last query.
      const int64_t padded = round_up(keys.count + tile_rows, lanes);
      differentiate_softmax(first_query_ + r + i, weights + i * stride_, d_scores + i * stride_, padded);
    }
    multiply({.rows = count,
              .panels = out_.stride() / panel_width,
              .depth = keys.count,
              .a = d_scores,
              .a_stride = stride_,
              .b_dtype = CK_FP32,
              .b = flipped_keys_.data + keys.first * panel_width * sizeof(float),
              .b_stride = VectorProduct::panel_bytes(flipped_keys_.factor),
              .c = out_.at(head_, HeadGradients::d_q, start_ + first_query_ + r),
              .c_stride = out_.stride()});
  }

  /// Turns scores into weights, and the weights' gradients into those of the scores.
  void differentiate_softmax(int64_t query, float* weights, float* d_scores, int64_t padded) const {
    const int64_t first = first_seen(query) - first_key();
    const int64_t end = query + 1 - first_key();
    const Vec scale = splat(static_cast<float>(op_.scale * std::numbers::log2e));
    const Vec hidden = splat(-std::numeric_limits<float>::infinity());
    const auto if_seen = [&](int64_t i, Vec value, Vec otherwise) {
      if (i >= first && i + lanes <= end) return value;
      const Vec key = lane_numbers() + splat(static_cast<float>(i));
      value = if_less(key, splat(static_cast<float>(first)), otherwise, value);
      return if_less(key, splat(static_cast<float>(end)), value, otherwise);
    };
    const Mask mask = op_.dropout.is_on() ? op_.dropout.of_row(start_ + query).part(head_) : Mask();
    const auto kept = [&](int64_t i, Vec value) {
      return op_.dropout.is_on() ? value * mask_from<-1>(mask, end - 1 - i) : value;
    };
    const Vec sink = splat(op_.sink(head_) * log2_e);
    Vec highest = sink;
    for (int64_t i = 0; i < padded; i += lanes) {
      const Vec score = if_seen(i, load(weights + i) * scale, hidden);
      store(weights + i, score);
      highest = max(score, highest);
    }
    highest = splat(max_of_lanes(highest));
    Vec total = splat(0);
    Vec mean = splat(0);
    for (int64_t i = 0; i < padded; i += lanes) {
      const Vec power = exp2(load(weights + i) - highest);
      const Vec d_weight = if_seen(i, kept(i, load(d_scores + i)), splat(0));
      store(weights + i, power);
      store(d_scores + i, d_weight);
      total = total + power;
      mean = fma(power, d_weight, mean);
    }
    const Vec sink_power = exp2(sink - highest);
    const Vec share = splat(1 / (sum_of_lanes(total) + first_lane(sink_power)));
    mean = splat(sum_of_lanes(mean)) * share;
    out_.d_sink(head_, start_ + query) = -first_lane(sink_power * share * mean);
    for (int64_t i = 0; i < padded; i += lanes) {
      const Vec weight = load(weights + i) * share;
      store(weights + i, kept(i, weight));
      store(d_scores + i, weight * (load(d_scores + i) - mean) * splat(static_cast<float>(op_.scale)));
    }
  }

  /// part[key] += the sum over the block's queries of by_query[query, key] * values[query].
  void add_to_keys(HeadGradients::Part part, const float* by_query, const Factor& values) const {
    const Packed right = pack_right<VectorProduct>(values.flipped(), block_);
    const int64_t end = first_query_ + values.size;
    for (int64_t key = first_key(); key < end; key += tile_rows) {
      const int64_t skipped = std::max<int64_t>(0, key - first_query_);
      multiply({.rows = std::min<int64_t>(tile_rows, end - key),
                .panels = out_.stride() / panel_width,
                .depth = values.size - skipped,
                .a = by_query + skipped * stride_ + key - first_key(),
                .a_stride = stride_,
                .b_dtype = CK_FP32,
                .b = right.data + skipped * panel_width * sizeof(float),
                .b_stride = VectorProduct::panel_bytes(right.factor),
                .c = out_.at(head_, part, start_ + key),
                .c_stride = out_.stride(),
                .accumulate = true,
                .a_transposed = true});
    }
  }

  const ck_node* node_;
  CachelessAttention op_;
  HeadGradients out_;
  Scratch scratch_;
  int64_t stride_;
  Packed keys_{}, flipped_keys_{}, values_{};
  std::byte* block_;
  /// For each query of the block, from first_key() on.
  float* weights_;
  float* d_scores_;
  int64_t head_ = 0;
  int64_t start_ = 0;
  int64_t first_query_ = 0;
};

const char* plan_backward(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  plan->stage_items = Heads(node).heads * ceil_div(node->loops[0], item_rows);
  plan->shared_bytes = HeadGradients(node, nullptr).bytes();
  plan->workspace_bytes = HeadBackward(node, nullptr, nullptr, node->loops[0]).workspace_bytes();
  return nullptr;
}

void differentiate_heads(const ck_call* call) {
  const CachelessAttention op(call->node, CK_PACKED_BACKWARD_SINKS);
  const int64_t rows = call->node->loops[0];
  const int64_t items_per_head = ceil_div(rows, item_rows);
  for (int64_t item = call->begin[0]; item < call->end[0]; ++item) {
    const int64_t first = item % items_per_head * item_rows;
    for (int64_t t = first; t < std::min(rows, first + item_rows); ++t) {
      if (!op.starts_sequence(t)) continue;
      int64_t length = 1;
      while (t + length < rows && !op.starts_sequence(t + length)) ++length;
      HeadBackward(call->node, call->shared, call->workspace, length)
          .differentiate(item / items_per_head, t, length);
    }
  }
}

void sum_heads(const ck_call* call) {
  const Heads op(call->node);
  const HeadGradients gradients(call->node, call->shared);
  const ck_tensor* d_sinks = call->node->args[CK_PACKED_BACKWARD_D_SINKS];
  for (int64_t head = 0; head < op.heads; ++head) {
    for (int64_t t = call->begin[0]; t < call->end[0] && d_sinks != nullptr; ++t)
      row(d_sinks, t)[head] = gradients.d_sink(head, t);
    for (const auto part : {HeadGradients::d_q, HeadGradients::d_k, HeadGradients::d_v}) {
      const int64_t group = part == HeadGradients::d_q ? 1 : op.group;
      for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
        const float* own = gradients.at(head, part, t);
        float* sum =
            row(call->node->args[int{CK_PACKED_BACKWARD_D_Q} + part], t) + head / group * op.head_dim;
        sweep(op.head_dim, [&](auto at) {
          at.store(sum, head % group == 0 ? at.load(own) : at.load(sum) + at.load(own));
        });
      }
    }
  }
}

}  // namespace

constinit const ck_kernel packed_attention_backward =
    vector_kernel("packed_attention_backward", takes_packed_backward,
                  {.attr_count = 5, .plan = plan_backward, .stage = differentiate_heads, .run = sum_heads});

}  // namespace ck::simd
