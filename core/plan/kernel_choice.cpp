#include "plan/kernel_choice.hpp"

#include <algorithm>
#include <limits>

#include "host/cpu.hpp"
#include "ops/abi_node.hpp"

namespace ck {
namespace {

// What the host can tell from the kernel's declaration, before any of its code runs.
std::string mismatch(const ck_kernel& kernel, const OpInstance& op, const ck_host& host) {
  const OpSpec& spec = *op.spec;
  if (const ck_features missing = kernel.features & ~host.features; missing != 0) {
    return fmt::format("it needs {}", describe_features(missing));
  }
  if (kernel.arg_count > spec.args.size() || kernel.attr_count > spec.attrs.size()) {
    return "it declares more arguments or attributes than the op has";
  }
  for (size_t i = 0; i < spec.args.size(); ++i) {
    if (!op.operands[i]) continue;
    const ck_dtype_set taken = i < kernel.arg_count ? kernel.dtypes[i] : 0;
    if (taken == 0) return fmt::format("it does not take '{}'", spec.args[i].name);
    if ((taken & bit(op.operands[i]->dtype)) == 0) {
      return fmt::format("'{}' is {}, and it takes {}", spec.args[i].name, name_of(op.operands[i]->dtype),
                         describe_dtypes(taken));
    }
  }
  for (size_t i = kernel.attr_count; i < spec.attrs.size(); ++i) {
    if (!op.has_default(i)) return fmt::format("it does not know attribute '{}'", spec.attrs[i].name);
  }
  return {};
}

std::string flaw(const KernelPlan& plan, const ck_kernel& kernel, const OpInstance& op) {
  const auto not_positive = [](int64_t value) { return value <= 0; };
  if (std::ranges::any_of(plan.tiles, not_positive) || std::ranges::any_of(plan.max_blocks, not_positive)) {
    return "a tile or block size is not positive";
  }
  if (plan.workspace_bytes < 0 || plan.shared_bytes < 0 || plan.stage_items < 0 || plan.stage_rounds < 0)
    return "a size is negative";
  if (plan.stage_items > 0 && kernel.stage == nullptr) return "there are stage items but no stage function";
  for (size_t i = 0; i < plan.layouts.size(); ++i) {
    if (plan.layouts[i] == nullptr || !op.operands[i]) continue;
    const ck_layout layout = read_struct(*plan.layouts[i]);
    const bool packs = layout.pack != nullptr && layout.band_rows > 0;
    const bool suits_role = op.operands[i]->role == Role::state || (op.operands[i]->is_constant() && packs);
    if (layout.name == nullptr || layout.bytes == nullptr || !suits_role) {
      return fmt::format("'{}' cannot have the layout given", op.spec->args[i].name);
    }
  }
  return {};
}

std::string state_conflict(const KernelPlan& plan, const OpInstance& op, const StateLayouts& state) {
  for (size_t i = 0; i < plan.layouts.size(); ++i) {
    const auto fixed = op.operands[i] ? state.find(op.operands[i]->buffer) : state.end();
    if (fixed != state.end() && fixed->second != plan.layouts[i]) {
      return fmt::format("'{}' is kept in another kernel's layout", fixed->first);
    }
  }
  return {};
}

}  // namespace

Offer ask_kernel(const ck_kernel& kernel, const OpInstance& op, const ck_host& host,
                 std::span<const ck_layout* const> offered) {
  if (std::string reason = mismatch(kernel, op, host); !reason.empty()) return {.refusal = std::move(reason)};
  const size_t loops = op.spec->loops.size();
  KernelPlan plan{.tiles = std::vector<int64_t>(loops, 1),
                  .max_blocks = std::vector<int64_t>(loops, std::numeric_limits<int64_t>::max()),
                  .layouts = std::vector<const ck_layout*>(op.operands.size())};
  if (kernel.plan == nullptr) return {std::move(plan)};

  ck_kernel_plan answer{sizeof answer, plan.tiles.data(), plan.max_blocks.data(), plan.layouts.data()};
  answer.stage_rounds = plan.stage_rounds;
  std::vector<const ck_layout*> for_each_argument(offered.begin(), offered.end());
  if (shares_layouts(kernel)) {
    for_each_argument.resize(op.operands.size());
    answer.offered_layouts = for_each_argument.data();
  }
  if (const char* reason = kernel.plan(&host, AbiNode(op).get(), &answer)) return {.refusal = reason};
  plan.workspace_bytes = static_cast<int64_t>(answer.workspace_bytes);
  plan.shared_bytes = static_cast<int64_t>(answer.shared_bytes);
  plan.stage_items = answer.stage_items;
  plan.stage_rounds = answer.stage_rounds;
  std::ranges::copy(answer.params, plan.params.begin());
  if (const std::string reason = flaw(plan, kernel, op); !reason.empty()) {
    return {.refusal = "its plan is malformed: " + reason, .malformed = true};
  }
  return {std::move(plan)};
}

int64_t stored_bytes(const Operand& operand, const ck_layout* layout) {
  const ck_tensor tensor = to_abi(operand);
  return layout == nullptr ? operand.bytes() : static_cast<int64_t>(layout->bytes(&tensor));
}

bool is_refusal_of(const Backend& backend, std::string_view refusal) {
  return std::ranges::any_of(backend.kernels, [&](const ck_kernel& kernel) {
    return refusal.starts_with(backend.name) &&
           refusal.starts_with(Candidate{&backend, &kernel}.name() + ": ");
  });
}

KernelTable::KernelTable(BackendSet backends) : backends_(std::move(backends)) {
  for (const auto& backend : backends_.backends) {
    for (const ck_kernel& kernel : backend->kernels) {
      by_op_[kernel.op].push_back(
          {backend.get(), &kernel, {backend == backends_.preferred, kernel.priority}});
    }
  }
  for (auto& [op, candidates] : by_op_)
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::rank);
}

