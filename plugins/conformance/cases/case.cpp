#include "conformance/cases/case.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "plan/tensor_loops.hpp"

namespace ck::conformance {
namespace {

std::string describe_value(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* list = std::get_if<std::vector<double>>(&value))
    return fmt::format("[{}]", fmt::join(*list, ","));
  return fmt::format("{}", as_number(value).value());
}

Role role_of(const Case& chosen, const ArgSpec& arg) {
  if (arg.direction == Direction::state) return Role::state;
  if (arg.direction == Direction::out) return Role::output;
  return chosen.constant_weights && is_weight(*chosen.spec, arg) ? Role::weight : Role::input;
}

// For an argument of any rank, the ids of its axes are letters. A step that gives none leaves it out.
std::optional<std::string> letters_of(const ArgSpec& arg, const CaseStep& step) {
  if (arg.axes != any_axes) return arg.axes;
  if (!step.attrs.contains(axes_attr(arg))) return std::nullopt;
  const auto& ids = std::get<std::vector<double>>(step.attrs.at(axes_attr(arg)));
  return std::string(ids.begin(), ids.end());
}

/// A step in which another op stores what the case's own will read.
CaseNode filling_node(const Case& chosen, const OpCases& cases, CaseStep step) {
  const OpSpec& spec = *cases.prepared_by;
  std::vector<std::optional<Operand>> operands(spec.args.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const ArgSpec& arg = spec.args[i];
    if (arg.optional) continue;
    const ArgSpec* own = chosen.spec->find_arg(arg.name);
    const DType dtype =
        own == nullptr ? DType::fp32 : chosen.dtypes[own - chosen.spec->args.data()].value_or(DType::fp32);
    operands[i] = Operand{arg.name, role_of(chosen, arg), dtype};
    for (const char letter : arg.axes) operands[i]->shape.push_back(step.sizes.at(letter));
  }
  return {instantiate(spec, std::move(operands), step.attrs),
          std::move(step.indices),
          true,
          cases.rules,
          step.spoils,
          std::move(step.other_indices)};
}

}  // namespace

std::string Case::name() const {
  constexpr std::array data_names{"plain", "large", "tiny", "offset", "nan"};
  std::vector<std::string> words;
  for (const auto& [letter, size] : sizes) words.push_back(fmt::format("{}={}", letter, size));
  for (size_t i = 0; i < dtypes.size(); ++i) {
    const ArgSpec& arg = spec->args[i];
    if (!dtypes[i]) continue;
    if (arg.dtypes != bit(*dtypes[i])) {
      words.push_back(fmt::format("{}={}", arg.name, name_of(*dtypes[i])));
    } else if (arg.optional) {
      words.push_back(arg.name);
    }
  }
  for (const auto& [attr, value] : attrs) {
    const bool is_default = std::ranges::find(spec->attrs, attr, &AttrSpec::name)->fallback == value;
    if (!is_default) words.push_back(attr + "=" + describe_value(value));
  }
  if (data != Data::plain) words.push_back(fmt::format("data={}", data_names.at(static_cast<size_t>(data))));
  if (!constant_weights) words.emplace_back("no-constants");
  if (small_caches) words.emplace_back("small-caches");
  if (offered != Offered::row_major) words.push_back(fmt::format("offered={}", name_of(offered)));
  return fmt::format("{}", fmt::join(words, " "));
}

std::vector<CaseNode> Case::nodes(const OpCases& cases) const {
  std::vector<CaseNode> result;
  for (CaseStep& step : cases.steps({sizes, attrs})) {
    if (step.prepares && cases.prepared_by != nullptr) {
      result.push_back(filling_node(*this, cases, std::move(step)));
      continue;
    }
    std::vector<std::optional<Operand>> operands(dtypes.size());
    for (size_t i = 0; i < dtypes.size(); ++i) {
      const ArgSpec& arg = spec->args[i];
      if (!dtypes[i] && arg.axes == any_axes) step.attrs.erase(axes_attr(arg));
      const std::optional<std::string> letters = letters_of(arg, step);
      if (!dtypes[i] || !letters) continue;
      operands[i] = Operand{arg.name, role_of(*this, arg), *dtypes[i]};
      for (const char letter : *letters) operands[i]->shape.push_back(step.sizes.at(letter));
    }
    result.push_back({instantiate(*spec, std::move(operands), step.attrs), std::move(step.indices),
                      step.prepares, cases.rules, step.spoils, std::move(step.other_indices)});
    plan_tensor_loops(result.back().op,
                      small_caches ? loops::Options{3, 24, 2} : loops::Options{.thread_target = 2});
  }
  return result;
}

bool Case::keeps(DType dtype) const {
  for (size_t i = 0; i < dtypes.size(); ++i) {
    const ArgSpec& arg = spec->args[i];
    if (dtypes[i] == dtype && (arg.direction == Direction::state || is_weight(*spec, arg))) return true;
  }
  return false;
}

ck_host Case::host(ck_host real) const {
  if (small_caches) {
    real.l1_bytes = 4 << 10;
    real.l2_bytes = 32 << 10;
  }
  return real;
}

const CaseNode& subject_of(const std::vector<CaseNode>& nodes) {
  return *std::ranges::find(nodes, false, &CaseNode::prepares);
}

char row_axis(const OpSpec& spec) { return spec.state == StateKind::by_sequence ? 't' : spec.loops.front(); }

bool is_weight(const OpSpec& spec, const ArgSpec& arg) {
  return arg.direction == Direction::in && arg.axes != any_axes && arg.dtypes != bit(DType::int32) &&
         arg.axes.find(row_axis(spec)) == std::string::npos;
}

}  // namespace ck::conformance
