// The output head with its loss and gradients, over a method like BlockedProduct. The rows that have a
// share go through in chunks, so each logit is computed once and only a chunk's are held.
#pragma once

#include <cmath>
#include <limits>

#include <ckernel/training_ops.h>

#include "simd/math.hpp"
#include "simd/training/blocked_product.hpp"

namespace ck::simd {

template <class Method>
class CrossEntropy {
 public:
  static constexpr ck_kernel with(ck_kernel common, const char* name) {
    common.name = name;
    common.attr_count = 1;
    common.plan = plan;
    common.stage = [](const ck_call* call) {
      CrossEntropy(call->node, call->shared, call->workspace).stage(call);
    };
    common.run = [](const ck_call* call) {
      CrossEntropy(call->node, call->shared, call->workspace).copy_out(call);
    };
    return common;
  }

 private:
  // These three fix the order of the sums.
  static constexpr int64_t chunk_rows = 256;
  static constexpr int64_t block_words = 192;
  /// Each item has a run of blocks, and its own part of the input's gradient.
  static constexpr int64_t max_items = 32;
  static constexpr int64_t logits_stride = block_words + 16;

  /// The rounds of each chunk. One that lists the rows comes before all.
  enum Round { gather_round, logits_round, loss_round, gradients_round, sum_round, rounds_per_chunk };

  /// Of one row's logits in one block. `total` later becomes the factor that makes them gradients.
  struct Peak {
    float highest;
    float total;
  };

  CrossEntropy(const ck_node* node, void* shared, void* workspace)
      : args_(node->args),
        cap_(static_cast<float>(node->attrs[CK_LOSS_CAP]->real)),
        tokens_(node->loops[0]),
        width_(columns(args_[CK_LOSS_INPUT])),
        stride_(round_up(width_, band_rows) + 16),
        height_(round_up(std::min(tokens_, chunk_rows), band_rows)),
        blocks_(ceil_div(args_[CK_LOSS_WEIGHT]->shape[0], block_words)),
        items_(std::min(blocks_, max_items)),
        shared_(shared),
        own_(workspace) {
    const bool wants_input = args_[CK_LOSS_D_INPUT] != nullptr;
    listed_ = shared_.take<int64_t>(1);
    list_ = shared_.take<int64_t>(tokens_);
    losses_ = shared_.take(tokens_);
    d_input_ = shared_.take(wants_input ? tokens_ * width_ : 0);
    parts_ = shared_.take(wants_input ? items_ * height_ * stride_ : 0);
    gathered_ = shared_.take(height_ * width_);
    input_left_ = shared_.take<std::byte>(Method::left_bytes(input(height_)));
    input_right_ = shared_.take<std::byte>(Method::right_bytes(input(height_).flipped()));
    logits_ = shared_.take(blocks_ * height_ * logits_stride);
    peaks_ = shared_.take<Peak>(blocks_ * height_);
    label_logits_ = shared_.take(height_);

    const Factor block{nullptr, CK_BF16, block_words, width_};
    weight_right_ =
        own_.take<std::byte>(std::max(Method::matrix_bytes(block), Method::matrix_bytes(block.flipped())));
    const Factor logits{nullptr, CK_BF16, height_, block_words};
    logits_left_ =
        own_.take<std::byte>(std::max(Method::left_bytes(logits), Method::left_bytes(logits.flipped())));
    d_block_ = own_.take(block_words * stride_);
  }

  static const char* plan(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
    const CrossEntropy sizes(node, nullptr, nullptr);
    plan->shared_bytes = sizes.shared_.used();
    plan->workspace_bytes = sizes.own_.used();
    plan->stage_items = sizes.items_;
    plan->stage_rounds = 1 + rounds_per_chunk * ceil_div(sizes.tokens_, chunk_rows);
    return nullptr;
  }

