#include "conformance/references/references.hpp"

#include "conformance/references/parts.hpp"
#include "ops/abi_node.hpp"
#include "support/error.hpp"

namespace ck::conformance {
namespace {

using Reference = void (*)(const Problem&, Solution&);

// An op that a backend defines brings its own reference.
void call_backend(const Problem& in, Solution& out) {
  std::vector<Values> values = in.args;
  std::vector<Values> errors(values.size());
  std::vector<double*> value_list(values.size());
  std::vector<double*> error_list(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!in.op.operands[i]) continue;
    values[i].resize(element_count(in.op.operands[i]->shape));
    errors[i].resize(values[i].size());
    value_list[i] = values[i].data();
    error_list[i] = errors[i].data();
  }
  const AbiNode node(in.op);
  const ck_reference problem{sizeof problem, node.get(), value_list.data(), error_list.data()};
  in.op.spec->reference(&problem);
  for (size_t i = 0; i < out.size(); ++i) {
    for (size_t at = 0; at < out[i].size(); ++at) out[i][at] = {values[i][at], errors[i][at]};
  }
}

Reference reference_of(const OpSpec& spec) {
  if (spec.reference != nullptr) return call_backend;
#define CK_NAME_REFERENCE(name) {#name, references::name},
  static const ByName<Reference> by_op{CK_EACH_BUILTIN_OP(CK_NAME_REFERENCE)};
#undef CK_NAME_REFERENCE
  const auto found = by_op.find(spec.name);
  if (found == by_op.end()) fail("op '{}' has no reference", spec.name);
  return found->second;
}

}  // namespace

Solution solve(const Problem& problem) {
  const OpInstance& op = problem.op;
  Solution solution(op.operands.size());
  for (size_t i = 0; i < solution.size(); ++i) {
    if (op.operands[i] && op.spec->args[i].direction != Direction::in) {
      solution[i].resize(element_count(op.operands[i]->shape));
    }
  }
  const Reference reference = reference_of(*op.spec);
  reference(problem, solution);
  return solution;
}

}  // namespace ck::conformance
