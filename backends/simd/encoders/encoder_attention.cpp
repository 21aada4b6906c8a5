// Attention within texts, with a query in each lane, so that softmax never sums across lanes.
//
// A batch of one text's queries is transposed into panels, [head_dim, panel_width]. Keys and values stay
// rows, and are the microkernel's other factor:
//   for each block of the text's keys, copied so that it lies together
//     for each panel
//       scores[keys, panel_width]    = keys[keys, head_dim] * queries[head_dim, panel_width]
//       an online softmax down the columns
//       sums[head_dim, panel_width] += values[keys, head_dim] transposed * weights[keys, panel_width]
// Blocks count from the text's first row, and a key that a query does not see weighs exactly 0. So a query's
// bits depend neither on its lane nor on where its text lies.
#include <algorithm>
#include <limits>
#include <utility>

#include "sdk/encoders.hpp"
#include "simd/math.hpp"
#include "simd/products/microkernel.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

constexpr int64_t block_keys = 16 * tile_rows;
constexpr int64_t batch_queries = 256;

/// Calls `body(first, rows)` for tiles of nearly equal height: a low one would wait for its own sums.
void for_each_tile(int64_t rows, const auto& body) {
  for (int64_t first = 0, left = ceil_div(rows, tile_rows); left > 0; --left) {
    const int64_t height = ceil_div(rows - first, left);
    body(first, height);
    first += height;
  }
}

/// Up to panel_width queries of one head. Each array has a line of panel_width for each of `depth` columns.
struct Panel {
  static int64_t floats(int64_t depth) { return (2 * depth + 2) * panel_width; }
  Panel(float* memory, int64_t depth)
      : queries(memory),
        sums(queries + depth * panel_width),
        highest(sums + depth * panel_width),
        total(highest + panel_width) {}

  float* queries;
  float* sums;
  /// One line each. Scores are in units of log 2, and the total is relative to the highest.
  float* highest;
  float* total;
};

/// One head of some rows of one text.
class QueryBatch {
 public:
  static size_t workspace_bytes(int64_t head_dim) {
    const int64_t depth = round_up(head_dim, lanes);
    return (block_keys * (panel_width + 2 * depth) + batch_queries / panel_width * Panel::floats(depth)) *
           sizeof(float);
  }

  QueryBatch(const ck_call* call, const EncoderAttention& op, Slots text, Slots rows, int64_t head)
      : args_(call->node->args),
        op_(op),
        text_(text),
        rows_(rows),
        head_(head),
        heads_{call->begin[1], call->end[1]},
        depth_(round_up(op.head_dim, lanes)),
        scores_(static_cast<float*>(call->workspace)),
        keys_(scores_ + block_keys * panel_width),
        values_(keys_ + block_keys * depth_) {}

  void run() const {
    for_each_panel([&](const Panel& panel, Slots rows) { start(panel, rows); });
    const Slots seen = seen_by_any(rows_);
    for (int64_t first = seen.first, end = 0; first < seen.end; first = end) {
      end = std::min(seen.end, text_.first + round_up(first - text_.first + 1, block_keys));
      copy_block(CK_ATTENTION_K, {first, end}, keys_);
      copy_block(CK_ATTENTION_V, {first, end}, values_);
      for_each_panel([&](const Panel& panel, Slots rows) { attend(panel, rows, {first, end}); });
    }
    for_each_panel([&](const Panel& panel, Slots rows) { finish(panel, rows); });
  }

 private:
  void for_each_panel(const auto& body) const {
    float* memory = values_ + block_keys * depth_;
    for (int64_t t = rows_.first; t < rows_.end; t += panel_width, memory += Panel::floats(depth_))
      body(Panel(memory, depth_), Slots{t, std::min(t + panel_width, rows_.end)});
  }

  Slots seen_by_any(Slots rows) const {
    return {op_.seen_by(rows.first, text_).first, op_.seen_by(rows.end - 1, text_).end};
  }

