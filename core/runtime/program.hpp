#pragma once

#include <deque>
#include <functional>
#include <span>

#include "runtime/executor.hpp"
#include "runtime/unloaded_table.hpp"

namespace ck {

/// A plan bound to memory: fill its inputs, run it, and read its outputs. A Runner makes it. All programs
/// of a runner work in one arena, so those buffers last only until another one is added, filled or run.
class Program {
 public:
  struct Address {
    std::byte* data = nullptr;
    /// For state: where to note the size of what is stored in it.
    Peak* peak = nullptr;
  };
  /// Of a weight or state buffer in a layout.
  using FindResident = std::function<Address(const Operand&, const ck_layout*)>;

  Program(Plan plan, const FindResident& find_resident, const Workers& workers);

  /// What a program of this plan needs of the arena.
  static int64_t arena_bytes(const Plan& plan, int threads);
  /// Puts the activations and the scratch there. It must be called before any other use.
  void move_to(std::byte* arena);
  /// For a plan of one op.
  void set_argument(size_t arg, void* data) { nodes_.front().abi.set_data(arg, data); }

  const Plan& plan() const { return plan_; }
  /// Where an input or output lies, wherever the arena is. It has no bytes if the plan has no such buffer.
  Placement place_of(std::string_view name) const;
  std::span<std::byte> buffer(const Placement& place) const {
    return {arena_ + place.offset, static_cast<size_t>(place.bytes)};
  }
  std::span<std::byte> buffer(std::string_view name) const { return buffer(place_of(name)); }

  /// Fails, before any kernel runs, on an index that is out of range, and afterwards if a table could not be
  /// read.
  void run() { run(0, plan_.nodes.size()); }
  /// Runs a part of the nodes. The parts must come in order, from the first.
  void run(size_t first_node, size_t end_node);
  std::vector<double> node_seconds() const { return executor_.node_seconds(); }

 private:
  struct InArena {
    size_t node;
    size_t arg;
    Placement place;
  };
  struct IndexCheck {
    InArena indices;
    int64_t limit;
  };

  std::vector<const BoundNode*> bind(const FindResident& find_resident);
  void add_index_check(const IndexCheck& check);
  void check_indices() const;

  Plan plan_;
  std::byte* arena_ = nullptr;
  std::deque<BoundNode> nodes_;
  std::deque<UnloadedTable> tables_;
  std::vector<InArena> activations_;
  std::vector<IndexCheck> index_checks_;
  Executor executor_;
};

/// Bytes as an array of the type that they hold.
template <class T>
std::span<T> as_span(std::span<std::byte> bytes) {
  return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
}

}  // namespace ck
