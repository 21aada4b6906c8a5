// The delta rule and Mamba-2, token by token, so that no bit depends on where a step ends. A chunk of one
// head's tokens is gathered into the workspace, each strip of the state goes through it, and the outputs,
// which take the values' place, are copied out.
#include <algorithm>
#include <cmath>

#include "sdk/recurrent.hpp"
#include "simd/kernels.hpp"
#include "simd/recurrent/strip.hpp"
#include "simd/recurrent/vectors.hpp"

namespace ck::simd {
namespace {

constexpr int64_t scan_chunk = 64;
// A call gathers keys and queries for itself, which fewer columns would not repay.
constexpr int64_t scan_tile = 64;
constexpr int64_t scan_rows_ahead = 4;

size_t strip_bytes(const ck_tensor* state) {
  const int64_t* shape = state->shape;
  return shape[0] * shape[1] * round_up(shape[2], strip_ways) * round_up(shape[3], strip_width) *
         sizeof(float);
}

/// [slots, heads, strips, rows, strip_width]
constexpr ck_layout strip_layout{sizeof(ck_layout), "strips", strip_bytes};

/// Where a token's numbers lie in its piece of the workspace. Each part is padded with zeros.
struct TokenPlaces {
  explicit TokenPlaces(const Scan& scan)
      : query(round_up(scan.depth, strip_width)),
        value(2 * query),
        decay(value + round_up(scan.width, strip_width)),
        gain(decay + 1),
        size(decay + strip_width) {}

  static constexpr int64_t key = 0;
  int64_t query;
  int64_t value;
  int64_t decay;
  /// The delta rule's beta, or Mamba-2's step.
  int64_t gain;
  int64_t size;
};

const char* plan_scan(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const Scan scan(node);
  plan->tiles[0] = scan.width % scan_tile == 0 ? scan_tile : scan.width;
  plan->layouts[CK_RECURRENT_STATE] = &strip_layout;
  plan->workspace_bytes = std::min(scan.rows, scan_chunk) * TokenPlaces(scan).size * sizeof(float);
  return nullptr;
}

const char* plan_delta(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  const char* refusal = check_key_order(host, node, plan);
  return refusal != nullptr ? refusal : plan_scan(host, node, plan);
}

void copy_padded(const float* from, int64_t count, float factor, float* to) {
  if (count % strip_width != 0) std::fill_n(to + count / strip_width * strip_width, strip_width, 0.0F);
  sweep(count, [&](auto at) { at.store(to, at.load(from) * splat(factor)); });
}

/// Some rows of a step.
template <class Rule>
class ScanChunk {
 public:
  ScanChunk(const Rule& scan, void* workspace, int64_t first, int64_t end)
      : scan_(scan), at_(scan), tokens_(static_cast<float*>(workspace)), first_(first), end_(end) {}

  /// For `count` of a head's columns.
  void run(int64_t head, int64_t column, int64_t count) {
    if (scan_.group_of(head) != group_) gather_keys(scan_.group_of(head));
    gather_values(head, column, count);
    const int64_t strip_size = round_up(scan_.depth, strip_ways) * strip_width;
    const int64_t strips = ceil_div(scan_.width, strip_width);
    for (int64_t t = first_, end = 0; t < end_; t = end) {
      end = scan_.end_of_run(t, end_);
      float* strip = row(scan_.node->args[CK_RECURRENT_STATE]) +
                     ((scan_.slot(t) * scan_.heads + head) * strips + column / strip_width) * strip_size;
      for (int64_t done = 0; done < count; done += strip_width, strip += strip_size) {
        if (scan_.starts_afresh(t)) std::fill_n(strip, strip_size, 0.0F);
        scan_strip(strip, head, at_.value + done, t, end);
      }
    }
    for (int64_t t = first_; t < end_; ++t) {
      const auto out = [&](int64_t index) {
        return row(scan_.node->args[CK_RECURRENT_OUT], index) + head * scan_.width + column;
      };
      if (t + scan_rows_ahead < end_) prefetch(out(t + scan_rows_ahead), count);
      sweep(count, [from = token(t) + at_.value, to = out(t)](auto at) { at.store(to, at.load(from)); });
    }
  }

 private:
  float* token(int64_t t) const { return tokens_ + (t - first_) * at_.size; }

