// The scans of training, and their gradients. Columns of a head's state never mix, so one at a time goes
// through a sequence. The workspace keeps it as each row found it, for the way back.
#include <cmath>

#include "kernels.hpp"
#include "sdk/packed_recurrent.hpp"
#include "sums.hpp"

namespace ck::scalar {
namespace {

/// What a key or a query is multiplied by, but for the query's 1 / sqrt(depth).
template <class Rule>
double unit_factor(const Rule& scan, const float* vector) {
  if constexpr (Rule::is_delta) return 1 / std::sqrt(dot_of(vector, vector, scan.depth) + scan.eps());
  return 1;
}

struct ScanRow {
  ScanGates gates;
  double key_factor;
  double query_factor;
  /// Of the column that is under way: its change, over the gain.
  double residue;
};

/// One head in one sequence.
template <class Rule>
class ColumnScan {
 public:
  using Task = typename PackedScan<Rule>::Task;

  static size_t workspace_bytes(const Rule& scan, bool backward) {
    return scan.rows * sizeof(ScanRow) + (backward ? scan.rows + 1 : 1) * scan.depth * sizeof(double);
  }

  ColumnScan(const PackedScan<Rule>& scan, const Task& task, void* workspace)
      : scan_(scan),
        task_(task),
        depth_(scan.depth),
        rows_(static_cast<ScanRow*>(workspace)),
        column_(reinterpret_cast<double*>(rows_ + scan.rows)) {
    const double scale = Rule::is_delta ? 1 / std::sqrt(static_cast<double>(depth_)) : 1;
    for (int64_t t = task.first; t < task.end; ++t)
      rows_[t] = {scan.gates_of(t, task.head), unit_factor(scan, key(t)),
                  unit_factor(scan, query(t)) * scale};
  }

  void compute_outputs() const {
    for (int64_t e = 0; e < scan_.width; ++e) {
      std::fill_n(column_, depth_, 0);
      for (int64_t t = task_.first; t < task_.end; ++t) {
        advance(t, e);
        double out = dot_of(column_, query(t), depth_) * rows_[t].query_factor;
        if constexpr (!Rule::is_delta) out += double{scan_.skip(task_.head)} * scan_.value(t, task_.head)[e];
        scan_.staged(t, task_.head)[e] = static_cast<float>(out);
      }
    }
  }

  void compute_gradients() const {
    for (int64_t t = task_.first; t < task_.end; ++t) {
      if (task_.opens_bundle) std::fill_n(scan_.query_sum(t, task_.bundle), 2 * depth_, 0.0F);
      scan_.gate_gradients(t, task_.head) = {};
    }
    for (int64_t e = 0; e < scan_.width; ++e) {
      std::fill_n(column_, depth_, 0);
      for (int64_t t = task_.first; t < task_.end; ++t) {
        std::copy_n(column_, depth_, found_by(t));
        advance(t, e);
        add_to(scan_.query_sum(t, task_.bundle), scan_.d_out(t, task_.head)[e], column_);
      }
      std::fill_n(column_, depth_, 0);
      for (int64_t t = task_.end; t-- > task_.first;) retreat(t, e);
    }
  }

 private:
  const float* key(int64_t t) const { return scan_.key(t, task_.group); }
  const float* query(int64_t t) const { return scan_.query(t, task_.group); }
  double* found_by(int64_t t) const { return column_ + (t + 1) * depth_; }
  template <class T>
  void add_to(T* sums, double factor, const auto* terms) const {
    for (int64_t i = 0; i < depth_; ++i) sums[i] = static_cast<T>(sums[i] + factor * terms[i]);
  }
  void decay(int64_t t) const {
    for (int64_t i = 0; i < depth_; ++i) column_[i] *= rows_[t].gates.decay;
  }

  void advance(int64_t t, int64_t e) const {
    ScanRow& own = rows_[t];
    decay(t);
    own.residue = scan_.value(t, task_.head)[e];
    if constexpr (Rule::is_delta) own.residue -= dot_of(column_, key(t), depth_) * own.key_factor;
    add_to(column_, own.gates.gain * own.residue * own.key_factor, key(t));
  }

  /// The column holds the state's gradient here.
  void retreat(int64_t t, int64_t e) const {
    const ScanRow& own = rows_[t];
    float* const d_key = scan_.key_sum(t, task_.bundle);
    add_to(column_, scan_.d_out(t, task_.head)[e] * own.query_factor, query(t));
    add_to(d_key, own.gates.gain * own.residue, column_);
    const double d_change = dot_of(column_, key(t), depth_) * own.key_factor;
    const double d_value = d_change * own.gates.gain;
    if constexpr (Rule::is_delta) {
      add_to(d_key, -d_value * own.gates.decay, found_by(t));
      add_to(column_, -d_value * own.key_factor, key(t));
    }
    decay(t);
    scan_.staged(t, task_.head)[e] = static_cast<float>(d_value);
    GateGradients& sums = scan_.gate_gradients(t, task_.head);
    sums.gain += static_cast<float>(d_change * own.residue);
    sums.log_decay += static_cast<float>(dot_of(column_, found_by(t), depth_));
  }

