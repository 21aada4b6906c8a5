// What the kernels of the recurrent ops' forms for training share.
#pragma once

#include "sdk/recurrent.hpp"

namespace ck::sdk {

/// "packed_conv" or its backward op.
struct PackedConv : SequenceRows {
  explicit PackedConv(const ck_node* node)
      : SequenceRows(node, Stateless()),
        args(node->args),
        taps(columns(args[CK_PACKED_CONV_WEIGHT])),
        dilation(std::min(rows, node->attrs[CK_CONV_DILATION]->integer)),
        function(node->attrs[CK_CONV_ACTIVATION]->integer) {}

  /// How many rows back a tap reads.
  int64_t age(int64_t tap) const { return (taps - 1 - tap) * dilation; }
  /// The first tap of row t that reads a row of its sequence.
  int64_t first_tap(int64_t t) const {
    int64_t earlier = 0;
    while (earlier < std::min(t, age(0)) && !starts_afresh(t - earlier)) ++earlier;
    return taps - 1 - earlier / dilation;
  }

  const ck_tensor* const* args;
  int64_t taps;
  int64_t dilation;
  int64_t function;
};

inline constexpr auto takes_packed_recurrent = takes<fp32, int32, fp32, fp32, fp32, fp32, fp32>;
inline constexpr auto takes_conv_backward =
    takes<fp32, int32, fp32, fp32, fp32, fp32, fp32, fp32, fp32, fp32, fp32, fp32>;
inline constexpr auto takes_scan_backward =
    takes<fp32, int32, fp32, fp32, fp32, fp32, fp32, fp32, fp32, fp32, fp32>;

/// Both scans are S = decay * S + key change^T. The change is gain * value, where the delta rule first takes
/// decay * S^T key off the value.
struct ScanGates {
  float decay;
  float gain;
};

/// The gradients of a row's gain, and of the logarithm of its decay.
struct GateGradients {
  float gain;
  float log_decay;
};

/// A scan of training. A row depends on all before it, so `stage` computes whole sequences into shared
/// scratch, and `run` writes the outputs from there. An item of `stage` is a bundle of the heads of one
/// group, for the sequences that start in one part of the rows.
///
/// Scratch holds [heads, rows, width] of outputs or of the values' gradients. Backward it goes on with
/// [bundles, rows, 2, depth], a bundle's sums for its query and its key, and [heads, rows] of GateGradients.
template <class Rule>
class PackedScan : public Rule {
 public:
  using Rule::depth, Rule::groups, Rule::heads, Rule::node, Rule::rows, Rule::width;

  explicit PackedScan(const ck_node* scanned, void* shared = nullptr)
      : Rule(scanned, Stateless()), shared_(static_cast<float*>(shared)) {
    // Fewer bundles need less scratch, and more of them fill more threads.
    constexpr int64_t enough_bundles = 16;
    for (int64_t size = 2; size * enough_bundles <= heads; ++size) {
      if (heads / groups % size == 0) bundle_size_ = size;
    }
  }

  /// Fills in all but the workspace. Returns why the node cannot be taken, or null.
  const char* plan(ck_kernel_plan* plan, bool backward) const {
    if (node->attrs[CK_PACKED_SCAN_RATE_FORM]->integer > CK_RATE_LOG)
      return "it does not know this form of rate";
    plan->stage_items = bundles() * parts();
    plan->shared_bytes = (backward ? gates_at() + 2 * heads * rows : sums_at()) * sizeof(float);
    return Rule::is_delta ? check_key_order(nullptr, node, plan) : nullptr;
  }

  /// A head, and the rows of one sequence.
  struct Task {
    int64_t head;
    int64_t group;
    int64_t bundle;
    /// The first head of a bundle finds any content in the bundle's sums.
    bool opens_bundle;
    int64_t first;
    int64_t end;
  };

  /// For a call of `stage`.
  void for_each_task(const ck_call* call, const auto& visit) const {
    for (int64_t item = call->begin[0]; item < call->end[0]; ++item) {
      const int64_t bundle = item / parts();
      const int64_t group = bundle / bundles_of_group();
      const int64_t start = item % parts() * part_rows;
      for (int64_t t = start; t < std::min(rows, start + part_rows); ++t) {
        if (t != 0 && !this->starts_afresh(t)) continue;
        for (int64_t i = 0; i < bundle_size_; ++i) {
          const int64_t head = this->head_of(group, bundle % bundles_of_group() * bundle_size_ + i);
          visit(Task{head, group, bundle, i == 0, t, this->end_of_run(t, rows)});
        }
      }
    }
  }

  ScanGates gates_of(int64_t t, int64_t head) const {
    const float step = this->step(t, head);
    if constexpr (Rule::is_delta) {
      return {this->decay(head, step), this->beta(t, head)};
    } else {
      return {this->decay(head, step), step};
    }
  }
  const float* d_out(int64_t t, int64_t head) const {
    return row(node->args[CK_RECURRENT_D_OUT], t) + head * width;
  }

  /// A group's bundles have adjacent numbers.
  int64_t bundles_of_group() const { return heads / groups / bundle_size_; }
  float* staged(int64_t t, int64_t head) const { return shared_ + (head * rows + t) * width; }
  float* query_sum(int64_t t, int64_t bundle) const {
    return shared_ + sums_at() + (bundle * rows + t) * 2 * depth;
  }
  float* key_sum(int64_t t, int64_t bundle) const { return query_sum(t, bundle) + depth; }
  GateGradients& gate_gradients(int64_t t, int64_t head) const {
    return reinterpret_cast<GateGradients*>(shared_ + gates_at())[head * rows + t];
  }

  /// Where the gradient of an element of the input goes.
  float* gradient_of(const float* element) const {
    return row(node->args[CK_SCAN_BACKWARD_D_INPUT]) + (element - this->input(0));
  }

  /// Writes d_dt, d_rate and d_beta.
  void write_gate_gradients(int64_t t, int64_t head) const {
    const auto result = [&](int arg) -> float& { return row(node->args[arg], t)[head]; };
    const GateGradients gradients = gate_gradients(t, head);
    const float step = this->step(t, head);
    float d_step = gradients.log_decay * this->rate(head);
    result(CK_SCAN_BACKWARD_D_RATE) = (this->has_log_rate ? d_step : gradients.log_decay) * step;
    if constexpr (Rule::is_delta) {
      const float beta = row(this->gate(CK_DELTA_BETA), t)[head];
      result(CK_SCAN_BACKWARD_D_OWN) = gradients.gain * logistic(beta) * logistic(-beta);
    } else {
      const float unlimited = this->unlimited_step(t, head);
      d_step = step < unlimited || step > unlimited ? 0 : d_step + gradients.gain;
    }
    result(CK_SCAN_BACKWARD_D_DT) = d_step * logistic(this->biased_dt(t, head));
  }

 private:
  static constexpr int64_t part_rows = 64;

  int64_t parts() const { return ceil_div(rows, part_rows); }
  int64_t bundles() const { return heads / bundle_size_; }
  int64_t sums_at() const { return heads * rows * width; }
  int64_t gates_at() const { return sums_at() + bundles() * rows * 2 * depth; }

  float* shared_;
  int64_t bundle_size_ = 1;
};

}  // namespace ck::sdk
