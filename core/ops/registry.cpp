#include "ops/registry.hpp"

#include "ops/tensor_op.hpp"
#include "support/error.hpp"

namespace ck {

OpRegistry::OpRegistry() {
  for (OpSpec& spec : builtin_ops()) add(std::move(spec));
  for (OpSpec& spec : training_ops()) add(std::move(spec));
  add(tensor_op_spec());
}

void OpRegistry::add(OpSpec spec) {
  const std::string name = spec.name;
  if (!specs_.emplace(name, std::move(spec)).second) fail("op '{}' is defined twice", name);
}

const OpSpec* OpRegistry::find(std::string_view name) const {
  const auto found = specs_.find(name);
  return found == specs_.end() ? nullptr : &found->second;
}

const OpSpec& OpRegistry::at(std::string_view name) const {
  const OpSpec* spec = find(name);
  if (spec == nullptr) fail("unknown op '{}'", name);
  return *spec;
}

}  // namespace ck
