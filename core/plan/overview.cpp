#include "plan/overview.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "plan/backend_use.hpp"
#include "support/arithmetic.hpp"

namespace ck {
namespace {

struct WeightCopy {
  int64_t bytes = 0;
  std::set<std::string> kernels;
};

/// Told apart as the store of weights does.
using WeightCopies = std::map<std::pair<DType, const ck_layout*>, WeightCopy>;

void add_weights(ByName<WeightCopies>& weights, const PlannedNode& planned) {
  for (size_t i = 0; i < planned.op.operands.size(); ++i) {
    const std::optional<Operand>& operand = planned.op.operands[i];
    if (!operand || operand->role != Role::weight || planned.unloaded.contains(i)) continue;
    const ck_layout* layout = planned.kernel.plan.layouts[i];
    WeightCopy& copy = weights[operand->buffer][{operand->dtype, layout}];
    copy.bytes = round_up(stored_bytes(*operand, layout), MemoryPlan::alignment);
    copy.kernels.insert(planned.kernel.chosen->name());
  }
}

void add_copied(std::vector<CopiedWeights>& groups, const std::string& weight, const WeightCopies& copies) {
  CopiedWeights group;
  int64_t total = 0;
  int64_t largest = 0;
  for (const auto& [form, copy] : copies) {
    group.copies.push_back({layout_name(form.second), {copy.kernels.begin(), copy.kernels.end()}});
    total += copy.bytes;
    largest = std::max(largest, copy.bytes);
  }
  // The order of the layouts' addresses would change from run to run.
  std::ranges::sort(group.copies, {}, &CopiedWeights::Copy::kernels);
  auto alike = std::ranges::find(groups, group.copies, &CopiedWeights::copies);
  if (alike == groups.end()) alike = groups.insert(alike, std::move(group));
  alike->weights.push_back(weight);
  alike->extra_bytes += total - largest;
}

}  // namespace

Overview overview_of(std::span<const Plan> plans, const BackendSet& backends) {
  ByName<WeightCopies> weights;
  for (const Plan& plan : plans) {
    for (const PlannedNode& planned : plan.nodes) add_weights(weights, planned);
  }
  Overview overview;
  for (const auto& [name, copies] : weights) {
    for (const auto& [form, copy] : copies) overview.weight_bytes += copy.bytes;
    if (copies.size() > 1) add_copied(overview.copied, name, copies);
  }
  std::ranges::stable_sort(overview.copied, std::greater(), &CopiedWeights::extra_bytes);
  if (!backends.preferred) return overview;

  BackendUse use(*backends.preferred);
  for (const Plan& plan : plans) use.add(plan);
  overview.backend = backends.preferred->name;
  overview.backend_nodes = use.nodes();
  if (use.nodes() == 0) overview.cause_of_disuse = use.cause_of_disuse();
  return overview;
}

}  // namespace ck
