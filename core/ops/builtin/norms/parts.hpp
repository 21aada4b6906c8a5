// What the norms and their gradients share.
#pragma once

#include "ops/builtin/parts.hpp"

namespace ck::builtin {

/// For a norm with gamma[g] or gamma[e] on rows of e.
inline void refine_norm(OpInstance& op) {
  const int64_t run = op.extents.at(op.extents.contains('g') ? 'g' : 'e');
  if (op.extents['e'] % run != 0) fail("gamma's {} elements do not divide {} columns", run, op.extents['e']);
  if (op.real(CK_NORM_EPS) < 0) fail("eps is negative");
}

inline ByName<std::vector<Value>> eps_values() { return {{"eps", {1e-5, 1e-12, 0.25}}}; }

/// The runs of gamma's length in a row.
inline FreeSize norm_runs() { return {.letter = 'h', .usual = 1, .large = 1, .others = {2, 5}}; }

inline CaseStep with_whole_runs(CaseStep step) {
  step.sizes['e'] = step.sizes['h'] * step.sizes['g'];
  return step;
}

inline void norm_gradient(Differentiation& d) {
  const bool has_beta = d.op().operands.size() > CK_NORM_BETA;
  const std::string earlier = d.take_terms(CK_NORM_INPUT);
  d.emit(d.op().spec->name + "_backward",
         {{"d_out", d.gradient(CK_NORM_OUT)},
          {"input", d.value(CK_NORM_INPUT)},
          {"gamma", d.value(CK_NORM_GAMMA)},
          {"residual", earlier},
          {"d_input", d.new_term(CK_NORM_INPUT)},
          {"d_gamma", d.running_sum(CK_NORM_GAMMA)},
          {"d_beta", has_beta ? d.running_sum(CK_NORM_BETA) : ""}},
         d.attrs());
}

}  // namespace ck::builtin
