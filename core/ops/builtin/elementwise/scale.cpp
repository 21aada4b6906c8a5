#include <algorithm>

#include "ops/builtin/parts.hpp"

namespace ck::builtin::linear {
OpSpec spec();
}

namespace ck::builtin::scale {
namespace {

// o: the gain's one element.
void refine(OpInstance& op) {
  if (op.operands[CK_SCALE_GAIN] && op.extents['o'] != 1) fail("gain must have one element");
  if (op.real(CK_SCALE_CAP) < 0) fail("cap is negative");
}

Steps steps(CaseStep step) {
  step.sizes['o'] = 1;
  return {step};
}

OpCases cases() {
  return {.sizes = {rows(), width('e', 576)},
          .attrs = {{"factor", {-1.7, 1.0}}, {"cap", {2.5, 0.0, 30.0}}},
          .steps = steps};
}

// A gain that is a weight stays as it is: transformers holds it as a buffer.
void gradient(Differentiation& d) {
  if (d.op().real(CK_SCALE_CAP) != 0) fail("there is no gradient with a cap");
  if (d.wants(CK_SCALE_GAIN) && d.op().operands[CK_SCALE_GAIN]->role != Role::weight)
    fail("there is no gradient by its argument 'gain'");
  d.emit("scale",
         {{"input", d.gradient(CK_SCALE_OUT)},
          {"gain", d.value(CK_SCALE_GAIN)},
          {"out", d.new_term(CK_SCALE_INPUT)}},
         d.attrs());
}

// The loss caps the logits itself. Lowering drops the product that is left without a reader.
std::optional<Node> with_loss(const Node& head, const Graph& graph) {
  const auto sums = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    return node.op == "linear" && node.bound("out") == head.bound("input");
  });
  const bool only_caps = head.attrs.size() == 1 && head.attrs.contains("cap") && head.bound("gain").empty();
  if (!only_caps || sums == graph.nodes.end()) return std::nullopt;
  std::optional<Node> loss = linear::spec().training.with_loss(*sums, graph);
  if (!loss) return loss;
  loss->name = head.name;
  loss->attrs = head.attrs;
  return loss;
}

}  // namespace

OpSpec spec() {
  return {.name = "scale",
          .args = {in("input", "te"), out("out", "te"), maybe(in("gain", "o"))},
          .attrs = {{.name = "factor", .fallback = 1.0}, {.name = "cap", .fallback = 0.0}},
          .loops = "t",
          .refine = refine,
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = gradient,
          .training = {.with_loss = with_loss}};
}

}  // namespace ck::builtin::scale
