#include "ops/builtin/parts.hpp"

namespace ck::builtin::embedding {
namespace {

OpCases cases() { return {.sizes = {rows(), width('v', 4096), width('e', 576)}}; }

double bytes(const OpInstance& op) {
  const auto table = static_cast<double>(op.operands[CK_EMBEDDING_TABLE]->bytes());
  return table * product(op, "t") / product(op, "v") + 4 * product(op, "te");
}

// The embedding of the padding token learns nothing from being looked up, as in transformers.
void gradient(Differentiation& d) {
  const std::string d_out = d.gradient(CK_EMBEDDING_OUT);
  const std::string ids = d.value(CK_EMBEDDING_IDS);
  const ByName<Value>& meta = d.graph().meta;
  ByName<Value> attrs;
  if (ids == names::tokens && meta.contains("pad_token_id")) attrs["padding_id"] = meta.at("pad_token_id");
  d.emit("embedding_backward",
         {{"d_out", d_out}, {"ids", ids}, {"d_table", d.running_sum(CK_EMBEDDING_TABLE)}}, std::move(attrs));
}

}  // namespace

OpSpec spec() {
  return {.name = "embedding",
          .args = {matrix("table", "ve"), indices("ids", 'v'), out("out", "te")},
          .loops = "t",
          .flops = no_flops,
          .bytes = bytes,
          .rows = RowUse::apart,
          .cases = cases,
          .gradient = gradient};
}

}  // namespace ck::builtin::embedding