Offer KernelTable::ask_first(std::span<const Candidate> candidates, const OpInstance& op,
                             const StateLayouts& state) const {
  const ck_kernel& kernel = *candidates.front().kernel;
  if (backends_.only_batch_invariant && (kernel.flags & CK_KERNEL_BATCH_INVARIANT) == 0)
    return {.refusal = "it does not promise the same bits in any batch"};
  std::vector<const ck_layout*> offered;
  if (shares_layouts(kernel) && mismatch(kernel, op, backends_.host).empty()) {
    for (size_t next = 1; next < candidates.size() && offered.empty(); ++next) {
      if (candidates[next].backend == candidates.front().backend) continue;
      if (Offer other = ask_first(candidates.subspan(next), op, state); other.plan)
        offered = std::move(other.plan->layouts);
    }
  }
  Offer offer = ask_kernel(kernel, op, backends_.host, offered);
  if (!offer.plan) return offer;
  if (std::string conflict = state_conflict(*offer.plan, op, state); !conflict.empty())
    return {.refusal = std::move(conflict)};
  return offer;
}

KernelChoice KernelTable::choose(const OpInstance& op, const StateLayouts& state) const {
  KernelChoice choice;
  const auto candidates = by_op_.find(op.spec->name);
  if (candidates == by_op_.end()) return choice;
  for (std::span<const Candidate> rest = candidates->second; !rest.empty(); rest = rest.subspan(1)) {
    const Candidate& candidate = rest.front();
    if (choice.chosen) {
      choice.outranked.push_back(candidate.name());
    } else if (Offer offer = ask_first(rest, op, state); offer.plan) {
      choice.chosen = candidate;
      choice.plan = *std::move(offer.plan);
    } else {
      choice.declined.push_back(candidate.name() + ": " + offer.refusal);
    }
  }
  return choice;
}

}  // namespace ck
