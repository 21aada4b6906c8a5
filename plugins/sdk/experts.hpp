#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include <ckernel/expert_ops.h>

#include "sdk/kernel.hpp"

namespace ck::sdk {

/// An expert that a row has chosen, and the factor of its result.
struct ExpertChoice {
  int32_t expert;
  float weight;
};

/// In the choices of a row that a kernel leaves out.
inline constexpr int32_t no_expert = -1;

/// The sizes and attributes of "moe" or "moe_backward", and its routing.
class Experts {
 public:
  explicit Experts(const ck_node* node)
      : rows(node->args[CK_MOE_INPUT]->shape[0]),
        count(node->args[CK_MOE_GATE]->shape[0]),
        hidden(node->args[CK_MOE_GATE]->shape[1]),
        width(node->args[CK_MOE_GATE]->shape[2]),
        top_k(node->attrs[CK_MOE_TOP_K]->integer),
        node_(node),
        routing_(node->attrs[CK_MOE_ROUTING]->integer) {}

  /// Writes the top_k choices of row t, in the order of the experts.
  void route(int64_t t, ExpertChoice* choices) const {
    const std::span<const float> scores = scores_of(t);
    const std::span<ExpertChoice> chosen(choices, top_k);
    const Softmax of_all = softmax_of(scores);
    const float* const bias = row(node_->args[CK_MOE_CHOICE_BIAS]);
    const bool is_sound = choose(chosen, [&](int64_t i) {
      return bias == nullptr ? scores[i] : static_cast<float>(affinity(scores[i], of_all) + bias[i]);
    });
    std::ranges::sort(chosen, {}, &ExpertChoice::expert);

    const Shares shares = shares_among(chosen, scores, of_all);
    const double scale =
        is_sound ? node_->attrs[CK_MOE_SCALE]->real : std::numeric_limits<double>::quiet_NaN();
    const float* const own_scales = row(node_->args[CK_MOE_EXPERT_SCALE]);
    for (ExpertChoice& choice : chosen) {
      const double own_scale = own_scales == nullptr ? 1 : own_scales[choice.expert];
      choice.weight = static_cast<float>(share(scores[choice.expert], shares) * scale * own_scale);
    }
  }

  /// Writes the gradient of row t's scores. `d_weight(j)` is that of the weight of its choice j.
  void route_back(int64_t t, const ExpertChoice* choices, const auto& d_weight, float* d_scores) const {
    const std::span<const float> scores = scores_of(t);
    const Shares shares = shares_of(t, choices);
    // A share that grows takes from the others, unless each is a sigmoid alone.
    double total = 0;
    for (int64_t j = 0; j < top_k && routing_ != CK_ROUTING_SIGMOID; ++j)
      total += static_cast<double>(d_weight(j)) * choices[j].weight;
    for (int64_t i = 0; i < count; ++i)
      d_scores[i] =
          routing_ == CK_ROUTING_SOFTMAX ? static_cast<float>(-share(scores[i], shares) * total) : 0;
    const bool is_softmax = routing_ == CK_ROUTING_SOFTMAX || routing_ == CK_ROUTING_SOFTMAX_OF_CHOSEN;
    for (int64_t j = 0; j < top_k; ++j) {
      const double score = scores[choices[j].expert];
      const double by_logarithm =
          static_cast<double>(d_weight(j)) * choices[j].weight - share(score, shares) * total;
      d_scores[choices[j].expert] =
          static_cast<float>(is_softmax ? by_logarithm : by_logarithm / (1 + std::exp(score)));
    }
  }

  /// The weight that one of row t's choices has before expert_scale.
  double unscaled_weight(int64_t t, const ExpertChoice* choices, int64_t expert) const {
    return share(scores_of(t)[expert], shares_of(t, choices)) * node_->attrs[CK_MOE_SCALE]->real;
  }

  /// For "moe_backward": row t of d_out is all zeros, as that of padding is.
  bool has_no_gradient(int64_t t) const {
    const std::span<const float> d_out(row(node_->args[CK_MOE_BACKWARD_D_OUT], t), width);
    return std::ranges::all_of(d_out, [](float value) { return value == 0; });
  }

  int64_t rows;
  int64_t count;
  /// The extents of f and d.
  int64_t hidden;
  int64_t width;
  int64_t top_k;

