#include "ops/builtin/sparse/indexing.hpp"

namespace ck::builtin::attention {
OpSpec spec();
}

namespace ck::builtin::indexed_attention {
namespace {

void refine(OpInstance& op) {
  refine_caches(op);
  refine_index(op);
}

Steps steps(CaseStep step) { return indexed_steps(attention::spec(), std::move(step)); }

}  // namespace

OpSpec spec() {
  OpSpec made = indexed(attention::spec(), "index_cache", "oci");
  made.name = "indexed_attention";
  made.refine = refine;
  made.paged_op = "paged_indexed_attention";
  made.cases = [] { return indexed_cases(steps, {}); };
  return made;
}

}  // namespace ck::builtin::indexed_attention
