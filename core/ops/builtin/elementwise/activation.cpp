#include "ops/builtin/parts.hpp"

namespace ck::builtin::activation {
namespace {

OpCases cases() {
  return {.sizes = {rows(), width('e', 1536)}, .attrs = {{"function", {std::string("silu")}}}};
}

void gradient(Differentiation& d) {
  d.emit("activation_backward",
         {{"d_out", d.gradient(CK_ACTIVATION_OUT)},
          {"input", d.value(CK_ACTIVATION_INPUT)},
          {"factor", d.value(CK_ACTIVATION_FACTOR)},
          {"d_input", d.new_term(CK_ACTIVATION_INPUT)},
          {"d_factor", d.wants(CK_ACTIVATION_FACTOR) ? d.new_term(CK_ACTIVATION_FACTOR) : ""}},
         d.attrs());
}

// The backward pass would otherwise keep the activated gate of every layer.
std::optional<Fusion> take_factor(const Node& mul, const Dataflow& flow) {
  const Node* gate = flow.private_source(mul, "a");
  if (gate == nullptr || gate->op != "activation" || !gate->bound("factor").empty()) return std::nullopt;
  Node joined = mul;
  joined.op = gate->op;
  joined.attrs = gate->attrs;
  joined.bindings =
      bindings_of({{"input", gate->bound("input")}, {"factor", mul.bound("b")}, {"out", mul.bound("out")}});
  return Fusion{.node = std::move(joined), .parts = {&mul, gate}};
}

}  // namespace

OpSpec spec() {
  return {.name = "activation",
          .args = {in("input", "te"), out("out", "te"), maybe(in("factor", "te"))},
          .attrs = {function("function")},
          .loops = "t",
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = gradient,
          .fusions = {{.stage = FusionStage::training_form, .replaces = "mul", .match = take_factor}}};
}

}  // namespace ck::builtin::activation
