#include "ops/builtin/attention/shared.hpp"

namespace ck::builtin::shared_attention {
namespace {

const OpSpec& storing() {
  static const OpSpec writer = attention::spec();
  return writer;
}

Steps steps(CaseStep step) { return store_then_read(storing().cases().steps(std::move(step))); }

}  // namespace

OpSpec spec() {
  return {.name = "shared_attention",
          .args = {in("q", "tw"), step_indices("positions", 'c'), out("out", "tw"), cache("k_cache", "gcd"),
                   cache("v_cache", "gcd")},
          .attrs = attention_attrs(),
          .loops = "th",
          .refine = refine_shared,
          .flops = cached_flops,
          .bytes = shared_bytes,
          .rows = RowUse::row_wise,
          .state = StateKind::borrowed,
          .paged_op = "paged_shared_attention",
          .cases = [] { return shared_cases(storing(), steps); },
          .training = {.stateless_op = "packed_attention"}};
}

}  // namespace ck::builtin::shared_attention
