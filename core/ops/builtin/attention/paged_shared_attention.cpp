#include "ops/builtin/attention/shared.hpp"

namespace ck::builtin::paged_shared_attention {
namespace {

void refine(OpInstance& op) {
  refine_pages(op);
  refine_shared(op);
}

const OpSpec& storing() {
  static const OpSpec writer = paged_attention::spec();
  return writer;
}

Steps steps(CaseStep step) { return store_then_read(storing().cases().steps(std::move(step))); }

}  // namespace

OpSpec spec() {
  return {.name = "paged_shared_attention",
          .args = {in("q", "tw"), step_indices("positions", 'c'), out("out", "tw"), cache("k_pool", "agbd"),
                   cache("v_pool", "agbd"), step_indices("sequences", 'n'), page_table()},
          .attrs = attention_attrs(),
          .loops = "th",
          .refine = refine,
          .flops = cached_flops,
          .bytes = shared_bytes,
          .rows = RowUse::row_wise,
          .state = StateKind::borrowed,
          .cases = [] { return shared_cases(storing(), steps); }};
}

}  // namespace ck::builtin::paged_shared_attention