  const PackedScan<Rule>& scan_;
  const Task& task_;
  int64_t depth_;
  ScanRow* rows_;
  double* column_;
};

template <class Rule, bool Backward>
const char* plan_packed_scan(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const PackedScan<Rule> scan(node);
  plan->workspace_bytes = ColumnScan<Rule>::workspace_bytes(scan, Backward);
  return scan.plan(plan, Backward);
}

template <class Rule, bool Backward>
void stage_packed_scan(const ck_call* call) {
  const PackedScan<Rule> scan(call->node, call->shared);
  scan.for_each_task(call, [&](const auto& task) {
    const ColumnScan<Rule> columns(scan, task, call->workspace);
    Backward ? columns.compute_gradients() : columns.compute_outputs();
  });
}

template <class Rule>
void write_outputs(const ck_call* call) {
  const PackedScan<Rule> scan(call->node, call->shared);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t head = 0; head < scan.heads; ++head)
      std::copy_n(scan.staged(t, head), scan.width,
                  row(call->node->args[CK_RECURRENT_OUT], t) + head * scan.width);
  }
}

/// For a key or a query. `sums` is that of the first bundle of its group, and `scale` its last factor.
template <class Rule>
void write_vector_gradient(const PackedScan<Rule>& scan, const float* vector, const float* sums,
                           double scale) {
  const int64_t stride = scan.query_sum(0, 1) - scan.query_sum(0, 0);
  const auto total = [&](int64_t i) {
    double sum = 0;
    for (int64_t bundle = 0; bundle < scan.bundles_of_group(); ++bundle) sum += sums[bundle * stride + i];
    return sum;
  };
  const double factor = unit_factor(scan, vector);
  double along = 0;
  for (int64_t i = 0; Rule::is_delta && i < scan.depth; ++i) along += total(i) * vector[i] * factor * factor;
  for (int64_t i = 0; i < scan.depth; ++i)
    scan.gradient_of(vector)[i] = static_cast<float>((total(i) - along * vector[i]) * factor * scale);
}

template <class Rule>
void write_gradients(const ck_call* call) {
  const PackedScan<Rule> scan(call->node, call->shared);
  const double scale = Rule::is_delta ? 1 / std::sqrt(static_cast<double>(scan.depth)) : 1;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t group = 0; group < scan.groups; ++group) {
      const int64_t bundle = group * scan.bundles_of_group();
      write_vector_gradient(scan, scan.query(t, group), scan.query_sum(t, bundle), scale);
      write_vector_gradient(scan, scan.key(t, group), scan.key_sum(t, bundle), 1);
    }
    for (int64_t head = 0; head < scan.heads; ++head) {
      scan.write_gate_gradients(t, head);
      float* const d_value = scan.gradient_of(scan.value(t, head));
      std::copy_n(scan.staged(t, head), scan.width, d_value);
      if constexpr (!Rule::is_delta) {
        for (int64_t e = 0; e < scan.width; ++e) d_value[e] += scan.skip(head) * scan.d_out(t, head)[e];
        row(call->node->args[CK_SCAN_BACKWARD_D_OWN], t)[head] =
            static_cast<float>(dot_of(scan.d_out(t, head), scan.value(t, head), scan.width));
      }
    }
  }
}

template <class Rule, bool Backward>
constexpr ck_kernel scan_kernel{.attr_count = 4,
                                .plan = plan_packed_scan<Rule, Backward>,
                                .stage = stage_packed_scan<Rule, Backward>,
                                .run = Backward ? write_gradients<Rule> : write_outputs<Rule>};

}  // namespace

constinit const ck_kernel packed_gated_delta =
    describe("packed_gated_delta", takes_packed_recurrent, scan_kernel<DeltaScan, false>);
constinit const ck_kernel packed_gated_delta_backward =
    describe("packed_gated_delta_backward", takes_scan_backward, scan_kernel<DeltaScan, true>);
constinit const ck_kernel packed_mamba2_scan =
    describe("packed_mamba2_scan", takes_packed_recurrent, scan_kernel<Mamba2Scan, false>);
constinit const ck_kernel packed_mamba2_scan_backward =
    describe("packed_mamba2_scan_backward", takes_scan_backward, scan_kernel<Mamba2Scan, true>);

}  // namespace ck::scalar
