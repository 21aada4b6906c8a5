#include "plan/backend_ops.hpp"

#include <algorithm>
#include <array>

#include "loops/loop_nest.hpp"
#include "ops/abi_node.hpp"

namespace ck {
namespace {

static_assert(CK_MAX_LOOPS == loops::max_loops);

ArgSpec to_spec(const ck_arg_spec& arg) {
  constexpr std::array directions{Direction::in, Direction::out, Direction::state};
  return {.name = arg.name,
          .direction = directions.at(arg.direction),
          .axes = arg.axes,
          .dtypes = arg.dtypes,
          .optional = (arg.flags & CK_ARG_OPTIONAL) != 0,
          .indexes = static_cast<char>(arg.indexes)};
}

std::optional<Value> to_value(const AttrSpec& attr, const ck_attr* value) {
  if (value == nullptr) return std::nullopt;
  switch (attr.type) {
    case AttrType::integer:
      return value->integer;
    case AttrType::real:
      return value->real;
    case AttrType::choice:
      return attr.choices.at(value->integer);
    case AttrType::list:
      break;
  }
  return std::vector<double>(value->list, value->list + value->list_size);
}

AttrSpec to_spec(const ck_attr_spec& attr) {
  constexpr std::array types{AttrType::integer, AttrType::real, AttrType::choice, AttrType::list};
  AttrSpec spec{attr.name, types.at(attr.type)};
  if (spec.type == AttrType::choice) spec.choices.assign(attr.choices, attr.choices + attr.choice_count);
  spec.fallback = to_value(spec, attr.fallback);
  spec.sample = to_value(spec, attr.sample);
  return spec;
}

void call_check(OpInstance& op) {
  if (const char* problem = op.spec->check(AbiNode(op).get())) fail("{}", problem);
}

// The ABI has no word for it, but state that an argument indexes holds a slot for each token.
StateKind state_of(const OpSpec& spec) {
  if (std::ranges::count(spec.args, Direction::state, &ArgSpec::direction) == 0) return StateKind::none;
  const auto names_slots = [&](const ArgSpec& arg) { return spec.indexes_state(arg); };
  return std::ranges::any_of(spec.args, names_slots) ? StateKind::by_position : StateKind::running;
}

OpSpec to_spec(const OpTable& table) {
  OpSpec spec{.name = table.op.name,
              .loops = table.op.loops,
              .refine = table.op.check == nullptr ? nullptr : call_check,
              .check = table.op.check,
              .reference = table.op.reference};
  for (const ck_arg_spec& arg : table.args) spec.args.push_back(to_spec(arg));
  for (const ck_attr_spec& attr : table.attrs) spec.attrs.push_back(to_spec(attr));
  spec.state = state_of(spec);
  return spec;
}

}  // namespace

OpRegistry ops_of(const BackendSet& backends) {
  OpRegistry ops;
  ByName<std::string> owners;
  for (const auto& backend : backends.backends) {
    for (const OpTable& table : backend->ops) {
      const std::string name = table.op.name;
      if (ops.find(name) != nullptr) {
        fail("backend '{}' defines op '{}', which {}", backend->name, name,
             owners.contains(name) ? fmt::format("backend '{}' defines too", owners[name]) : "is built in");
      }
      ops.add(to_spec(table));
      owners[name] = backend->name;
    }
  }
  return ops;
}

}  // namespace ck
