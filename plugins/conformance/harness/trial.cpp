#include "conformance/harness/trial.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <sstream>

#include "conformance/harness/isolation.hpp"
#include "conformance/harness/rig.hpp"
#include "conformance/harness/row_cuts.hpp"
#include "conformance/references/references.hpp"

namespace ck::conformance {
namespace {

using Results = std::vector<Values>;

std::vector<Licence> licences_of(const OpInstance& op, const Trial& trial) {
  std::vector<Licence> licences;
  const auto quantized = [](const auto& operand) {
    return operand && operand->role != Role::state && is_quantized(operand->dtype);
  };
  if (std::ranges::any_of(op.operands, quantized)) licences.push_back(Licence::int8);
  if (trial.licensed) licences.push_back(Licence::bf16);
  return licences;
}

// Each element must fit the exact reference or a licensed one: a few tight ranges, not one loose one.
Solution check_values(const Results& results, Problem problem, const std::vector<Licence>& licences) {
  note_activity("the reference");
  Solution exact = solve(problem);
  note_activity("");
  std::map<Licence, Solution> solutions;
  for (size_t arg = 0; arg < results.size(); ++arg) {
    if (results[arg].empty()) continue;
    const Operand& operand = *problem.op.operands[arg];
    const std::vector<Range> ranges = ranges_of(operand.dtype, exact[arg]);
    std::map<Licence, std::vector<Range>> other_ranges;
    const auto range_with = [&](Licence licence, int64_t i) {
      problem.licence = licence;
      if (!solutions.contains(licence)) solutions[licence] = solve(problem);
      if (!other_ranges.contains(licence))
        other_ranges[licence] = ranges_of(operand.dtype, solutions[licence][arg]);
      return other_ranges[licence][i];
    };
    for (int64_t i = 0; i < std::ssize(ranges); ++i) {
      const double value = results[arg][i];
      const auto explains = [&](Licence licence) { return range_with(licence, i).holds(value); };
      if (ranges[i].holds(value) || std::ranges::any_of(licences, explains)) continue;
      const auto text = [](Range range) { return fmt::format("{:.9g} to {:.9g}", range.low, range.high); };
      std::string expected = text(ranges[i]);
      for (const Licence licence : licences) {
        const std::string other = text(range_with(licence, i));
        if (other != text(ranges[i])) expected += ", or with the licensed rounding " + other;
      }
      fail("{} is {:.9g}; expected {}", describe_element(operand, i), value, expected);
    }
  }
  return exact;
}

bool same_bits(double a, double b) {
  return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b) || (std::isnan(a) && std::isnan(b));
}

void check_same_rows(const Results& whole, const Results& part, const OpInstance& op, const RowCut& cut) {
  const int64_t rows = op.extents.at(row_axis(*op.spec));
  for (size_t arg = 0; arg < whole.size(); ++arg) {
    if (op.spec->args[arg].direction != Direction::out) continue;
    int64_t at = std::ssize(whole[arg]) / rows * cut.first_row;
    for (const double value : part[arg]) {
      if (!same_bits(whole[arg][at], value)) {
        fail("{} is {:.9g} in a step of {} rows, but {:.9g} in one of {}: the kernel is not batch-invariant",
             describe_element(*op.operands[arg], at), whole[arg][at], rows, value, cut.rows);
      }
      ++at;
    }
  }
}

void check_same_bits(const Results& first, const Results& second, const OpInstance& op) {
  for (size_t arg = 0; arg < first.size(); ++arg) {
    for (int64_t i = 0; i < std::ssize(first[arg]); ++i) {
      const double a = first[arg][i];
      const double b = second[arg][i];
      if (same_bits(a, b)) continue;
      fail("{} is {:.9g}, but was {:.9g} before: the bits must not change",
           describe_element(*op.operands[arg], i), b, a);
    }
  }
}

Offer ask(const ck_kernel& kernel, const OpInstance& op, const Trial& trial) {
  note_activity("plan");
  Offer offer = ask_kernel(kernel, op, trial.chosen.host(trial.host), layouts_for(op, trial.chosen.offered));
  if (offer.malformed) fail("{}", offer.refusal);
  if (offer.plan && std::ranges::any_of(offer.plan->layouts, is_unknowable))
    fail("it asked for an offered layout whose format it cannot know");
  return offer;
}

StateLayouts state_layouts(const KernelPlan& plan, const OpSpec& spec) {
  StateLayouts layouts;
  for (size_t i = 0; i < spec.args.size(); ++i) {
    if (spec.args[i].direction == Direction::state) layouts[spec.args[i].name] = plan.layouts[i];
  }
  return layouts;
}

bool is_invariant(const ck_kernel& kernel) { return (kernel.flags & CK_KERNEL_BATCH_INVARIANT) != 0; }

/// The backend's kernels for the op. The one under trial comes first.
std::vector<const ck_kernel*> kernels_of(const Trial& trial, const OpSpec& spec) {
  std::vector<const ck_kernel*> kernels;
  if (&spec == trial.chosen.spec) kernels.push_back(&trial.kernel);
  for (const ck_kernel& other : trial.backend.kernels) {
    if (&other != &trial.kernel && other.op == spec.name) kernels.push_back(&other);
  }
  return kernels;
}

/// The steps of one case, with the state that they leave: the kernel's and the reference's.
class Steps {
 public:
  explicit Steps(const Trial& trial)
      : trial_(trial),
        random_(trial.seed, trial.chosen.name()),
        orderly_(Style::orderly, random_),
        scattered_(Style::scattered, random_),
        in_cuts_(Style::orderly, random_),
        args_(trial.chosen.dtypes.size()),
        state_errors_(args_.size()) {}

