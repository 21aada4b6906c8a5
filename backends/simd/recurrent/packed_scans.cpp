// The scans of training, by the formulas of chunk.hpp. The state lies in the workspace.
#include "simd/kernels.hpp"
#include "simd/recurrent/chunk.hpp"

namespace ck::simd {
namespace {

template <class Rule>
class ForwardPass {
 public:
  static constexpr bool is_backward = false;

  ForwardPass(const PackedScan<Rule>& scan, Scratch& scratch)
      : chunk_(scan, scratch), state_(Sheet::take(scratch, scan.depth, scan.width)) {}

  void run(const typename Chunk<Rule>::Task& task) {
    for (int64_t first = task.first; first < task.end; first += chunk_rows) {
      const Sheet before = first == task.first ? Sheet() : state_;
      chunk_.open(task, first);
      chunk_.open_queries();
      chunk_.solve(before, chunk_.spare);
      stage_outputs(before);
      if (first + chunk_rows < task.end) chunk_.advance(before, state_);
    }
  }

  static void write(const ck_call* call) {
    const PackedScan<Rule> scan(call->node, call->shared);
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
      float* const out = row(call->node->args[CK_RECURRENT_OUT], t);
      for (int64_t head = 0; head < scan.heads; ++head)
        std::copy_n(scan.staged(t, head), scan.width, out + head * scan.width);
    }
  }

 private:
  void stage_outputs(Sheet state) const {
    const Chunk<Rule>& c = chunk_;
    const Sheet out = c.spare;
    if (state.data != nullptr) {
      multiply_sheets(out, c.queries, state, {c.rows, c.depth, c.width});
      for (int64_t i = 0; i < c.rows; ++i) set_multiple(out[i], c.since[i], out[i], c.width);
    }
    c.fade(c.scores);
    multiply_sheets(out, c.scores, c.changes, {c.rows, c.rows, c.width}, state.data != nullptr);
    for (int64_t i = 0; i < c.rows; ++i) {
      if constexpr (!Rule::is_delta)
        add_multiple(out[i], c.scan.skip(c.head), c.scan.value(c.first + i, c.head), c.width);
      std::copy_n(out[i], c.width, c.scan.staged(c.first + i, c.head));
    }
  }

  Chunk<Rule> chunk_;
  Sheet state_;
};

}  // namespace

constinit const ck_kernel packed_gated_delta =
    vector_kernel("packed_gated_delta", takes_packed_recurrent, ChunkedScan<DeltaScan, ForwardPass>::kernel);
constinit const ck_kernel packed_mamba2_scan =
    vector_kernel("packed_mamba2_scan", takes_packed_recurrent, ChunkedScan<Mamba2Scan, ForwardPass>::kernel);

}  // namespace ck::simd
