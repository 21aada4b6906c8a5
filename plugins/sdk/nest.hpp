// Walking the nest of a tensor operation.
#pragma once

#include <span>

#include <ckernel/tensor_op.h>

#include "sdk/kernel.hpp"

namespace ck::sdk {

/// One for each argument, in elements.
using Offsets = std::array<int64_t, CK_TENSOR_OP_BIAS + 1>;

struct Loop {
  int64_t type;
  int64_t exec;
  int64_t size;
  int64_t outer;
  int64_t last_size;
  Offsets strides;

  Offsets advance(Offsets at, int64_t steps) const {
    for (size_t arg = 0; arg < at.size(); ++arg) at[arg] += steps * strides[arg];
    return at;
  }
};

/// The loops, and the iteration that each is in.
class Nest {
 public:
  explicit Nest(const ck_node* node) : count_(node->attrs[CK_TENSOR_OP_NEST]->list_size / CK_LOOP_FIELDS) {
    for (size_t i = 0; i < count_; ++i) {
      const double* fields = node->attrs[CK_TENSOR_OP_NEST]->list + i * CK_LOOP_FIELDS;
      const auto field = [fields](int number) { return static_cast<int64_t>(fields[number]); };
      loops_[i] = {field(CK_LOOP_TYPE), field(CK_LOOP_EXEC), field(CK_LOOP_SIZE), field(CK_LOOP_OUTER),
                   field(CK_LOOP_LAST_SIZE)};
      for (int arg = 0; arg <= CK_TENSOR_OP_BIAS; ++arg)
        loops_[i].strides[arg] = field(CK_LOOP_STRIDES + arg);
    }
  }

  std::span<Loop> loops() { return {loops_.data(), count_}; }
  std::span<const Loop> loops() const { return {loops_.data(), count_}; }

  /// The size of a loop at this point of a walk, which may be a remainder.
  int64_t size_now(const Loop& loop) const {
    const bool is_last = loop.outer >= 0 && indices_[loop.outer] == loops_[loop.outer].size - 1;
    return is_last ? loop.last_size : loop.size;
  }

  /// Calls `visit(offsets)` for the call's range of the shared loops, and within those for each
  /// iteration of the other loops that `wanted` picks.
  void walk(const ck_call* call, const auto& wanted, const auto& visit) {
    size_t shared = 0;
    while (shared < count_ && loops_[shared].exec == CK_EXEC_SHARED) ++shared;
    for (int64_t iteration = call->begin[0]; iteration < call->end[0]; ++iteration) {
      Offsets at{};
      int64_t rest = iteration;
      for (size_t i = shared; i-- > 0; rest /= loops_[i].size) {
        indices_[i] = rest % loops_[i].size;
        at = loops_[i].advance(at, indices_[i]);
      }
      walk(at, wanted, visit, shared);
    }
  }

  /// The same from `at`, for loops that are not shared.
  void walk(const Offsets& at, const auto& wanted, const auto& visit, size_t first = 0) {
    while (first < count_ && !wanted(loops_[first])) ++first;
    if (first == count_) return visit(at);
    const int64_t size = size_now(loops_[first]);
    for (int64_t i = 0; i < size; ++i) {
      indices_[first] = i;
      walk(loops_[first].advance(at, i), wanted, visit, first + 1);
    }
  }

 private:
  size_t count_;
  std::array<Loop, CK_NEST_MAX_LOOPS> loops_;
  std::array<int64_t, CK_NEST_MAX_LOOPS> indices_{};
};

/// A `plan` function that declines the primitives of a later release.
inline const char* check_primitives(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  static_assert(CK_TENSOR_OP_LAST_TOUCH == 0);
  if (node->attrs[CK_TENSOR_OP_MAIN]->integer > CK_MAIN_MAX) return "it does not know this main primitive";
  return check_function(host, node, plan);
}

}  // namespace ck::sdk