  void check(const ck_kernel& kernel, const KernelPlan& plan, const CaseNode& node) {
    const OpInstance& op = node.op;
    if (op.spec != spec_) hand_state_to(*op.spec);
    const Inputs inputs = make_inputs(node, trial_.chosen.data, random_);
    std::vector<Values> minimums(args_.size());
    for (size_t i = 0; i < args_.size(); ++i) {
      if (!op.operands[i]) continue;
      const int64_t elements = element_count(op.operands[i]->shape);
      if (!inputs[i].empty()) args_[i] = decode(op.operands[i]->dtype, inputs[i], elements);
      minimums[i] = decode_minimums(op.operands[i]->dtype, inputs[i], elements);
      if (op.operands[i]->role == Role::state) args_[i].resize(elements);
    }
    const Results results = orderly_.run(kernel, plan, op, inputs);
    const Problem problem{.op = op, .args = args_, .minimums = minimums, .state_errors = state_errors_};
    keep_state(op, results, check_values(results, problem, licences_of(op, trial_)));
    check_same_bits(results, scattered_.run(kernel, plan, op, inputs), op);
    if (!is_invariant(trial_.kernel)) return;

    const bool cuts_step =
        is_invariant(kernel) && kernel.priority == trial_.kernel.priority && !node.prepares;
    const std::vector<RowCut> cuts = cuts_step ? cut_rows(node, inputs, random_) : std::vector<RowCut>();
    if (cuts.empty() && op.has_state()) in_cuts_.run(kernel, plan, op, inputs);
    for (const RowCut& cut : cuts) check_same_rows(results, run_cut(cut, plan), op, cut);
  }

 private:
  void hand_state_to(const OpSpec& next) {
    std::vector<Values> args(next.args.size());
    for (size_t i = 0; i < args.size(); ++i) {
      if (next.args[i].direction == Direction::state)
        args[i] = std::move(args_[spec_->find_arg(next.args[i].name) - spec_->args.data()]);
    }
    args_ = std::move(args);
    state_errors_.assign(args_.size(), {});
    spec_ = &next;
  }

  Results run_cut(const RowCut& cut, const KernelPlan& whole) {
    for (const ck_kernel* kernel : kernels_of(trial_, *cut.op.spec)) {
      if (!is_invariant(*kernel) || kernel->priority != trial_.kernel.priority) continue;
      const Offer offer = ask(*kernel, cut.op, trial_);
      if (offer.plan && state_layouts(*offer.plan, *cut.op.spec) == state_layouts(whole, *cut.op.spec))
        return in_cuts_.run(*kernel, *offer.plan, cut.op, cut.inputs);
    }
    fail("it is declared batch-invariant, but no such kernel of its priority takes {} of the rows", cut.rows);
  }

  // Where it can be read, the next step starts from what the kernel left, so that errors do not pile up.
  void keep_state(const OpInstance& op, const Results& results, const Solution& solution) {
    for (size_t i = 0; i < args_.size(); ++i) {
      if (!op.operands[i] || op.operands[i]->role != Role::state) continue;
      std::ranges::transform(solution[i], args_[i].begin(), &Estimate::value);
      if (!results[i].empty()) {
        args_[i] = results[i];
      } else if (!is_quantized(op.operands[i]->dtype)) {
        args_[i] = rounded(op.operands[i]->dtype, args_[i]);
        state_errors_[i].resize(args_[i].size());
        std::ranges::transform(solution[i], state_errors_[i].begin(), &Estimate::error);
      }
    }
  }

  const Trial& trial_;
  /// Of the last step.
  const OpSpec* spec_ = trial_.chosen.spec;
  Random random_;
  Rig orderly_;
  Rig scattered_;
  Rig in_cuts_;
  std::vector<Values> args_;
  std::vector<Values> state_errors_;
};

std::string run_steps(const Trial& trial) {
  const OpSpec& spec = *trial.chosen.spec;
  const std::vector<CaseNode> nodes = trial.chosen.nodes(cases_of(spec));
  const Offer subject = ask(trial.kernel, subject_of(nodes).op, trial);
  if (!subject.plan) return subject.refusal.empty() ? "it gave no reason" : subject.refusal;

  Steps steps(trial);
  for (const CaseNode& node : nodes) {
    for (const ck_kernel* kernel : kernels_of(trial, *node.op.spec)) {
      const Offer offer = ask(*kernel, node.op, trial);
      if (!offer.plan || state_layouts(*offer.plan, *node.op.spec) != state_layouts(*subject.plan, spec))
        continue;
      const auto check = [&] { steps.check(*kernel, *offer.plan, node); };
      if (nodes.size() == 1) {
        check();
      } else {
        about(fmt::format("step {} of {}", &node - nodes.data() + 1, nodes.size()), check);
      }
      break;
    }
  }
  return {};
}

}  // namespace

Verdicts run_trials(std::span<const Trial> trials) {
  std::istringstream answer(isolated([&] {
    Verdicts verdicts;
    for (const Trial& trial : trials) {
      std::string refusal = run_steps(trial);
      if (refusal.empty()) ++verdicts.passed;
      if (verdicts.first_refusal.empty()) verdicts.first_refusal = std::move(refusal);
    }
    return fmt::format("{} {}", verdicts.passed, verdicts.first_refusal);
  }));
  Verdicts verdicts;
  std::getline(answer >> verdicts.passed >> std::ws, verdicts.first_refusal, '\0');
  return verdicts;
}

}  // namespace ck::conformance