  // Lanes past the last row repeat its query, and are never stored.
  void start(const Panel& panel, Slots rows) const {
    const Vec scale = splat(static_cast<float>(op_.scale * std::numbers::log2e));
    const int64_t stride = columns(args_[CK_ATTENTION_Q]);
    const float* const q = row(args_[CK_ATTENTION_Q]) + head_ * op_.head_dim;
    for (int64_t lane = 0; lane < panel_width; lane += lanes) {
      sweep(op_.head_dim, [&](auto at) {
        Vec square[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i)
          square[i] = at.load(q + std::min(rows.first + lane + i, rows.end - 1) * stride) * scale;
        transpose(square);
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i)
          store(panel.queries + (at.offset + i) * panel_width + lane, square[i]);
      });
      store(panel.highest + lane, splat(std::numeric_limits<float>::lowest()));
      store(panel.total + lane, splat(0));
    }
    std::fill_n(panel.sums, depth_ * panel_width, 0.0F);
  }

  void finish(const Panel& panel, Slots rows) const {
    const int64_t stride = columns(args_[CK_ATTENTION_OUT]);
    for (int64_t lane = 0; rows.first + lane < rows.end; lane += lanes) {
      const Vec scale = splat(1) / load(panel.total + lane);
      const int64_t count = rows.end - rows.first - lane;
      float* const out = row(args_[CK_ATTENTION_OUT], rows.first + lane) + head_ * op_.head_dim;
      sweep(op_.head_dim, [&](auto at) {
        Vec square[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i)
          square[i] = load(panel.sums + (at.offset + i) * panel_width + lane) * scale;
        transpose(square);
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          if (i < count) at.store(out + i * stride, square[i]);
        }
      });
    }
  }

  void copy_block(int arg, Slots block, float* to) const {
    const int64_t stride = columns(args_[arg]);
    const int64_t width = op_.head_dim;
    const float* from = row(args_[arg], block.first) + head_ / op_.group * width;
    for (int64_t s = 0; s < block.end - block.first; ++s)
      sweep(width, [&](auto at) { at.store(to + s * depth_, at.load(from + s * stride)); });
  }

  void attend(const Panel& panel, Slots rows, Slots block) const {
    const Slots seen = seen_by_any(rows);
    const Slots keys{std::max(seen.first, block.first), std::min(seen.end, block.end)};
    const int64_t count = keys.end - keys.first;
    if (count <= 0) return;
    const int64_t skipped = (keys.first - block.first) * depth_;
    Product product{.panels = 1,
                    .depth = op_.head_dim,
                    .a_stride = depth_,
                    .b_dtype = CK_FP32,
                    .b = reinterpret_cast<const std::byte*>(panel.queries),
                    .c_stride = panel_width,
                    .fetch_ahead = 0};
    int64_t fetched = keys.first == seen.first ? rows.first : rows.end;
    for_each_tile(count, [&](int64_t first, int64_t height) {
      product.rows = height;
      product.a = keys_ + skipped + first * depth_;
      product.c = scores_ + first * panel_width;
      multiply(product);
      const int64_t due = std::min(fetched + 2, rows.end);
      fetch_ahead(std::exchange(fetched, due), due);
    });
    fetch_ahead(fetched, rows.end);
    hide_unseen(rows, keys);
    weigh(panel, count);
    product.depth = count;
    product.b = reinterpret_cast<const std::byte*>(scores_);
    product.accumulate = product.a_transposed = true;
    for_each_tile(op_.head_dim, [&](int64_t first, int64_t height) {
      product.rows = height;
      product.a = values_ + skipped + first;
      product.c = panel.sums + first * panel_width;
      multiply(product);
    });
  }

  // A head is a short piece of each row, which the hardware does not fetch ahead. So as a batch goes through
  // its own rows, it fetches as many of the next batch's.
  void fetch_ahead(int64_t first, int64_t end) const {
    const bool is_last = head_ + 1 == heads_.end;
    const int64_t head = is_last ? heads_.first : head_ + 1;
    const int64_t offset = is_last ? rows_.end - rows_.first : 0;
    for (int64_t t = first + offset; t < std::min(end + offset, op_.rows); ++t) {
      for (const int arg : {CK_ATTENTION_Q, CK_ATTENTION_OUT})
        prefetch(row(args_[arg], t) + head * op_.head_dim, op_.head_dim);
      for (const int arg : {CK_ATTENTION_K, CK_ATTENTION_V})
        prefetch(row(args_[arg], t) + head / op_.group * op_.head_dim, op_.head_dim);
    }
  }

  void hide_unseen(Slots rows, Slots keys) const {
    if (op_.window == 0 && !op_.causal) return;
    for (int64_t t = rows.first; t < rows.end; ++t) {
      const auto hide = [&](int64_t first, int64_t end) {
        for (int64_t s = std::max(first, keys.first); s < std::min(end, keys.end); ++s)
          scores_[(s - keys.first) * panel_width + t - rows.first] = -std::numeric_limits<float>::infinity();
      };
      const Slots seen = op_.seen_by(t, text_);
      hide(keys.first, seen.first);
      hide(seen.end, keys.end);
    }
  }

  /// Turns the scores of `count` keys into weights, and rescales the sums so far.
  void weigh(const Panel& panel, int64_t count) const {
    float* const end = scores_ + count * panel_width;
    Vec highest[] = {load(panel.highest), load(panel.highest + lanes)};
    for (const float* line = scores_; line != end; line += panel_width)
      unrolled<2>([&](int v) { highest[v] = max(load(line + v * lanes), highest[v]); });
    Vec total[] = {splat(0), splat(0)};
    for (float* line = scores_; line != end; line += panel_width) {
      unrolled<2>([&](int v) {
        const Vec weights = exp2(load(line + v * lanes) - highest[v]);
        store(line + v * lanes, weights);
        total[v] = total[v] + weights;
      });
    }
    unrolled<2>([&](int v) {
      const Vec decay = exp2(load(panel.highest + v * lanes) - highest[v]);
      store(panel.highest + v * lanes, highest[v]);
      store(panel.total + v * lanes, fma(load(panel.total + v * lanes), decay, total[v]));
      for (float* sums = panel.sums + v * lanes; sums < panel.highest; sums += panel_width)
        store(sums, load(sums) * decay);
    });
  }

  const ck_tensor* const* args_;
  const EncoderAttention& op_;
  Slots text_;
  Slots rows_;
  int64_t head_;
  /// Those of the call.
  Slots heads_;
  /// head_dim in whole vectors.
  int64_t depth_;
  float* scores_;
  float* keys_;
  float* values_;
};

const char* plan_attention(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  plan->tiles[0] = batch_queries / 2;
  plan->workspace_bytes = QueryBatch::workspace_bytes(Heads(node).head_dim);
  return nullptr;
}

void run_attention(const ck_call* call) {
  const EncoderAttention op(call->node);
  // Weights far below the highest, times small values, would be subnormal.
  const uint32_t mode = flush_subnormals();
  Slots text{};
  for (int64_t first = call->begin[0], end = 0; first < call->end[0]; first = end) {
    if (first >= text.end) text = op.text_of(first);
    end = std::min({first + batch_queries, text.end, call->end[0]});
    for (int64_t head = call->begin[1]; head < call->end[1]; ++head)
      QueryBatch(call, op, text, {first, end}, head).run();
  }
  restore_float_mode(mode);
}

}  // namespace

constinit const ck_kernel encoder_attention = vector_kernel(
    "encoder_attention", takes_encoder_attention,
    {.attr_count = 4, .plan = plan_attention, .run = run_attention, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::simd
