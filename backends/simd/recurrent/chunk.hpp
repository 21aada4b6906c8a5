// The scans of training take a head through a sequence in chunks of rows, so that nearly all work is in
// products of matrices. With S the state before a chunk, and its keys, queries and values as rows of K, Q, V:
//
//   between[i,j] = the product of the decays of rows j + 1 to i, and 0 if j > i
//   since[i]     = the product of those up to i;  until[j] = between[last,j]
//   R[i] = V[i], less for the delta rule  since[i] K[i] S + the sum over j < i of (between * K K^T)[i,j] U[j]
//   U[i] = gain[i] R[i]
//   out  = since Q S + (between * Q K^T) U
//   S   <- since[last] S + K^T (until U)
//
// Decays are only ever multiplied, so they may be as near to 0 as they like.
#pragma once

#include <array>

#include "sdk/packed_recurrent.hpp"
#include "simd/recurrent/sheet.hpp"
#include "simd/recurrent/vectors.hpp"

namespace ck::simd {

inline constexpr int64_t chunk_rows = 32;

/// The rows of a chunk. A state without data is all zeros.
template <class Rule>
struct Chunk {
  using Task = typename PackedScan<Rule>::Task;

  Chunk(const PackedScan<Rule>& scanned, Scratch& scratch)
      : scan(scanned),
        keys(Sheet::take(scratch, chunk_rows, depth)),
        queries(Sheet::take(scratch, chunk_rows, depth)),
        key_columns(Sheet::take(scratch, depth, chunk_rows)),
        changes(Sheet::take(scratch, chunk_rows, width)),
        spare(Sheet::take(scratch, chunk_rows, width)),
        between(Sheet::take(scratch, chunk_rows, chunk_rows)),
        overlaps(Sheet::take(scratch, chunk_rows, chunk_rows)),
        scores(Sheet::take(scratch, chunk_rows, chunk_rows)) {}

  /// Takes up the keys and the gates of the chunk that starts at row `start`.
  void open(const Task& task, int64_t start) {
    head = task.head;
    group = task.group;
    first = start;
    rows = std::min(chunk_rows, task.end - start);
    gather(keys, [&](int64_t t) { return scan.key(t, group); }, 1);
    transpose_sheet(key_columns, keys, rows, depth);
    for (int64_t i = 0; i < rows; ++i) {
      prefetch(scan.value(first + i, head), width);
      const ScanGates gates = scan.gates_of(first + i, head);
      gains[i] = gates.gain;
      since[i] = i == 0 ? gates.decay : gates.decay * since[i - 1];
      for (int64_t j = 0; j < chunk_rows; j += lanes)
        store(between[i] + j, i == 0 ? splat(0) : splat(gates.decay) * load(between[i - 1] + j));
      between[i][i] = 1;
    }
    if constexpr (Rule::is_delta) multiply_sheets(overlaps, keys, key_columns, {rows, depth, rows});
  }

  /// Takes up the queries too. `scores` becomes Q K^T.
  void open_queries() const {
    gather(queries, [&](int64_t t) { return scan.query(t, group); }, query_scale(scan));
    multiply_sheets(scores, queries, key_columns, {rows, depth, rows});
  }

  /// Computes R, and U into `changes`.
  void solve(Sheet state, Sheet residues) const {
    const bool recalls = Rule::is_delta && state.data != nullptr;
    if (recalls) multiply_sheets(residues, keys, state, {rows, depth, width});
    for (int64_t i = 0; i < rows; ++i) {
      const float* const value = scan.value(first + i, head);
      float* const residue = residues[i];
      const Vec share = splat(-since[i]);
      sweep(width, [&](auto at) {
        at.store(residue, recalls ? fma(share, at.load(residue), at.load(value)) : at.load(value));
      });
      if (Rule::is_delta && i > 0) {
        std::array<float, chunk_rows> factors;
        for (int64_t j = 0; j < i; j += lanes)
          store(&factors[j], splat(0) - load(between[i] + j) * load(overlaps[i] + j));
        add_product(residues.from(i), {factors.data()}, changes, {1, i, width});
      }
      set_multiple(changes[i], gains[i], residue, width);
    }
  }

  /// `after` may be `before`.
  void advance(Sheet before, Sheet after) const {
    for (int64_t i = 0; i < rows; ++i) set_multiple(spare[i], until(i), changes[i], width);
    if (before.data != nullptr) decay(before, after);
    multiply_sheets(after, key_columns, spare, {depth, rows, width}, before.data != nullptr);
  }

  /// A state, or its gradient, times all the chunk's decays.
  void decay(Sheet from, Sheet to) const {
    for (int64_t d = 0; d < depth; ++d) set_multiple(to[d], since[rows - 1], from[d], width);
  }

  /// Multiplies a square sheet by `between`, element by element.
  void fade(Sheet square) const {
    for (int64_t i = 0; i < rows; ++i) {
      sweep(i + 1, [&](auto at) { at.store(square[i], at.load(square[i]) * at.load(between[i])); });
      std::fill(square[i] + i + 1, square[i] + chunk_rows, 0.0F);
    }
  }

  float until(int64_t i) const { return between[rows - 1][i]; }
  static float query_scale(const Scan& sizes) {
    return Rule::is_delta ? 1 / std::sqrt(static_cast<float>(sizes.depth)) : 1;
  }

  const PackedScan<Rule>& scan;
  int64_t depth = scan.depth;
  int64_t width = scan.width;
  Sheet keys;
  Sheet queries;
  /// K^T
  Sheet key_columns;
  Sheet changes;
  /// Of the size of `changes`, for passing use.
  Sheet spare;
  Sheet between;
  /// K K^T
  Sheet overlaps;
  Sheet scores;
  std::array<float, chunk_rows> gains{};
  std::array<float, chunk_rows> since{};
  int64_t head = 0;
  int64_t group = 0;
  int64_t first = 0;
  int64_t rows = 0;

 private:
  void gather(Sheet to, const auto& vector_of, float scale) const {
    constexpr int64_t rows_ahead = 4;
    for (int64_t i = 0; i < rows; ++i) {
      if (i + rows_ahead < rows) prefetch(vector_of(first + i + rows_ahead), depth);
      const float* const vector = vector_of(first + i);
      float factor = scale;
      if constexpr (Rule::is_delta) factor *= inverse_length(vector, depth, scan.eps());
      set_multiple(to[i], factor, vector, depth);
    }
  }
};

/// The `plan` and `stage` of a kernel. A `Pass` takes its memory when it is made, and then runs tasks.
template <class Rule, template <class> class Pass>
struct ChunkedScan {
  static const char* plan(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
    const PackedScan<Rule> scan(node);
    Scratch counted;
    const Pass<Rule> pass(scan, counted);
    plan->workspace_bytes = counted.used();
    return scan.plan(plan, Pass<Rule>::is_backward);
  }

  static void stage(const ck_call* call) {
    // Products of decays pass through the subnormals, which are very slow on some CPUs.
    const uint32_t mode = flush_subnormals();
    const PackedScan<Rule> scan(call->node, call->shared);
    Scratch scratch(call->workspace);
    Pass<Rule> pass(scan, scratch);
    scan.for_each_task(call, [&](const auto& task) { pass.run(task); });
    restore_float_mode(mode);
  }

  static constexpr ck_kernel kernel{.attr_count = 4, .plan = plan, .stage = stage, .run = Pass<Rule>::write};
};

}  // namespace ck::simd
