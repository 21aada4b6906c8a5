#include "plan/fusion.hpp"

#include <algorithm>

#include "ir/graph_editor.hpp"
#include "ops/fusion_rule.hpp"

namespace ck {

void fuse(Graph& graph, const OpRegistry& ops, const KernelTable& kernels) {
  const auto keeps_rank = [&](const Fusion& fusion, const Dataflow& flow) {
    const auto rank_of = [&](const Node& node) -> std::optional<Candidate::Rank> {
      const auto chosen = kernels.choose(instantiate(node, graph, flow.buffers(), ops), {}).chosen;
      return chosen ? std::optional(chosen->rank) : std::nullopt;
    };
    const auto rank = rank_of(fusion.node);
    return rank &&
           std::ranges::none_of(fusion.parts, [&](const Node* part) { return rank_of(*part) > rank; });
  };
  for (const FusionStage stage :
       {FusionStage::activations, FusionStage::gates, FusionStage::residuals, FusionStage::siblings}) {
    apply_fusions(stage, graph, ops, keeps_rank);
  }
  remove_unused_buffers(graph);
}

}  // namespace ck