  void stage(const ck_call* call) {
    if (call->round == 0) {
      if (call->begin[0] == 0) list_rows();
      return;
    }
    const int64_t first = (call->round - 1) / rounds_per_chunk * chunk_rows;
    if (first >= *listed_) return;
    list_ += first;
    rows_ = std::min(chunk_rows, *listed_ - first);
    for (int64_t item = call->begin[0]; item < call->end[0]; ++item) {
      const auto share_of = [&](int64_t count, const auto& work) {
        for (int64_t i = item * count / items_; i < (item + 1) * count / items_; ++i) work(i);
      };
      switch ((call->round - 1) % rounds_per_chunk) {
        case gather_round:
          share_of(input(rows_).bands(), [&](int64_t band) { gather(band); });
          break;
        case logits_round:
          share_of(blocks_, [&](int64_t block) { compute_logits(block); });
          break;
        case loss_round:
          share_of(rows_, [&](int64_t r) { compute_loss(r); });
          break;
        case gradients_round:
          share_of(blocks_, [&](int64_t block) { add_gradients(block, item); });
          break;
        default:
          share_of(args_[CK_LOSS_D_INPUT] == nullptr ? 0 : rows_, [&](int64_t r) { sum_parts(r); });
      }
    }
  }

  float share(int64_t t) const { return row(args_[CK_LOSS_SHARES])[t]; }
  /// Where the label of a row of the chunk lies in a block, if it does.
  int64_t label_in(int64_t block, int64_t r) const {
    return row<const int32_t>(args_[CK_LOSS_LABELS])[list_[r]] - block * block_words;
  }
  Factor input(int64_t rows) const { return {gathered_, CK_FP32, rows, width_, width_}; }
  Factor weights(int64_t block) const {
    const int64_t first = block * block_words;
    return rows_of(args_[CK_LOSS_WEIGHT], first,
                   std::min(block_words, args_[CK_LOSS_WEIGHT]->shape[0] - first));
  }
  float* logits(int64_t block, int64_t r) const { return logits_ + (block * height_ + r) * logits_stride; }
  Peak& peak(int64_t block, int64_t r) const { return peaks_[block * height_ + r]; }

  void list_rows() const {
    *listed_ = 0;
    for (int64_t t = 0; t < tokens_; ++t) {
      if (share(t) != 0) list_[(*listed_)++] = t;
    }
  }

  void gather(int64_t band) const {
    for (int64_t r = band * band_rows; r < std::min(rows_, (band + 1) * band_rows); ++r) {
      with_elements(args_[CK_LOSS_INPUT], [&](const auto* from) {
        sweep(width_, [&](auto at) { at.store(gathered_ + r * width_, at.load(from + list_[r] * width_)); });
      });
    }
    Method::pack_left({input(rows_), input_left_}, band);
    if (args_[CK_LOSS_D_WEIGHT] != nullptr) Method::pack_right({input(rows_).flipped(), input_right_}, band);
  }

  void cap_logits(float* values, int64_t count) const {
    const Vec inverse = splat(1 / cap_);
    sweep(count,
          [&](auto at) { at.store(values, hyperbolic_tangent(at.load(values) * inverse) * splat(cap_)); });
  }

  /// `value` times the cap's slope where it has given `logit`.
  Vec through_cap(Vec value, Vec logit) const {
    if (cap_ == 0) return value;
    return value * max(splat(0), fma(logit * logit, splat(-1 / (cap_ * cap_)), splat(1)));
  }

  // They are left as powers, relative to the block's highest, and times the cap's slope.
  void compute_logits(int64_t block) const {
    const int64_t count = weights(block).size;
    const int64_t padded = round_up(count, lanes);
    Method::multiply_matrix({input(rows_), input_left_}, weights(block), weight_right_,
                            {logits(block, 0), logits_stride});
    for (int64_t r = 0; r < rows_; ++r) {
      float* const values = logits(block, r);
      if (cap_ != 0) cap_logits(values, count);
      if (const int64_t label = label_in(block, r); label >= 0 && label < count)
        label_logits_[r] = values[label];
      std::fill(values + count, values + padded, -std::numeric_limits<float>::infinity());
      Vec highest = load(values);
      for (int64_t i = lanes; i < padded; i += lanes) highest = max(load(values + i), highest);
      highest = splat(max_of_lanes(highest));
      Vec total = splat(0);
      for (int64_t i = 0; i < padded; i += lanes) {
        const Vec power = exp2((load(values + i) - highest) * splat(log2_e));
        store(values + i, through_cap(power, load(values + i)));
        total = total + power;
      }
      peak(block, r) = {first_lane(highest), sum_of_lanes(total)};
    }
  }

