#pragma once

#include <cstddef>
#include <span>

namespace ck {

/// The processes that share one piece of work. All must make the same calls in the same order.
/// This class itself is a process on its own.
class Ranks {
 public:
  virtual ~Ranks() = default;

  virtual int index() const { return 0; }
  virtual int count() const { return 1; }
  /// Only the leader writes.
  bool leads() const { return index() == 0; }

  /// Starts to replace the values by their sums over all ranks. That goes on in the background.
  virtual void start_sum(std::span<float> /*values*/) {}
  /// The same, but it waits for this sum and for all that were started.
  virtual void sum(std::span<double> /*values*/) {}
  /// Replaces the bytes by those of one rank, or by the leader's.
  virtual void broadcast_from(int /*rank*/, std::span<std::byte> /*bytes*/) {}
  void broadcast(std::span<std::byte> bytes) { broadcast_from(0, bytes); }

  /// The last call: either of all ranks, or of one that has failed and so ends the others.
  virtual void leave() {}
  virtual void abort(int /*exit_code*/) {}
};

}  // namespace ck
