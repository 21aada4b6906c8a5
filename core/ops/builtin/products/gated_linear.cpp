#include "ops/builtin/products/parts.hpp"

namespace ck::builtin::gated_linear {
namespace {

OpCases cases() {
  OpCases gated = projection_cases();
  gated.attrs["activation"] = {std::string("silu")};
  return gated;
}

void gradient(Differentiation& d) {
  constexpr Projection gate{
      .input = CK_GATED_INPUT, .weight = CK_GATED_GATE_WEIGHT, .bias = CK_GATED_GATE_BIAS};
  constexpr Projection up{.input = CK_GATED_INPUT, .weight = CK_GATED_UP_WEIGHT, .bias = CK_GATED_UP_BIAS};
  const std::string d_gate = d.scratch(CK_GATED_OUT);
  const std::string d_up = d.scratch(CK_GATED_OUT);
  d.emit("activation_backward",
         {{"d_out", d.gradient(CK_GATED_OUT)},
          {"input", project_again(d, gate, CK_GATED_OUT)},
          {"factor", project_again(d, up, CK_GATED_OUT)},
          {"d_input", d_gate},
          {"d_factor", d_up}},
         {{"function", d.attrs().at("activation")}});
  project_back(d, gate, d_gate);
  project_back(d, up, d_up);
}

std::optional<Fusion> fold_gate(const Node& node, const Dataflow& flow) {
  const Node* gate = linear_into(node, "a", flow);
  const Node* up = linear_into(node, "b", flow);
  if (gate == nullptr || up == nullptr || gate->bound("input") != up->bound("input")) return std::nullopt;
  if (activates(*up, flow.graph())) std::swap(gate, up);
  if (activates(*up, flow.graph()) || !activates(*gate, flow.graph())) return std::nullopt;
  return Fusion{.node = fused_node(*gate, "gated_linear",
                                   {{"input", gate->bound("input")},
                                    {"gate_weight", gate->bound("weight")},
                                    {"up_weight", up->bound("weight")},
                                    {"gate_bias", gate->bound("bias")},
                                    {"up_bias", up->bound("bias")},
                                    {"out", node.bound("out")}}),
                .parts = {&node, gate, up}};
}

}  // namespace

OpSpec spec() {
  return {.name = "gated_linear",
          .args = {or_bf16(in("input", "tk")), matrix("gate_weight", "nk"), matrix("up_weight", "nk"),
                   out("out", "tn"), maybe(in("gate_bias", "n")), maybe(in("up_bias", "n"))},
          .attrs = {function("activation")},
          .loops = "tn",
          .flops = [](const OpInstance& op) { return 2 * matrix_flops(op); },
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = gradient,
          .training = {.rounded_input = CK_GATED_INPUT},
          .fusions = {{.stage = FusionStage::gates, .replaces = "mul", .match = fold_gate}}};
}

}  // namespace ck::builtin::gated_linear
