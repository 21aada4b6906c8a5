// The convolution of training. A call takes a block of channels down its rows. The workspace holds a row of
// weights for each tap, and rings of the last rows: of x, and on the way back of the sums' gradients too. A
// row's d_x is written as soon as the last row that reads it has passed.
#include <bit>

#include "sdk/packed_recurrent.hpp"
#include "simd/kernels.hpp"
#include "simd/math.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

// Rows lie far apart, so a call should read several cache lines of each.
constexpr int64_t channel_tile = 128;
constexpr int64_t channel_block = 2 * channel_tile;
// A call lays out the weights for itself, which fewer rows would not repay.
constexpr int64_t row_tile = 64;
constexpr int64_t rows_fetched_ahead = 4;

class ChannelBlock {
 public:
  /// The weights, their gradients, the bias's gradient, a row of sums and the two rings.
  static size_t workspace_bytes(const PackedConv& conv) {
    return 2 * (conv.taps + 1 + ring_rows(conv)) * channel_block * sizeof(float);
  }

  ChannelBlock(const ck_call* call, int loop)
      : conv_(call->node),
        first_(call->begin[loop]),
        count_(call->end[loop] - first_),
        ring_rows_(ring_rows(conv_)),
        weights_(static_cast<float*>(call->workspace)),
        d_weights_(weights_ + conv_.taps * channel_block),
        sums_(d_weights_ + (conv_.taps + 1) * channel_block) {
    for (int64_t c = 0; c < count_; ++c) {
      for (int64_t k = 0; k < conv_.taps; ++k)
        weights_[k * channel_block + c] = row(conv_.args[CK_PACKED_CONV_WEIGHT], first_ + c)[k];
    }
  }

  void convolve(int64_t first, int64_t end) const {
    for (int64_t t = std::max<int64_t>(0, first - conv_.age(0)); t < first; ++t) take_row(t);
    for (int64_t t = first; t < end; ++t) {
      if (t + rows_fetched_ahead < end) fetch(t + rows_fetched_ahead);
      take_row(t);
      sum_taps(t);
      float* const out = part(CK_RECURRENT_OUT, t);
      const float* const after = part(CK_PACKED_CONV_AFTER, t);
      with_function(conv_.function, [&](auto activate) {
        sweep(count_, [&](auto at) { at.store(out, times(activate(at.load(sums_)), after, at)); });
      });
    }
  }

  void differentiate() const {
    std::fill_n(d_weights_, (conv_.taps + 1) * channel_block, 0.0F);
    for (int64_t first = 0, end = 0; first < conv_.rows; first = end) {
      end = conv_.end_of_run(first, conv_.rows);
      int64_t finished = first;
      for (int64_t t = first; t < end; ++t) {
        if (t + rows_fetched_ahead < conv_.rows) fetch(t + rows_fetched_ahead);
        take_row(t);
        sum_taps(t);
        differentiate_sums(t);
        if (t - finished == conv_.age(0)) finish_row(finished++, end);
      }
      while (finished < end) finish_row(finished++, end);
    }
    add_to_running_sums();
  }

