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

inline std::vector<AttrSpec> rms_attrs() {
  return {{.name = "eps"}, {.name = "width", .type = AttrType::integer, .fallback = int64_t{0}}};
}

/// For a norm whose attribute gives the columns of a run. Sets those, g.
inline void refine_rms(OpInstance& op) {
  const int64_t run = op.integer(CK_RMS_WIDTH);
  if (run < 0 || (run > 0 && op.extents['e'] % run != 0))
    fail("a width of {} does not divide {} columns", run, op.extents['e']);
  op.extents['g'] = run == 0 ? op.extents['e'] : run;
  refine_norm(op);
}

inline CaseStep with_rms_width(CaseStep step) {
  step.attrs["width"] = step.sizes['h'] == 1 ? 0 : step.sizes['g'];
  return with_whole_runs(std::move(step));
}

inline void emit_norm_backward(Differentiation& d, const std::string& op) {
  const bool has_gamma = d.op().operands.size() > CK_NORM_GAMMA;
  const bool has_beta = d.op().operands.size() > CK_NORM_BETA;
  const std::string earlier = d.take_terms(CK_NORM_INPUT);
  d.emit(op,
         {{"d_out", d.gradient(CK_NORM_OUT)},
          {"input", d.value(CK_NORM_INPUT)},
          {"gamma", has_gamma ? d.value(CK_NORM_GAMMA) : ""},
          {"residual", earlier},
          {"d_input", d.new_term(CK_NORM_INPUT)},
          {"d_gamma", has_gamma ? d.running_sum(CK_NORM_GAMMA) : ""},
          {"d_beta", has_beta ? d.running_sum(CK_NORM_BETA) : ""}},
         d.attrs());
}

inline void norm_gradient(Differentiation& d) { emit_norm_backward(d, d.op().spec->name + "_backward"); }

}  // namespace ck::builtin
