#include <algorithm>

#include "ops/builtin/products/parts.hpp"
#include "support/arithmetic.hpp"

namespace ck::builtin::qkv_linear {
namespace {

void refine(OpInstance& op) { op.extents['n'] = op.extents['a'] + op.extents['b'] + op.extents['c']; }

// w: which output is the widest.
Steps steps(CaseStep step) {
  const int64_t widest = step.sizes['n'];
  for (int64_t i = 0; i < 3; ++i) step.sizes["abc"[i]] = i == step.sizes['w'] ? widest : ceil_div(widest, 3);
  if (step.sizes['w'] == 3) step.sizes['a'] = step.sizes['b'] = step.sizes['c'] = widest;
  return {step};
}

OpCases cases() {
  return {.sizes = {rows(),
                    width('n', 576),
                    {.letter = 'w', .usual = 0, .large = 0, .others = {1, 2, 3}},
                    depth('k')},
          .steps = steps};
}

void gradient(Differentiation& d) {
  for (size_t part = 0; part < 3; ++part) {
    project_back(d, {.input = CK_QKV_INPUT, .weight = CK_QKV_WQ + part, .bias = CK_QKV_BQ + part},
                 d.gradient(CK_QKV_Q + part));
  }
}

// The second and third move up to the first, so all that they read must be there already.
std::optional<Fusion> join_projections(const Node& node, const Dataflow& flow) {
  const auto joinable = [&](const Node* other) {
    return other->op == "linear" && other->bound("input") == node.bound("input") &&
           other->bound("residual").empty() && !activates(*other, flow.graph()) &&
           flow.is_weight_or_absent(other->bound("weight")) && flow.is_weight_or_absent(other->bound("bias"));
  };
  // A weight could be read twice by one node, which would then be two of the three.
  if (!joinable(&node) || flow.is_weight_or_absent(node.bound("input"))) return std::nullopt;
  // The readers go in threes, as an adapter's come after those of its base.
  const std::vector<const Node*>& readers = flow.readers(node.bound("input"));
  const auto first = std::ranges::lower_bound(readers, &node);
  if ((first - readers.begin()) % 3 != 0 || readers.end() - first < 3) return std::nullopt;
  const std::vector<const Node*> parts(first, first + 3);
  if (!std::ranges::all_of(parts, joinable)) return std::nullopt;
  Node fused = fused_node(node, "qkv_linear",
                          {{"input", node.bound("input")},
                           {"wq", parts[0]->bound("weight")},
                           {"wk", parts[1]->bound("weight")},
                           {"wv", parts[2]->bound("weight")},
                           {"bq", parts[0]->bound("bias")},
                           {"bk", parts[1]->bound("bias")},
                           {"bv", parts[2]->bound("bias")},
                           {"q", parts[0]->bound("out")},
                           {"k", parts[1]->bound("out")},
                           {"v", parts[2]->bound("out")}});
  fused.attrs.clear();
  return Fusion{.node = std::move(fused), .parts = parts};
}

}  // namespace

OpSpec spec() {
  return {.name = "qkv_linear",
          .args = {or_bf16(in("input", "tk")), matrix("wq", "ak"), matrix("wk", "bk"), matrix("wv", "ck"),
                   out("q", "ta"), out("k", "tb"), out("v", "tc"), maybe(in("bq", "a")), maybe(in("bk", "b")),
                   maybe(in("bv", "c"))},
          .loops = "tn",
          .refine = refine,
          .flops = matrix_flops,
          .rows = RowUse::apart,
          .cases = cases,
          .gradient = gradient,
          .training = {.rounded_input = CK_QKV_INPUT},
          .fusions = {{.stage = FusionStage::siblings, .replaces = "linear", .match = join_projections}}};
}

}  // namespace ck::builtin::qkv_linear