  void gather_keys(int64_t group) {
    group_ = group;
    const int64_t depth = scan_.depth;
    for (int64_t t = first_; t < end_; ++t) {
      if (t + scan_rows_ahead < end_) {
        prefetch(scan_.key(t + scan_rows_ahead, group), depth);
        prefetch(scan_.query(t + scan_rows_ahead, group), depth);
      }
      const float* key = scan_.key(t, group);
      const float* query = scan_.query(t, group);
      float key_factor = 1;
      float query_factor = 1;
      if constexpr (Rule::is_delta) {
        key_factor = inverse_length(key, depth, scan_.eps());
        query_factor = inverse_length(query, depth, scan_.eps()) / std::sqrt(static_cast<float>(depth));
      }
      copy_padded(key, depth, key_factor, token(t) + TokenPlaces::key);
      copy_padded(query, depth, query_factor, token(t) + at_.query);
    }
  }

  void gather_values(int64_t head, int64_t column, int64_t count) const {
    for (int64_t t = first_; t < end_; ++t) {
      if (t + scan_rows_ahead < end_) prefetch(scan_.value(t + scan_rows_ahead, head) + column, count);
      copy_padded(scan_.value(t, head) + column, count, 1, token(t) + at_.value);
      if constexpr (Rule::is_delta) {
        token(t)[at_.gain] = scan_.beta(t, head);
        token(t)[at_.decay] = scan_.decay(head, scan_.unlimited_step(t, head));
      } else {
        token(t)[at_.gain] = scan_.step(t, head);
        token(t)[at_.decay] = scan_.decay(head, token(t)[at_.gain]);
      }
    }
  }

  // The pass that updates the state for one token also reads it with the next one's key.
  [[gnu::noinline]] void scan_strip(float* strip, int64_t head, int64_t value_at, int64_t first,
                                    int64_t end) const {
    const int64_t depth = round_up(scan_.depth, strip_ways);
    StripPass pass{.next_key = token(first) + TokenPlaces::key};
    if constexpr (Rule::is_delta) pass_over_strip<StripWork{.recalls = true}>(strip, depth, pass);
    for (int64_t t = first; t < end; ++t) {
      float* own = token(t);
      pass.decay = own[at_.decay];
      pass.key = own + TokenPlaces::key;
      pass.query = own + at_.query;
      pass.next_key = pass.key + at_.size;
      unrolled<strip_vectors>([&](int v) __attribute__((always_inline)) {
        Vec value = load(own + value_at + v * lanes);
        if constexpr (Rule::is_delta) value = fma(splat(-pass.decay), pass.recalled[v], value);
        pass.change[v] = splat(own[at_.gain]) * value;
      });
      if (t + 1 < end) {
        pass_over_strip<StripWork{.advances = true, .recalls = Rule::is_delta}>(strip, depth, pass);
      } else {
        pass_over_strip<StripWork{.advances = true, .fetches = true}>(strip, depth, pass);
      }
      unrolled<strip_vectors>([&](int v) __attribute__((always_inline)) {
        float* value = own + value_at + v * lanes;
        if constexpr (!Rule::is_delta) pass.out[v] = fma(splat(scan_.skip(head)), load(value), pass.out[v]);
        store(value, pass.out[v]);
      });
    }
  }

  const Rule& scan_;
  TokenPlaces at_;
  float* tokens_;
  int64_t first_;
  int64_t end_;
  /// Whose keys and queries the workspace holds.
  int64_t group_ = -1;
};

template <class Rule>
void run_scan(const ck_call* call) {
  // State that decays would pass through the subnormals, which are very slow on some CPUs.
  const uint32_t mode = flush_subnormals();
  const Rule scan(call->node);
  for (int64_t first = 0; first < scan.rows; first += scan_chunk) {
    ScanChunk<Rule> chunk(scan, call->workspace, first, std::min(scan.rows, first + scan_chunk));
    for (int64_t w = call->begin[0], count = 0; w < call->end[0]; w += count) {
      count = std::min(call->end[0] - w, scan.width - w % scan.width);
      chunk.run(w / scan.width, w % scan.width, count);
    }
  }
  restore_float_mode(mode);
}

}  // namespace

constinit const ck_kernel gated_delta = vector_kernel(
    "gated_delta", takes_recurrent,
    {.attr_count = 2, .plan = plan_delta, .run = run_scan<DeltaScan>, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel mamba2_scan = vector_kernel(
    "mamba2_scan", takes_recurrent,
    {.attr_count = 2, .plan = plan_scan, .run = run_scan<Mamba2Scan>, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::simd
