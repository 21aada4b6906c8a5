#include "plan/fusion.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "ir/graph_editor.hpp"
#include "ops/fusion_rule.hpp"

namespace ck {
namespace {

/// The kernels for a fused node, and those for its parts.
struct Contest {
  KernelChoice whole;
  /// The best of the parts' kernels, if it outranks that of the whole.
  std::optional<Candidate> rival;
  std::vector<std::string> declined_parts;
};

Contest contest_of(const Fusion& fusion, const Dataflow& flow, const OpRegistry& ops,
                   const KernelTable& kernels) {
  const auto choose = [&](const Node& node) {
    return kernels.choose(instantiate(node, flow.graph(), flow.buffers(), ops), {});
  };
  Contest contest{choose(fusion.node)};
  if (!contest.whole.chosen) return contest;
  for (const Node* node : fusion.parts) {
    KernelChoice part = choose(*node);
    if (part.chosen && part.chosen->rank > contest.rival.value_or(*contest.whole.chosen).rank)
      contest.rival = part.chosen;
    std::ranges::move(part.declined, std::back_inserter(contest.declined_parts));
  }
  return contest;
}

std::string cause_of_miss(const Contest& contest, const std::string& op) {
  if (!contest.rival) return "it builds on another that was not made";
  const Backend& backend = *contest.rival->backend;
  std::string ranks = contest.rival->name() + " outranks " + contest.whole.chosen->name();
  for (const std::string& refusal : contest.whole.declined) {
    if (is_refusal_of(backend, refusal)) return fmt::format("{}, and {}", ranks, refusal);
  }
  const auto runs_op = [&](const ck_kernel& kernel) { return kernel.op == op; };
  if (std::ranges::any_of(backend.kernels, runs_op)) return ranks;
  return fmt::format("{}, and {} has no {}", ranks, backend.name, op);
}

void add_miss(std::vector<MissedFusion>& missed, const Fusion& fusion, const Contest& contest) {
  MissedFusion miss{.op = fusion.node.op, .cause = cause_of_miss(contest, fusion.node.op)};
  std::vector<const Node*> in_order = fusion.parts;
  std::ranges::sort(in_order);
  for (const Node* part : in_order) miss.parts += (miss.parts.empty() ? "" : " + ") + part->op;
  auto alike = std::ranges::find_if(missed, [&](const MissedFusion& other) {
    return other.parts == miss.parts && other.op == miss.op && other.cause == miss.cause;
  });
  if (alike == missed.end()) alike = missed.insert(alike, std::move(miss));
  alike->nodes.push_back(fusion.parts.front()->name);
}

void fuse_where(Graph& graph, const OpRegistry& ops, const KernelTable& kernels,
                const std::function<bool(const Fusion&, const Contest&)>& accept) {
  for (const FusionStage stage :
       {FusionStage::activations, FusionStage::gates, FusionStage::residuals, FusionStage::siblings}) {
    apply_fusions(stage, graph, ops, [&](const Fusion& fusion, const Dataflow& flow) {
      const Contest contest = contest_of(fusion, flow, ops, kernels);
      return contest.whole.chosen && accept(fusion, contest);
    });
  }
}

}  // namespace

FusionNotes fuse(Graph& graph, const OpRegistry& ops, const KernelTable& kernels) {
  FusionNotes notes;
  bool missed_any = false;
  fuse_where(graph, ops, kernels, [&](const Fusion& /*fusion*/, const Contest& contest) {
    if (contest.rival) {
      missed_any = true;
      return false;
    }
    for (const std::string& refusal : contest.declined_parts) {
      if (std::ranges::count(notes.declined, refusal) == 0) notes.declined.push_back(refusal);
    }
    return true;
  });
  remove_unused_buffers(graph);
  if (!missed_any) return notes;

  // Fusions build on each other, so only making the rest, in a copy, shows all that were missed.
  Graph copy = graph;
  fuse_where(copy, ops, kernels, [&](const Fusion& fusion, const Contest& contest) {
    add_miss(notes.missed, fusion, contest);
    return true;
  });
  return notes;
}

}  // namespace ck
