#include "conformance/cases/plan_asker.hpp"

#include <sstream>

#include <fmt/format.h>

#include "conformance/harness/isolation.hpp"
#include "support/error.hpp"

namespace ck::conformance {

std::optional<KernelPlan> PlanAsker::ask(const ck_kernel& kernel, const OpInstance& op, const ck_host& host,
                                         std::span<const ck_layout* const> offered) {
  const auto ask_directly = [&] {
    const Offer offer = ask_kernel(kernel, op, host, offered);
    if (!offer.plan) return std::string();
    return fmt::format("{} {}", fmt::join(offer.plan->tiles, " "), fmt::join(offer.plan->max_blocks, " "));
  };
  const size_t loops = op.spec->loops.size();
  KernelPlan plan{.tiles = Shape(loops, 1), .max_blocks = Shape(loops, 1)};
  std::istringstream answer;
  if (rehearsing_) {
    answer.str(answers_.emplace_back(ask_directly()));
  } else if (!answers_.empty()) {
    answer.str(answers_.front());
    answers_.pop_front();
  } else {
    try {
      answer.str(isolated(ask_directly));
    } catch (const Error&) {
      return plan;
    }
  }
  for (int64_t& tile : plan.tiles) answer >> tile;
  for (int64_t& block : plan.max_blocks) answer >> block;
  return answer ? std::optional(plan) : std::nullopt;
}

void PlanAsker::rehearse(const std::function<void()>& questions) {
  answers_.clear();
  std::istringstream lines;
  try {
    lines.str(isolated([&] {
      rehearsing_ = true;
      questions();
      std::string all;
      for (const std::string& answer : answers_) all += answer + '\n';
      return all;
    }));
  } catch (const Error&) {
    return;  // Each question gets a child of its own.
  }
  // So do those whose answers the child had no room for.
  for (std::string line; std::getline(lines, line) && !lines.eof();) answers_.push_back(line);
}

}  // namespace ck::conformance
