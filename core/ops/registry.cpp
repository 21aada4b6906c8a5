#include "ops/registry.hpp"

#include "builtin_op_list.hpp"
#include "support/error.hpp"

namespace ck {

#define CK_DECLARE_SPEC(name) \
  namespace builtin::name {   \
  OpSpec spec();              \
  }
CK_EACH_BUILTIN_OP(CK_DECLARE_SPEC)
#undef CK_DECLARE_SPEC

OpRegistry::OpRegistry() {
#define CK_ADD_SPEC(name) add(builtin::name::spec());
  CK_EACH_BUILTIN_OP(CK_ADD_SPEC)
#undef CK_ADD_SPEC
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
