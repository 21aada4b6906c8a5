#include "ops/builtin/sparse/indexing.hpp"

namespace ck::builtin::paged_attention {
OpSpec spec();
}

namespace ck::builtin::paged_indexed_attention {
namespace {

void refine(OpInstance& op) {
  refine_pages(op);
  refine_caches(op);
  refine_index(op);
}

Steps steps(CaseStep step) { return indexed_steps(paged_attention::spec(), std::move(step)); }

}  // namespace

OpSpec spec() {
  const OpSpec plain = paged_attention::spec();
  OpSpec made = indexed(plain, "index_pool", "aobi");
  made.name = "paged_indexed_attention";
  made.args.insert(made.args.end(), {plain.args[CK_PAGED_SEQUENCES], plain.args[CK_PAGED_PAGE_TABLE]});
  made.refine = refine;
  made.cases = [] {
    return indexed_cases(steps, {{.letter = 'n', .usual = 2, .large = 1, .others = {1, 5}}});
  };
  return made;
}

}  // namespace ck::builtin::paged_indexed_attention
