// The mixture of experts.
#include <algorithm>
#include <limits>

#include "conformance/references/expert_parts.hpp"

namespace ck::conformance::references {

void moe(const Problem& in, Solution& out) {
  using namespace experts;
  constexpr double any = std::numeric_limits<double>::infinity();
  const ExpertStack gate(in, CK_MOE_GATE, CK_MOE_GATE_BIAS, in.licence);
  const ExpertStack up(in, CK_MOE_UP, CK_MOE_UP_BIAS, in.licence);
  const ExpertStack down(in, CK_MOE_DOWN, CK_MOE_DOWN_BIAS, in.licence);
  const int64_t width = extent(in, 'd');
  const int64_t inner = extent(in, 'f');
  const int64_t top_k = in.op.integer(CK_MOE_TOP_K);
  const Estimate scale = as_fp32(in.op.real(CK_MOE_SCALE));
  Sums sums = sums_from(in, CK_MOE_RESIDUAL, out[CK_MOE_OUT].size());
  Estimates& kept = out[CK_MOE_SUMS];
  std::ranges::fill(kept, Estimate{0, any});
  for (int64_t t = 0; t < extent(in, 't'); ++t) {
    const Row scores = run_of(in.args[CK_MOE_SCORES], t, extent(in, 'e'));
    const std::span row = std::span(sums).subspan(t * width, width);
    if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) {
      std::ranges::fill(row, Sum(std::numeric_limits<double>::quiet_NaN()));
      continue;
    }
    const Estimates x = exactly(run_of(in.args[CK_MOE_INPUT], t, width));
    const RowRoute route = route_of(in, scores);
    for (int64_t i = 0; i < top_k; ++i) {
      const int64_t expert = route.experts[i];
      Estimates hidden = gate.project(expert, x);
      const Estimates factors = up.project(expert, x);
      for (int64_t n = 0, at = 2 * (t * top_k + route.rank_by_index(expert)) * inner; n < inner; ++n) {
        if (!kept.empty()) {
          kept[at + n] = {hidden[n].value, route.in_doubt ? any : hidden[n].error};
          kept[at + inner + n] = {factors[n].value, route.in_doubt ? any : factors[n].error};
        }
        hidden[n] = gated_unit(in.op, hidden[n], factors[n]);
      }
      const Estimates results = down.project(expert, std::move(hidden));
      const Estimate weight = route.shares[i] * scale * own_scale_of(in, expert);
      for (int64_t n = 0; n < width; ++n) row[n].add(weight * results[n]);
    }
    // Such rows are rare, and any number will do for them.
    for (Sum& sum : row) sum.allow(route.in_doubt ? any : 0);
  }
  finish(sums, out[CK_MOE_OUT]);
}

}  // namespace ck::conformance::references
