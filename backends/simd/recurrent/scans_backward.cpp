// The gradients of the scans, in the words of chunk.hpp. A head first goes through its sequence, and keeps R
// and the state before each chunk. Then it goes back, with G, the gradient of the state after the chunk:
//
//   dU[j] = until[j] K[j] G + ((between * Q K^T)^T dO)[j]
//           - the sum over i > j of (between * K K^T)[i,j] dR[i]
//   dR[j] = gain[j] dU[j], which is dV[j]
//   A  = between * dO U^T;  B = -between * dR U^T, without its diagonal
//   dQ = since dO S^T + A K
//   dK = until U G^T - since dR S^T + A^T Q + (B + B^T) K
//   G <- since[last] G + Q^T (since dO) - K^T (since dR)
//
// Only the delta rule has the terms with dR on the right. The gradient of the logarithm of a row's decay is
// the sum of all terms of the loss that have that decay as a factor.
#include "simd/kernels.hpp"
#include "simd/recurrent/chunk.hpp"

namespace ck::simd {
namespace {

template <class Rule>
class BackwardPass {
 public:
  static constexpr bool is_backward = true;

  BackwardPass(const PackedScan<Rule>& scan, Scratch& scratch)
      : scan_(scan),
        chunk_(scan, scratch),
        d_state_(Sheet::take(scratch, depth_, width_)),
        turned_(Sheet::take(scratch, width_, depth_)),
        columns_(Sheet::take(scratch, std::max(depth_, width_), chunk_rows)),
        d_out_(Sheet::take(scratch, chunk_rows, width_)),
        d_values_(Sheet::take(scratch, chunk_rows, width_)),
        d_queries_(Sheet::take(scratch, chunk_rows, depth_)),
        d_keys_(Sheet::take(scratch, chunk_rows, depth_)),
        d_scores_(Sheet::take(scratch, chunk_rows, chunk_rows)),
        d_overlaps_(Sheet::take(scratch, chunk_rows, chunk_rows)),
        square_(Sheet::take(scratch, chunk_rows, chunk_rows)),
        residues_(Sheet::take(scratch, scan.rows, width_)),
        states_(scratch.take((scan.rows - 1) / chunk_rows * Sheet::elements_for(depth_, width_))) {}

  void run(const typename Chunk<Rule>::Task& task) {
    const int64_t last = (task.end - 1 - task.first) / chunk_rows;
    for (int64_t index = 0; index <= last; ++index) {
      chunk_.open(task, task.first + index * chunk_rows);
      chunk_.solve(state_before(index), residues_.from(index * chunk_rows));
      if (index < last) chunk_.advance(state_before(index), state_before(index + 1));
    }
    for (int64_t index = last; index >= 0; --index) {
      if (index < last) chunk_.open(task, task.first + index * chunk_rows);
      chunk_.open_queries();
      const Sheet residues = residues_.from(index * chunk_rows);
      const Sheet state = state_before(index);
      const Sheet d_state = index < last ? d_state_ : Sheet();
      gather(residues);
      solve_back(d_state, residues);
      differentiate_squares();
      add_terms_of_states(state, d_state);
      add_terms_of_squares();
      stage_gradients(task);
      if (index > 0) retreat(d_state);
    }
  }

  static void write(const ck_call* call) {
    const PackedScan<Rule> scan(call->node, call->shared);
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
      for (int64_t group = 0; group < scan.groups; ++group) write_group(scan, t, group);
      for (int64_t head = 0; head < scan.heads; ++head) {
        scan.write_gate_gradients(t, head);
        float* const d_value = scan.gradient_of(scan.value(t, head));
        std::copy_n(scan.staged(t, head), scan.width, d_value);
        if constexpr (!Rule::is_delta) {
          add_multiple(d_value, scan.skip(head), scan.d_out(t, head), scan.width);
          row(call->node->args[CK_SCAN_BACKWARD_D_OWN], t)[head] =
              inner_product(scan.d_out(t, head), scan.value(t, head), scan.width);
        }
      }
    }
  }

 private:
  Sheet state_before(int64_t index) const {
    if (index == 0) return {};
    return {states_ + (index - 1) * Sheet::elements_for(depth_, width_), d_state_.stride};
  }
  int64_t rows() const { return chunk_.rows; }
  GateGradients& gate_gradients(int64_t i) const {
    return scan_.gate_gradients(chunk_.first + i, chunk_.head);
  }

  void gather(Sheet residues) const {
    for (int64_t i = 0; i < rows(); ++i) prefetch(scan_.d_out(chunk_.first + i, chunk_.head), width_);
    for (int64_t i = 0; i < rows(); ++i) {
      set_multiple(chunk_.changes[i], chunk_.gains[i], residues[i], width_);
      std::copy_n(scan_.d_out(chunk_.first + i, chunk_.head), width_, d_out_[i]);
    }
  }