  void compute_loss(int64_t r) const {
    float highest = peak(0, r).highest;
    for (int64_t block = 1; block < blocks_; ++block) highest = std::max(highest, peak(block, r).highest);
    double total = 0;
    for (int64_t block = 0; block < blocks_; ++block) {
      const float decay = std::exp(peak(block, r).highest - highest);
      total += std::exchange(peak(block, r).total, decay) * decay;
    }
    const double weight = share(list_[r]);
    losses_[list_[r]] = static_cast<float>(weight * (std::log(total) + highest - label_logits_[r]));
    for (int64_t block = 0; block < blocks_; ++block)
      peak(block, r).total *= static_cast<float>(weight / total);
  }

  void add_gradients(int64_t block, int64_t item) const {
    if (args_[CK_LOSS_D_INPUT] == nullptr && args_[CK_LOSS_D_WEIGHT] == nullptr) return;
    const int64_t count = weights(block).size;
    for (int64_t r = 0; r < rows_; ++r) {
      float* const values = logits(block, r);
      const Vec factor = splat(peak(block, r).total);
      sweep(count, [&](auto at) { at.store(values, at.load(values) * factor); });
      if (const int64_t label = label_in(block, r); label >= 0 && label < count)
        values[label] -= first_lane(through_cap(splat(share(list_[r])), splat(label_logits_[r])));
    }
    const Factor d_logits{logits(block, 0), CK_FP32, rows_, count, logits_stride};
    if (args_[CK_LOSS_D_INPUT] != nullptr) {
      Method::multiply_matrix(pack_left<Method>(d_logits, logits_left_), weights(block).flipped(),
                              weight_right_,
                              {parts_ + item * height_ * stride_, stride_, block != item * blocks_ / items_});
    }
    if (args_[CK_LOSS_D_WEIGHT] == nullptr) return;
    multiply_all<Method>(pack_left<Method>(d_logits.flipped(), logits_left_),
                         {input(rows_).flipped(), input_right_}, d_block_, stride_, false);
    for (int64_t n = 0; n < count; ++n) {
      finish_sum({block * block_words + n, 0, width_, {d_block_ + n * stride_}}, args_[CK_LOSS_D_WEIGHT],
                 args_[CK_LOSS_D_WEIGHT]);
    }
  }

  void sum_parts(int64_t r) const {
    float* const sum = d_input_ + list_[r] * width_;
    std::copy_n(parts_ + r * stride_, width_, sum);
    for (int64_t item = 1; item < items_; ++item) {
      const float* part = parts_ + (item * height_ + r) * stride_;
      sweep(width_, [&](auto at) { at.store(sum, at.load(sum) + at.load(part)); });
    }
  }

  void copy_out(const ck_call* call) const {
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
      row(args_[CK_LOSS_LOSS])[t] = share(t) == 0 ? 0 : losses_[t];
      float* const to = row(args_[CK_LOSS_D_INPUT], t);
      if (to != nullptr && share(t) == 0) std::fill_n(to, width_, 0.0F);
      if (to != nullptr && share(t) != 0) std::copy_n(d_input_ + t * width_, width_, to);
    }
  }

  const ck_tensor* const* args_;
  float cap_;
  int64_t tokens_, width_, stride_, height_, blocks_, items_;
  Scratch shared_, own_;
  /// The rows of the current chunk.
  int64_t rows_ = 0;

  int64_t *listed_, *list_;
  float *losses_, *d_input_, *parts_, *gathered_, *logits_, *label_logits_, *d_block_;
  Peak* peaks_;
  std::byte *input_left_, *input_right_, *weight_right_, *logits_left_;
};

}  // namespace ck::simd
