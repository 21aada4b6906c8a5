// A call takes its channels through all rows. The last rows of x lie in a ring in the workspace.
#include <algorithm>

#include "sdk/recurrent.hpp"
#include "simd/kernels.hpp"
#include "simd/math.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

// Rows lie far apart, so a call should read several cache lines of each.
constexpr int64_t conv_tile = 128;
constexpr int64_t conv_block = 4 * conv_tile;
constexpr int64_t conv_rows_ahead = 4;

size_t tap_bytes(const ck_tensor* weight) {
  return round_up(weight->shape[0], lanes) * weight->shape[1] * sizeof(float);
}

void pack_taps(const ck_tensor* band, void* packed) {
  for (int64_t c = 0; c < band->shape[0]; ++c) {
    for (int64_t k = 0; k < columns(band); ++k) static_cast<float*>(packed)[k * lanes + c] = row(band, c)[k];
  }
}

/// For each vector of channels, a vector for each tap.
constexpr ck_layout tap_layout{sizeof(ck_layout), "taps", tap_bytes, lanes, pack_taps};

const char* plan_convolution(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  if (const char* refusal = check_function(host, node, plan)) return refusal;
  plan->tiles[0] = conv_tile;
  plan->max_blocks[0] = conv_block;
  plan->workspace_bytes = (node->args[CK_RECURRENT_STATE]->shape[1] + 1) * conv_block * sizeof(float) +
                          columns(node->args[CK_CONV_WEIGHT]) * sizeof(float*);
  return request_layout(node, plan, CK_CONV_WEIGHT, tap_layout);
}

class Convolution {
 public:
  explicit Convolution(const ck_call* call)
      : node_(call->node),
        first_(call->begin[0]),
        count_(call->end[0] - first_),
        kept_(node_->args[CK_RECURRENT_STATE]->shape[1]),
        taps_(columns(node_->args[CK_CONV_WEIGHT])),
        ring_(static_cast<float*>(call->workspace)),
        tapped_(reinterpret_cast<const float**>(ring_ + (kept_ + 1) * conv_block)) {}

  void recall(int64_t slot, bool afresh) {
    for (int64_t i = 0; i < kept_; ++i) {
      if (afresh) {
        std::fill_n(aged(kept_ - 1 - i), count_, 0.0F);
      } else {
        std::copy_n(part(CK_RECURRENT_STATE, slot * kept_ + i), count_, aged(kept_ - 1 - i));
      }
    }
  }

  void keep(int64_t slot) const {
    for (int64_t i = 0; i < kept_; ++i)
      std::copy_n(aged(kept_ - 1 - i), count_, part(CK_RECURRENT_STATE, slot * kept_ + i));
  }

  void fetch(int64_t t) const {
    for (const int arg : {int{CK_RECURRENT_INPUT}, int{CK_CONV_BEFORE}, int{CK_CONV_AFTER}}) {
      if (node_->args[arg] != nullptr) prefetch(part(arg, t), count_);
    }
    prefetch(part(CK_RECURRENT_OUT, t), count_);
  }

  void add_row(int64_t t) {
    newest_ = newest_ == kept_ ? 0 : newest_ + 1;
    for (int64_t k = 0; k < taps_; ++k)
      tapped_[k] = aged((taps_ - 1 - k) * node_->attrs[CK_CONV_DILATION]->integer);
    float* x = aged(0);
    const float* input = part(CK_RECURRENT_INPUT, t);
    const float* before = part(CK_CONV_BEFORE, t);
    sweep(count_, [&](auto at) {
      at.store(x, before == nullptr ? at.load(input) : at.load(input) * at.load(before));
    });

    float* out = part(CK_RECURRENT_OUT, t);
    const float* bias = part(CK_CONV_BIAS, 0);
    const float* after = part(CK_CONV_AFTER, t);
    const float* weights = row(node_->args[CK_CONV_WEIGHT], first_);
    const auto* tapped = tapped_;
    const int64_t taps = taps_;
    sweep(count_, [&](auto at) {
      Vec sum = bias == nullptr ? splat(0) : at.load(bias);
      for (int64_t k = 0; k < taps; ++k)
        sum = fma(load(weights + at.offset * taps + k * lanes), at.load(tapped[k]), sum);
      at.store(out, sum);
    });
    with_function(node_->attrs[CK_CONV_ACTIVATION]->integer, [&](auto activate) {
      sweep(count_, [&](auto at) {
        const Vec value = activate(at.load(out));
        at.store(out, after == nullptr ? value : value * at.load(after));
      });
    });
  }

 private:
  /// The call's channels in a row of an argument, or null for an absent one.
  float* part(int arg, int64_t index) const {
    return node_->args[arg] == nullptr ? nullptr : row(node_->args[arg], index) + first_;
  }
  float* aged(int64_t age) const {
    return ring_ + (newest_ >= age ? newest_ - age : newest_ - age + kept_ + 1) * conv_block;
  }

  const ck_node* node_;
  int64_t first_;
  int64_t count_;
  int64_t kept_;
  int64_t taps_;
  float* ring_;
  /// For each tap: its row of the ring.
  const float** tapped_;
  int64_t newest_ = 0;
};

void run_convolution(const ck_call* call) {
  const SequenceRows step(call->node);
  Convolution convolution(call);
  for (int64_t first = 0, end = 0; first < step.rows; first = end) {
    end = step.end_of_run(first, step.rows);
    convolution.recall(step.slot(first), step.starts_afresh(first));
    for (int64_t t = first; t < end; ++t) {
      if (t + conv_rows_ahead < step.rows) convolution.fetch(t + conv_rows_ahead);
      convolution.add_row(t);
    }
    convolution.keep(step.slot(first));
  }
}

}  // namespace

constinit const ck_kernel causal_conv = vector_kernel(
    "causal_conv", takes_recurrent,
    {.attr_count = 2, .plan = plan_convolution, .run = run_convolution, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::simd