  /// dV and the gains' gradients. The decays' gradients start with the terms that have `until`.
  void solve_back(Sheet d_state, Sheet residues) const {
    const Chunk<Rule>& c = chunk_;
    const bool goes_on = d_state.data != nullptr;
    if (goes_on) multiply_sheets(d_values_, c.keys, d_state, {rows(), depth_, width_});
    float earlier = 0;
    for (int64_t i = 0; i < rows(); ++i) {
      gate_gradients(i).log_decay = earlier;
      std::copy_n(c.scores[i], chunk_rows, d_scores_[i]);
      if (!goes_on) continue;
      set_multiple(d_values_[i], c.until(i), d_values_[i], width_);
      earlier += inner_product(d_values_[i], c.changes[i], width_);
    }
    c.fade(d_scores_);
    multiply_sheets(d_values_, transpose_sheet(square_, d_scores_, rows(), rows()), d_out_,
                    {rows(), rows(), width_}, goes_on);
    for (int64_t j = rows(); j-- > 0;) {
      if (Rule::is_delta && j + 1 < rows()) {
        std::array<float, chunk_rows> factors;
        for (int64_t i = j + 1; i < rows(); ++i) factors[i] = -c.between[i][j] * c.overlaps[i][j];
        add_product(d_values_.from(j), {&factors[j + 1]}, d_values_.from(j + 1), {1, rows() - j - 1, width_});
      }
      gate_gradients(j).gain = inner_product(d_values_[j], residues[j], width_);
      set_multiple(d_values_[j], c.gains[j], d_values_[j], width_);
    }
  }

  /// A and B, and the decays' terms that have `between`.
  void differentiate_squares() const {
    const Chunk<Rule>& c = chunk_;
    transpose_sheet(columns_, c.changes, rows(), width_);
    multiply_sheets(d_scores_, d_out_, columns_, {rows(), width_, rows()});
    c.fade(d_scores_);
    if constexpr (Rule::is_delta) {
      multiply_sheets(d_overlaps_, d_values_, columns_, {rows(), width_, rows()});
      c.fade(d_overlaps_);
      for (int64_t i = 0; i < rows(); ++i) {
        set_multiple(d_overlaps_[i], -1, d_overlaps_[i], chunk_rows);
        d_overlaps_[i][i] = 0;
      }
    }
    // For each column j, the sum over the rows from i on. The decay of row i is in those with j < i.
    std::array<float, chunk_rows> below{};
    for (int64_t i = rows(); i-- > 1;) {
      Vec total = splat(0);
      sweep(i, [&](auto at) {
        Vec sum = fma(at.load(d_scores_[i]), at.load(c.scores[i]), at.load(below.data()));
        if constexpr (Rule::is_delta) sum = fma(at.load(d_overlaps_[i]), at.load(c.overlaps[i]), sum);
        at.store(below.data(), sum);
        total = total + sum;
      });
      gate_gradients(i).log_decay += sum_of_lanes(total);
    }
  }

  /// Starts dQ and dK, and adds the decays' terms that have `since`. Leaves since dO in `d_out_`, and
  /// -since dR in the chunk's spare sheet.
  void add_terms_of_states(Sheet state, Sheet d_state) const {
    const Chunk<Rule>& c = chunk_;
    if (state.data == nullptr) clear(d_queries_);
    if (state.data == nullptr || !Rule::is_delta) clear(d_keys_);
    if (state.data != nullptr) {
      for (int64_t i = 0; i < rows(); ++i) {
        set_multiple(d_out_[i], c.since[i], d_out_[i], width_);
        if constexpr (Rule::is_delta) set_multiple(c.spare[i], -c.since[i], d_values_[i], width_);
      }
      transpose_sheet(turned_, state, depth_, width_);
      multiply_sheets(d_queries_, d_out_, turned_, {rows(), width_, depth_});
      if constexpr (Rule::is_delta) multiply_sheets(d_keys_, c.spare, turned_, {rows(), width_, depth_});
      float later = d_state.data == nullptr ? 0 : c.since[rows() - 1] * overlap_of(state, d_state);
      for (int64_t i = rows(); i-- > 0;) {
        later += inner_product(d_queries_[i], c.queries[i], depth_);
        if constexpr (Rule::is_delta) later += inner_product(d_keys_[i], c.keys[i], depth_);
        gate_gradients(i).log_decay += later;
      }
    }
    if (d_state.data == nullptr) return;
    for (int64_t i = 0; i < rows(); ++i) set_multiple(c.changes[i], c.until(i), c.changes[i], width_);
    add_product(d_keys_, c.changes, transpose_sheet(turned_, d_state, depth_, width_),
                {rows(), width_, depth_});
  }

