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

/// The sizes and attributes of "moe", and its routing.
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
    const std::span<const float> scores(row(node_->args[CK_MOE_SCORES], t), count);
    const std::span<ExpertChoice> chosen(choices, top_k);
    const Softmax of_all = routing_ == CK_ROUTING_SOFTMAX ? softmax_of(scores) : Softmax();
    const float* const bias = row(node_->args[CK_MOE_CHOICE_BIAS]);
    const bool is_sound = choose(chosen, [&](int64_t i) {
      return bias == nullptr ? scores[i] : static_cast<float>(affinity(scores[i], of_all) + bias[i]);
    });
    std::ranges::sort(chosen, {}, &ExpertChoice::expert);

    float highest = std::numeric_limits<float>::lowest();
    for (const ExpertChoice& choice : chosen) highest = std::max(highest, scores[choice.expert]);
    const auto share = [&](const ExpertChoice& choice) {
      const double score = scores[choice.expert];
      return routing_ == CK_ROUTING_SOFTMAX_OF_CHOSEN ? std::exp(score - highest) : affinity(score, of_all);
    };
    double divisor = 1;
    if (routing_ == CK_ROUTING_SOFTMAX_OF_CHOSEN || routing_ == CK_ROUTING_NORMALIZED_SIGMOID) {
      divisor = routing_ == CK_ROUTING_NORMALIZED_SIGMOID ? node_->attrs[CK_MOE_SUM_EPS]->real : 0;
      for (const ExpertChoice& choice : chosen) divisor += share(choice);
    }
    const double scale =
        is_sound ? node_->attrs[CK_MOE_SCALE]->real : std::numeric_limits<double>::quiet_NaN();
    const float* const own_scales = row(node_->args[CK_MOE_EXPERT_SCALE]);
    for (ExpertChoice& choice : chosen) {
      const double own_scale = own_scales == nullptr ? 1 : own_scales[choice.expert];
      choice.weight = static_cast<float>(share(choice) / divisor * scale * own_scale);
    }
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

  static Softmax softmax_of(std::span<const float> scores) {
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
inline constexpr uint32_t expert_attr_count = CK_MOE_ALPHA + 1;

}  // namespace ck::sdk
