#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "runtime/session.hpp"

namespace ck {

struct SequenceOptions {
  /// 0 asks for the default count.
  int threads = 0;
  /// Positions that the KV cache holds. 0 asks for the model's whole window.
  int64_t context = 0;
  /// Tokens in one prefill step. Activations grow with it, and weights are read once for each.
  int64_t chunk = 512;
};

/// `wanted` if the graph's window allows it, or for 0 that whole window.
int64_t context_for(const Graph& graph, int64_t wanted);

/// The positions of a step that get logits.
enum class Logits { none, last, all };

/// Runs a graph from `tokens` and `positions` to `logits` over a growing sequence.
class Sequence {
 public:
  Sequence(Engine& engine, const SequenceOptions& options);

  int64_t context() const { return context_; }
  /// The most tokens for one step. It is fewer with logits for all, as those are large.
  int64_t chunk(Logits wanted = Logits::last) const;
  int64_t vocab() const { return vocab_; }
  /// The tokens that are in the cache.
  std::span<const int32_t> history() const { return history_; }
  Session& session() { return session_; }

  /// Does now what the first step would otherwise do.
  void load_weights() { compiled_for(1, Logits::last); }
  /// Appends at most chunk() tokens. The rows of logits are valid until the next step.
  /// From the second on, a step of one token allocates nothing. But one whose keys or values are beyond
  /// the range of the cache widens it, and computes the history again.
  std::span<const float> step(std::span<const int32_t> tokens, Logits wanted = Logits::last);
  /// Gets the count of tokens fed so far and the logits of the step, and says whether to go on.
  using AfterStep = std::function<bool(int64_t done, std::span<const float> logits)>;
  /// Appends any number of tokens, chunk by chunk. Returns the logits of the last step, or none if stopped.
  std::span<const float> feed(std::span<const int32_t> tokens, Logits wanted = Logits::last,
                              const AfterStep& after_step = nullptr);
  /// Forgets all but the first `length` tokens.
  void rewind(int64_t length);

  Lowering lowering_for(int64_t tokens, Logits wanted) const;

 private:
  struct Compiled {
    std::shared_ptr<Program> program;
    int64_t count = 0;
    Logits wanted = Logits::none;
    Placement tokens;
    Placement positions;
    Placement logits;
  };

  const Compiled& compiled_for(int64_t tokens, Logits wanted);
  /// Puts the tokens in the cache. Gives nothing if that has proved too narrow.
  std::optional<std::span<const float>> compute(std::span<const int32_t> tokens, Logits wanted);
  void compute_history();

  int64_t context_;
  int64_t chunk_;
  int64_t vocab_;
  Session session_;
  std::vector<int32_t> history_;
  /// How much of it the cache holds: all, unless the cache is being made again.
  int64_t computed_ = 0;
  Compiled decode_;
  Compiled prefill_;
  /// The name of a node that rules out rewind(), if any does.
  std::string unrewindable_;
};

}  // namespace ck
