#include "plan/backend_use.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

namespace ck {
namespace {

std::string first_few(const auto& items, std::string_view separator) {
  constexpr ptrdiff_t most = 4;
  const ptrdiff_t shown = std::min(std::ssize(items), most);
  std::string text = fmt::to_string(fmt::join(items.begin(), std::next(items.begin(), shown), separator));
  if (shown < std::ssize(items)) text += fmt::format("{}and {} more", separator, std::ssize(items) - shown);
  return text;
}

}  // namespace

void BackendUse::add(const Plan& plan) {
  // These come first, as a kernel may have declined a fused node only for what fusion added.
  add_refusals(plan.fusion.declined);
  add_refusals(plan.declined_in_original);
  for (const PlannedNode& planned : plan.nodes) {
    nodes_ += planned.kernel.chosen->backend == &backend_ ? 1 : 0;
    add_refusals(planned.kernel.declined);
  }
}

void BackendUse::add_refusals(const std::vector<std::string>& declined) {
  for (const std::string& refusal : declined) {
    if (is_refusal_of(backend_, refusal) && std::ranges::count(refusals_, refusal) == 0)
      refusals_.push_back(refusal);
  }
}

std::string BackendUse::cause_of_disuse() const {
  if (!refusals_.empty()) return first_few(refusals_, "; ");
  std::set<std::string_view> ops;
  for (const ck_kernel& kernel : backend_.kernels) ops.emplace(kernel.op);
  if (ops.empty()) return "it has no kernels";
  return "no node has an op of its kernels: " + first_few(ops, ", ");
}

}  // namespace ck
