#include "ops/builtin/products/parts.hpp"

namespace ck::builtin::linear {
namespace {

void gradient(Differentiation& d) {
  constexpr Projection args{.input = CK_LINEAR_INPUT, .weight = CK_LINEAR_WEIGHT, .bias = CK_LINEAR_BIAS};
  const std::string d_out = d.gradient(CK_LINEAR_OUT);
  d.add_term(CK_LINEAR_RESIDUAL, d_out);
  if (d.op().integer(CK_LINEAR_ACTIVATION) == CK_FUNCTION_NONE) return project_back(d, args, d_out);
  const std::string d_sums = d.scratch(CK_LINEAR_OUT);
  d.emit("activation_backward",
         {{"d_out", d_out}, {"input", project_again(d, args, CK_LINEAR_OUT)}, {"d_input", d_sums}},
         {{"function", d.attrs().at("activation")}});
  project_back(d, args, d_sums);
}

std::optional<Node> with_loss(const Node& head, const Graph& graph) {
  if (!head.bound("bias").empty() || !head.bound("residual").empty() || activates(head, graph))
    return std::nullopt;
  Node loss = head;
  loss.op = "linear_cross_entropy";
  loss.attrs.clear();
  loss.bindings = bindings_of({{"input", head.bound("input")},
                               {"weight", head.bound("weight")},
                               {"labels", names::labels},
                               {"shares", names::shares},
                               {"loss", names::loss}});
  return loss;
}

Node redirected(const Node& source, std::string_view residual, std::string_view result) {
  return fused_node(source, "linear",
                    {{"input", source.bound("input")},
                     {"weight", source.bound("weight")},
                     {"bias", source.bound("bias")},
                     {"residual", residual},
                     {"out", result}});
}

std::optional<Fusion> fold_activation(const Node& node, const Dataflow& flow) {
  const Node* source = node.bound("factor").empty() ? linear_into(node, "input", flow) : nullptr;
  if (source == nullptr || activates(*source, flow.graph())) return std::nullopt;
  Node fused = redirected(*source, {}, node.bound("out"));
  fused.attrs["activation"] = node.attrs.at("function");
  return Fusion{.node = std::move(fused), .parts = {&node, source}};
}

std::optional<Fusion> fold_residual(const Node& node, const Dataflow& flow) {
  for (const auto& [term, residual] : {std::pair{"b", "a"}, std::pair{"a", "b"}}) {
    if (const Node* source = linear_into(node, term, flow)) {
      return Fusion{.node = redirected(*source, node.bound(residual), node.bound("out")),
                    .parts = {&node, source}};
    }
  }
  return std::nullopt;
}

OpCases cases() {
  OpCases all = projection_cases();
  all.use = OpUse::both;
  return all;
}

}  // namespace

OpSpec spec() {
  return {.name = "linear",
          .args = {or_bf16(in("input", "tk")), matrix("weight", "nk"), out("out", "tn"),
                   maybe(in("bias", "n")), maybe(in("residual", "tn"))},
          .attrs = {function("activation", "none")},
          .loops = "tn",
          .flops = matrix_flops,
          .rows = RowUse::row_wise,
          .cases = cases,
          .gradient = gradient,
          .training = {.rounded_input = CK_LINEAR_INPUT, .with_loss = with_loss},
          .fusions = {{.stage = FusionStage::activations, .replaces = "activation", .match = fold_activation},
                      {.stage = FusionStage::residuals, .replaces = "add", .match = fold_residual}}};
}

}  // namespace ck::builtin::linear