 private:
  struct Softmax {
    double highest;
    double total;
  };

  /// What turns a row's scores into shares.
  struct Shares {
    Softmax of_all;
    float highest_chosen;
    double divisor;
  };

  std::span<const float> scores_of(int64_t t) const {
    return {row(node_->args[CK_MOE_SCORES], t), static_cast<size_t>(count)};
  }

  Softmax softmax_of(std::span<const float> scores) const {
    if (routing_ != CK_ROUTING_SOFTMAX) return {};
    const float highest = std::ranges::max(scores);
    double total = 0;
    for (const float score : scores) total += std::exp(score - highest);
    return {highest, total};
  }

  double affinity(double score, Softmax of_all) const {
    if (routing_ == CK_ROUTING_SOFTMAX_OF_CHOSEN) return score;
    if (routing_ == CK_ROUTING_SOFTMAX) return std::exp(score - of_all.highest) / of_all.total;
    return 1 / (1 + std::exp(-score));
  }

  double undivided_share(double score, const Shares& shares) const {
    return routing_ == CK_ROUTING_SOFTMAX_OF_CHOSEN ? std::exp(score - shares.highest_chosen)
                                                    : affinity(score, shares.of_all);
  }
  double share(double score, const Shares& shares) const {
    return undivided_share(score, shares) / shares.divisor;
  }

  Shares shares_among(std::span<const ExpertChoice> chosen, std::span<const float> scores,
                      Softmax of_all) const {
    Shares shares{of_all, std::numeric_limits<float>::lowest(), 1};
    if (routing_ == CK_ROUTING_SOFTMAX || routing_ == CK_ROUTING_SIGMOID) return shares;
    for (const ExpertChoice& choice : chosen)
      shares.highest_chosen = std::max(shares.highest_chosen, scores[choice.expert]);
    shares.divisor = routing_ == CK_ROUTING_NORMALIZED_SIGMOID ? node_->attrs[CK_MOE_SUM_EPS]->real : 0;
    for (const ExpertChoice& choice : chosen)
      shares.divisor += undivided_share(scores[choice.expert], shares);
    return shares;
  }
  Shares shares_of(int64_t t, const ExpertChoice* choices) const {
    return shares_among({choices, static_cast<size_t>(top_k)}, scores_of(t), softmax_of(scores_of(t)));
  }

  // Keeps the best so far in order, with their keys for weights. They are different experts even if some
  // key is a NaN, for which it returns false.
  bool choose(std::span<ExpertChoice> best, const auto& key_of) const {
    bool is_sound = true;
    for (int64_t i = 0; i < count; ++i) {
      const float key = key_of(i);
      if (i >= top_k && key <= best.back().weight) continue;
      is_sound = is_sound && !std::isnan(key);
      int64_t at = std::min(i, top_k - 1);
      for (; at > 0 && key > best[at - 1].weight; --at) best[at] = best[at - 1];
      best[at] = {static_cast<int32_t>(i), key};
    }
    return is_sound;
  }

  const ck_node* node_;
  int64_t routing_;
};

/// The start of a `plan` function: it declines the choices of a later release.
inline const char* check_experts(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  static_assert(CK_MOE_ACTIVATION == 0);
  if (node->attrs[CK_MOE_ROUTING]->integer > CK_ROUTING_NORMALIZED_SIGMOID)
    return "it does not know this routing";
  return check_function(host, node, plan);
}

template <ck_dtype_set Stacks>
inline constexpr auto takes_experts =
    takes<fp32, fp32, Stacks, Stacks, Stacks, fp32, fp32, fp32, fp32, fp32, fp32, fp32>;
template <ck_dtype_set Stacks>
inline constexpr auto takes_experts_with_sums =
    takes<fp32, fp32, Stacks, Stacks, Stacks, fp32, fp32, fp32, fp32, fp32, fp32, fp32, fp32>;
template <ck_dtype_set Stacks>
inline constexpr auto takes_experts_backward =
    takes<fp32, fp32, Stacks, Stacks, Stacks, fp32, fp32, fp32, fp32, fp32, fp32, fp32, fp32, fp32, fp32,
          fp32, fp32, fp32, fp32, fp32, fp32>;
inline constexpr uint32_t expert_attr_count = CK_MOE_ALPHA + 1;

}  // namespace ck::sdk
