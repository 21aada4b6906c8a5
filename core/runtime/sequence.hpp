#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "runtime/snapshots.hpp"
#include "runtime/text_batch.hpp"

namespace ck {

struct SequenceOptions {
  /// 0 asks for the default count.
  int threads = 0;
  /// Positions that the KV cache holds. 0 asks for the model's whole window.
  int64_t context = 0;
  /// Tokens in one prefill step. Activations grow with it, and weights are read once for each.
  int64_t chunk = 512;
  /// For the snapshots from which recurrent state is rewound. Absent asks for a usual amount.
  std::optional<int64_t> snapshot_bytes = 0;
};

/// The positions of a step that get logits.
enum class Logits { none, last, all };

/// One growing text in a batch of its own, for a caller that takes each step itself.
class Sequence {
 public:
  Sequence(Engine& engine, const SequenceOptions& options);

  int64_t context() const { return batch_.context(); }
  /// The most tokens for one step. It is fewer with logits for all, as those are large.
  int64_t chunk(Logits wanted = Logits::last) const;
  int64_t vocab() const { return batch_.vocab(); }
  /// The tokens that are in the cache.
  std::span<const int32_t> history() const { return history_; }
  Session& session() { return batch_.session(); }
  const TextBatch& batch() const { return batch_; }

  /// Does now what the first step would otherwise do.
  void load_weights();
  /// Appends at most chunk() tokens. The rows of logits are valid until the next step.
  /// From the second on, a step of one token allocates nothing. But one whose keys or values are beyond
  /// the range of the cache widens it, and computes the history again, as does one into another regime.
  std::span<const float> step(std::span<const int32_t> tokens, Logits wanted = Logits::last);
  /// Gets the count of tokens fed so far and the logits of the step, and says whether to go on.
  using AfterStep = std::function<bool(int64_t done, std::span<const float> logits)>;
  /// Appends any number of tokens, chunk by chunk. Returns the logits of the last step, or none if stopped.
  std::span<const float> feed(std::span<const int32_t> tokens, Logits wanted = Logits::last,
                              const AfterStep& after_step = nullptr);
  /// Until the next rewind, what is fed counts as a part of one prompt of this length: see LengthRegimes.
  void expect(int64_t length) { expected_length_ = length; }
  /// Forgets all but the first `length` tokens. If a window or recurrent state has left them behind, the
  /// next step computes them again, from the nearest snapshot or the start.
  void rewind(int64_t length);

  Lowering lowering_for(int64_t tokens, Logits wanted) const;

 private:
  static int64_t rows_of_logits(int64_t tokens, Logits wanted);
  std::span<const float> append(std::span<const int32_t> tokens, Logits wanted, int64_t whole_length);
  /// Puts the tokens in the cache. Gives nothing if that has proved too narrow, and is now empty.
  std::optional<std::span<const float>> compute(std::span<const int32_t> tokens, Logits wanted,
                                                int64_t whole_length);
  void compute_history(int64_t whole_length);
  void go_back(int64_t length);

  TextBatch batch_;
  bool is_loaded_ = false;
  std::vector<int32_t> history_;
  /// All of the history, unless the cache is being made again.
  CachedText text_;
  SnapshotTrail snapshots_{batch_};
  int64_t expected_length_ = 0;
};

}  // namespace ck
