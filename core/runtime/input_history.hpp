#pragma once

#include <deque>

#include "runtime/program.hpp"

namespace ck {

/// The inputs of those steps that made a session's state what it is, so that it can be made again.
/// They are at most as many as the state has slots.
class InputHistory {
 public:
  /// `program` has just run. Forgets the steps that it has overwritten.
  void make_way_for(const Program& program);
  /// Adds that run.
  void add(const ByName<Tensor>& inputs);
  /// Gives up the steps before it, oldest first. Fails if they were not kept, which they are only while
  /// each starts at or before the slot where the last one ended, and fills slots in a row.
  std::deque<ByName<Tensor>> take();

 private:
  struct Step {
    int64_t first_slot;
    ByName<Tensor> inputs;
  };

  std::deque<Step> steps_;
  /// The slots of the last run.
  int64_t first_slot_ = 0;
  int64_t end_slot_ = 0;
  bool in_order_ = true;
  bool has_past_ = false;
};

}  // namespace ck
