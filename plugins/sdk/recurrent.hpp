#pragma once

#include <algorithm>
#include <cmath>

#include <ckernel/recurrent_ops.h>

#include "sdk/kernel.hpp"

namespace ck::sdk {

/// Chooses the constructors for the ops of training, which have no state.
struct Stateless {};

/// Which slot each row of a recurrent op works on.
struct SequenceRows {
  SequenceRows(const ck_node* node, Stateless /*form*/)
      : rows(node->args[CK_RECURRENT_INPUT]->shape[0]),
        positions(row<const int32_t>(node->args[CK_RECURRENT_POSITIONS])) {}
  explicit SequenceRows(const ck_node* node) : SequenceRows(node, Stateless()) {
    sequences = row<const int32_t>(node->args[CK_RECURRENT_SEQUENCES]);
  }

  int64_t slot(int64_t t) const { return sequences == nullptr ? 0 : sequences[t]; }
  bool starts_afresh(int64_t t) const { return positions[t] == 0; }
  /// The first row after t that does not go on from the row before it, or else `limit`.
  int64_t end_of_run(int64_t t, int64_t limit) const {
    int64_t end = t + 1;
    while (end < limit && slot(end) == slot(t) && !starts_afresh(end)) ++end;
    return end;
  }

  int64_t rows;
  const int32_t* positions;
  const int32_t* sequences = nullptr;
};

inline float logistic(float x) { return 1 / (1 + std::exp(-x)); }

/// The sizes and gates that "gated_delta" and "mamba2_scan" share, also in training.
struct Scan : SequenceRows {
  explicit Scan(const ck_node* scanned)
      : SequenceRows(scanned),
        node(scanned),
        gates(node->args + CK_SCAN_DT),
        depth(node->args[CK_RECURRENT_STATE]->shape[2]) {}
  Scan(const ck_node* scanned, Stateless form)
      : SequenceRows(scanned, form),
        node(scanned),
        gates(node->args + CK_PACKED_SCAN_DT),
        depth(node->attrs[CK_PACKED_SCAN_DEPTH]->integer),
        has_log_rate(node->attrs[CK_PACKED_SCAN_RATE_FORM]->integer == CK_RATE_LOG) {}

  /// By its number in the op with state.
  const ck_tensor* gate(int arg) const { return gates[arg - CK_SCAN_DT]; }
  const float* input(int64_t t) const { return row(node->args[CK_RECURRENT_INPUT], t); }
  float biased_dt(int64_t t, int64_t head) const {
    return row(gate(CK_SCAN_DT), t)[head] + row(gate(CK_SCAN_DT_BIAS))[head];
  }
  float unlimited_step(int64_t t, int64_t head) const {
    const float x = biased_dt(t, head);
    return x > 20 ? x : std::log1p(std::exp(x));
  }
  float rate(int64_t head) const {
    const float stored = row(gate(CK_SCAN_RATE))[head];
    return has_log_rate ? -std::exp(stored) : stored;
  }
  float decay(int64_t head, float step) const { return std::exp(rate(head) * step); }

  const ck_node* node;
  /// The arguments from dt on.
  const ck_tensor* const* gates;
  /// The rows and columns of a head's state.
  int64_t depth;
  int64_t heads = columns(gate(CK_SCAN_DT));
  int64_t width = columns(node->args[CK_RECURRENT_OUT]) / heads;
  int64_t groups = (columns(node->args[CK_RECURRENT_INPUT]) - heads * width) / (2 * depth);
  bool has_log_rate = false;
};

struct DeltaScan : Scan {
  using Scan::Scan;
  /// Whether keys and queries get the length 1, and what the state recalls is taken off each value.
  static constexpr bool is_delta = true;

  bool is_tiled() const { return node->attrs[CK_DELTA_KEY_ORDER]->integer == CK_KEYS_TILED; }
  int64_t group_of(int64_t head) const { return is_tiled() ? head % groups : head / (heads / groups); }
  int64_t head_of(int64_t group, int64_t member) const {
    return is_tiled() ? member * groups + group : group * (heads / groups) + member;
  }
  const float* query(int64_t t, int64_t group) const { return input(t) + group * depth; }
  const float* key(int64_t t, int64_t group) const { return query(t, groups + group); }
  const float* value(int64_t t, int64_t head) const { return query(t, 2 * groups) + head * width; }
  float step(int64_t t, int64_t head) const { return unlimited_step(t, head); }
  float beta(int64_t t, int64_t head) const { return logistic(row(gate(CK_DELTA_BETA), t)[head]); }
  double eps() const { return node->attrs[CK_DELTA_EPS]->real; }
};

/// B is the key, C the query and x the value.
struct Mamba2Scan : Scan {
  using Scan::Scan;
  static constexpr bool is_delta = false;

  int64_t group_of(int64_t head) const { return head / (heads / groups); }
  int64_t head_of(int64_t group, int64_t member) const { return group * (heads / groups) + member; }
  const float* value(int64_t t, int64_t head) const { return input(t) + head * width; }
  const float* key(int64_t t, int64_t group) const { return value(t, heads) + group * depth; }
  const float* query(int64_t t, int64_t group) const { return key(t, groups + group); }
  float step(int64_t t, int64_t head) const {
    const auto most = static_cast<float>(node->attrs[CK_MAMBA2_MAX_STEP]->real);
    const float raised =
        std::max(unlimited_step(t, head), static_cast<float>(node->attrs[CK_MAMBA2_MIN_STEP]->real));
    return most == 0 ? raised : std::min(raised, most);
  }
  float skip(int64_t head) const { return row(gate(CK_MAMBA2_SKIP))[head]; }
};

/// A `plan` function for "gated_delta".
inline const char* check_key_order(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* /*plan*/) {
  return node->attrs[CK_DELTA_KEY_ORDER]->integer > CK_KEYS_TILED ? "it does not know this order" : nullptr;
}

/// All three ops have these dtypes.
inline constexpr auto takes_recurrent = takes<fp32, int32, fp32, fp32, int32, fp32, fp32, fp32, fp32>;

}  // namespace ck::sdk
