// What the references of "moe" and of its gradient share.
#pragma once

#include <algorithm>

#include <ckernel/expert_ops.h>

#include "conformance/references/parts.hpp"

namespace ck::conformance::references::experts {

inline Estimate as_fp32(double value) { return {value, fp32_unit * std::abs(value)}; }

inline Estimate own_scale_of(const Problem& in, int64_t expert) {
  return {in.op.operands[CK_MOE_EXPERT_SCALE] ? in.args[CK_MOE_EXPERT_SCALE][expert] : 1};
}

/// One of the three stacks of matrices, with its biases.
class ExpertStack {
 public:
  ExpertStack(const Problem& in, int weight, int bias, Licence licence = Licence::none);

  Estimates project(int64_t expert, Estimates input) const;
  /// Adds the gradient of the input to `sums`.
  void project_back(int64_t expert, const Estimates& d_result, std::span<Sum> sums) const;

 private:
  const Operand& stack_;
  Values codes_;
  Values minimums_;
  Row biases_;
  Licence licence_ = Licence::none;
};

void apply_limit(double limit, Estimate& gate, Estimate& up);
Estimate gated_unit(const OpInstance& op, Estimate gate, Estimate up);
Estimates affinities_of(Row scores, int64_t routing);

struct RowRoute {
  std::vector<int64_t> experts;
  Estimates shares;
  /// Another choice is as good, as far as fp32 can tell.
  bool in_doubt = false;

  int64_t rank_by_index(int64_t expert) const {
    return std::ranges::count_if(experts, [&](int64_t other) { return other < expert; });
  }
};

RowRoute route_of(const Problem& in, Row scores);

}  // namespace ck::conformance::references::experts