 private:
  static int64_t ring_rows(const PackedConv& conv) {
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::min(conv.age(0) + 1, conv.rows))));
  }
  static Vec times(Vec value, const float* factors, auto at) {
    return factors == nullptr ? value : value * at.load(factors);
  }

  /// The call's channels in a row of an argument, or null for an absent one.
  float* part(int arg, int64_t t) const {
    return conv_.args[arg] == nullptr ? nullptr : row(conv_.args[arg], t) + first_;
  }
  float* x(int64_t t) const { return sums_ + (1 + (t & (ring_rows_ - 1))) * channel_block; }
  float* d_sums(int64_t t) const { return x(t) + ring_rows_ * channel_block; }
  void add_products(float* sums, const float* a, const float* b) const {
    sweep(count_, [&](auto at) { at.store(sums, fma(at.load(a), at.load(b), at.load(sums))); });
  }

  void fetch(int64_t t) const {
    for (const int arg : {int{CK_RECURRENT_INPUT}, int{CK_RECURRENT_OUT}, int{CK_PACKED_CONV_BEFORE},
                          int{CK_PACKED_CONV_AFTER}}) {
      if (conv_.args[arg] != nullptr) prefetch(part(arg, t), count_);
    }
  }

  void take_row(int64_t t) const {
    const float* const input = part(CK_RECURRENT_INPUT, t);
    const float* const before = part(CK_PACKED_CONV_BEFORE, t);
    sweep(count_, [&, to = x(t)](auto at) { at.store(to, times(at.load(input), before, at)); });
  }

  void sum_taps(int64_t t) const {
    const float* const bias = part(CK_PACKED_CONV_BIAS, 0);
    bias == nullptr ? std::fill_n(sums_, count_, 0.0F) : std::copy_n(bias, count_, sums_);
    for (int64_t k = conv_.first_tap(t); k < conv_.taps; ++k)
      add_products(sums_, weights_ + k * channel_block, x(t - conv_.age(k)));
  }

  void differentiate_sums(int64_t t) const {
    const float* const d_out = part(CK_RECURRENT_D_OUT, t);
    const float* const after = part(CK_PACKED_CONV_AFTER, t);
    float* const d_after = part(CK_CONV_BACKWARD_D_AFTER, t);
    float* const d_sum = d_sums(t);
    float* const d_bias = d_weights_ + conv_.taps * channel_block;
    prefetch(part(CK_CONV_BACKWARD_D_INPUT, t), count_);
    with_tangent(conv_.function, [&](auto tangent_at) {
      sweep(count_, [&](auto at) {
        const auto [value, slope] = tangent_at(at.load(sums_));
        const Vec gradient = times(at.load(d_out), after, at) * slope;
        at.store(d_sum, gradient);
        at.store(d_bias, at.load(d_bias) + gradient);
        if (d_after != nullptr) at.store(d_after, at.load(d_out) * value);
      });
    });
    if (conv_.args[CK_CONV_BACKWARD_D_WEIGHT] == nullptr) return;
    for (int64_t k = conv_.first_tap(t); k < conv_.taps; ++k)
      add_products(d_weights_ + k * channel_block, d_sum, x(t - conv_.age(k)));
  }

  /// `end` is that of its sequence.
  void finish_row(int64_t t, int64_t end) const {
    std::fill_n(sums_, count_, 0.0F);
    for (int64_t k = conv_.taps - 1; k >= 0 && t + conv_.age(k) < end; --k)
      add_products(sums_, weights_ + k * channel_block, d_sums(t + conv_.age(k)));
    const auto write = [&](int gradient, int factor) {
      float* const to = part(gradient, t);
      const float* const factors = part(factor, t);
      if (to != nullptr) sweep(count_, [&](auto at) { at.store(to, times(at.load(sums_), factors, at)); });
    };
    write(CK_CONV_BACKWARD_D_INPUT, CK_PACKED_CONV_BEFORE);
    write(CK_CONV_BACKWARD_D_BEFORE, CK_RECURRENT_INPUT);
  }

  void add_to_running_sums() const {
    float* const d_bias = part(CK_CONV_BACKWARD_D_BIAS, 0);
    for (int64_t c = 0; c < count_; ++c) {
      if (d_bias != nullptr) d_bias[c] += d_weights_[conv_.taps * channel_block + c];
      float* const d_weight = row(conv_.args[CK_CONV_BACKWARD_D_WEIGHT], first_ + c);
      for (int64_t k = 0; d_weight != nullptr && k < conv_.taps; ++k)
        d_weight[k] += d_weights_[k * channel_block + c];
    }
  }

  PackedConv conv_;
  int64_t first_;
  int64_t count_;
  /// A power of two.
  int64_t ring_rows_;
  float* weights_;
  /// The bias's gradient is their last row.
  float* d_weights_;
  /// The rings follow.
  float* sums_;
};

/// `Loop` is that of the channels.
template <int Loop>
const char* plan_channels(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  plan->tiles[0] = row_tile;
  plan->tiles[Loop] = channel_tile;
  plan->max_blocks[Loop] = channel_block;
  plan->workspace_bytes = ChannelBlock::workspace_bytes(PackedConv(node));
  return check_function(host, node, plan);
}

void run_packed_conv(const ck_call* call) { ChannelBlock(call, 1).convolve(call->begin[0], call->end[0]); }
void run_conv_backward(const ck_call* call) { ChannelBlock(call, 0).differentiate(); }

}  // namespace

constinit const ck_kernel packed_conv =
    vector_kernel("packed_conv", takes_packed_recurrent,
                  {.attr_count = 2, .plan = plan_channels<1>, .run = run_packed_conv});
constinit const ck_kernel packed_conv_backward =
    vector_kernel("packed_conv_backward", takes_conv_backward,
                  {.attr_count = 2, .plan = plan_channels<0>, .run = run_conv_backward});

}  // namespace ck::simd