  void add_terms_of_squares() const {
    const Chunk<Rule>& c = chunk_;
    const SheetSizes sizes{rows(), rows(), depth_};
    add_product(d_queries_, d_scores_, c.keys, sizes);
    add_product(d_keys_, transpose_sheet(square_, d_scores_, rows(), rows()), c.queries, sizes);
    if constexpr (Rule::is_delta) {
      transpose_sheet(square_, d_overlaps_, rows(), rows());
      for (int64_t i = 0; i < rows(); ++i) add_multiple(square_[i], 1, d_overlaps_[i], rows());
      add_product(d_keys_, square_, c.keys, sizes);
    }
  }

  void stage_gradients(const typename Chunk<Rule>::Task& task) const {
    for (int64_t i = 0; i < rows(); ++i) {
      const int64_t t = chunk_.first + i;
      std::copy_n(d_values_[i], width_, scan_.staged(t, task.head));
      const auto update = task.opens_bundle ? set_multiple : add_multiple;
      update(scan_.query_sum(t, task.bundle), 1, d_queries_[i], depth_);
      update(scan_.key_sum(t, task.bundle), 1, d_keys_[i], depth_);
    }
  }

  void retreat(Sheet d_state) const {
    const Chunk<Rule>& c = chunk_;
    const SheetSizes sizes{depth_, rows(), width_};
    if (d_state.data != nullptr) c.decay(d_state, d_state_);
    multiply_sheets(d_state_, transpose_sheet(columns_, c.queries, rows(), depth_), d_out_, sizes,
                    d_state.data != nullptr);
    if constexpr (Rule::is_delta) add_product(d_state_, c.key_columns, c.spare, sizes);
  }

  void clear(Sheet sheet) const { std::fill_n(sheet.data, rows() * sheet.stride, 0.0F); }

  float overlap_of(Sheet state, Sheet d_state) const {
    Vec total = splat(0);
    for (int64_t d = 0; d < depth_; ++d) {
      Vec sums = splat(0);
      sweep(width_, [&](auto at) { sums = fma(at.load(state[d]), at.load(d_state[d]), sums); });
      total = total + sums;
    }
    return sum_of_lanes(total);
  }

  /// Adds up the bundles, and for the delta rule goes back through the division by the length.
  static void write_group(const PackedScan<Rule>& scan, int64_t t, int64_t group) {
    const int64_t depth = scan.depth;
    const int64_t first = group * scan.bundles_of_group();
    for (const bool is_key : {false, true}) {
      const float* const vector = is_key ? scan.key(t, group) : scan.query(t, group);
      float* const gradient = scan.gradient_of(vector);
      for (int64_t bundle = first; bundle < first + scan.bundles_of_group(); ++bundle) {
        const auto update = bundle == first ? set_multiple : add_multiple;
        update(gradient, 1, is_key ? scan.key_sum(t, bundle) : scan.query_sum(t, bundle), depth);
      }
      if constexpr (Rule::is_delta) {
        const float factor = inverse_length(vector, depth, scan.eps());
        add_multiple(gradient, -inner_product(gradient, vector, depth) * factor * factor, vector, depth);
        set_multiple(gradient, is_key ? factor : factor * Chunk<Rule>::query_scale(scan), gradient, depth);
      }
    }
  }

  const PackedScan<Rule>& scan_;
  int64_t depth_ = scan_.depth;
  int64_t width_ = scan_.width;
  Chunk<Rule> chunk_;
  /// G
  Sheet d_state_;
  /// For S^T or G^T, and for U^T or Q^T.
  Sheet turned_;
  Sheet columns_;
  Sheet d_out_;
  Sheet d_values_;
  Sheet d_queries_;
  Sheet d_keys_;
  /// A and B
  Sheet d_scores_;
  Sheet d_overlaps_;
  /// For the transpose of one of those.
  Sheet square_;
  /// Of the whole sequence.
  Sheet residues_;
  float* states_;
};

}  // namespace

constinit const ck_kernel packed_gated_delta_backward = vector_kernel(
    "packed_gated_delta_backward", takes_scan_backward, ChunkedScan<DeltaScan, BackwardPass>::kernel);
constinit const ck_kernel packed_mamba2_scan_backward = vector_kernel(
    "packed_mamba2_scan_backward", takes_scan_backward, ChunkedScan<Mamba2Scan, BackwardPass>::kernel);

}  // namespace ck::simd
