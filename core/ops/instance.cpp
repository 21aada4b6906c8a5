#include "ops/instance.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "support/error.hpp"

namespace ck {
namespace {

void check_role(const ArgSpec& arg, Role role) {
  const bool writable = role == Role::activation || role == Role::output;
  if (arg.direction == Direction::out && !writable)
    fail("a buffer of role {} cannot be written", name_of(role));
  if (arg.direction == Direction::state && !is_updated(role)) fail("it needs a buffer of role state or grad");
  if (arg.direction == Direction::in && role == Role::state) fail("it cannot take a buffer of role state");
}

// The argument that first has a letter is the one that gave it its extent.
std::string first_with_axis(const OpInstance& op, char axis) {
  for (size_t i = 0;; ++i) {
    const ArgSpec& arg = op.spec->args.at(i);
    if (op.operands[i] && arg.axes.find(axis) != std::string::npos) {
      return fmt::format("{} '{}' {}", arg.name, op.operands[i]->buffer, describe(op.operands[i]->shape));
    }
  }
}

void unify(OpInstance& op, const ArgSpec& arg, const Operand& operand) {
  check_role(arg, operand.role);
  if ((arg.dtypes & bit(operand.dtype)) == 0) {
    fail("it is {}, but must be {}", name_of(operand.dtype), describe_dtypes(arg.dtypes));
  }
  if (arg.axes == any_axes) return;
  if (operand.shape.size() != arg.axes.size()) {
    fail("its shape is {}, but it must have {} axes", describe(operand.shape), arg.axes.size());
  }
  for (size_t i = 0; i < arg.axes.size(); ++i) {
    const int64_t extent = op.extents.emplace(arg.axes[i], operand.shape[i]).first->second;
    if (extent != operand.shape[i]) {
      fail("its shape is {}, but axis {} must be {} to fit {}", describe(operand.shape), i, extent,
           first_with_axis(op, arg.axes[i]));
    }
  }
}

Value typed(const AttrSpec& attr, const Value& value) {
  const std::optional<double> number = as_number(value);
  switch (attr.type) {
    case AttrType::integer:
      if (!number || *number != std::trunc(*number) || std::abs(*number) > 0x1p53)
        fail("expected a whole number");
      return static_cast<int64_t>(*number);
    case AttrType::real:
      if (!number) fail("expected a number");
      return *number;
    case AttrType::list:
      if (!std::holds_alternative<std::vector<double>>(value)) fail("expected a list of numbers");
      return value;
    case AttrType::choice:
      break;
  }
  const auto* text = std::get_if<std::string>(&value);
  const auto choice = text == nullptr ? attr.choices.end() : std::ranges::find(attr.choices, *text);
  if (choice == attr.choices.end()) fail("expected one of {}", fmt::join(attr.choices, ", "));
  return choice - attr.choices.begin();
}

std::vector<Value> typed_attrs(const OpSpec& spec, const ByName<Value>& given) {
  for (const auto& [name, value] : given) {
    if (std::ranges::count(spec.attrs, name, &AttrSpec::name) == 0) fail("unknown attribute '{}'", name);
  }
  std::vector<Value> values;
  for (const AttrSpec& attr : spec.attrs) {
    const auto found = given.find(attr.name);
    if (found == given.end() && !attr.fallback) fail("attribute '{}' is missing", attr.name);
    const Value& value = found == given.end() ? *attr.fallback : found->second;
    values.push_back(about("attribute '" + attr.name + "'", [&] { return typed(attr, value); }));
  }
  return values;
}

}  // namespace

bool OpInstance::has_default(size_t attr) const {
  const AttrSpec& declared = spec->attrs.at(attr);
  return declared.fallback && attrs[attr] == typed(declared, *declared.fallback);
}

bool OpInstance::has_state() const {
  bool found = false;
  for_each(Direction::state, [&](const Operand&) { found = true; });
  return found;
}

std::optional<size_t> OpInstance::slot_arg() const {
  const bool has_slots = spec->state == StateKind::by_position || spec->state == StateKind::borrowed;
  if (!has_slots || !has_state()) return std::nullopt;
  for (size_t i = 0; i < operands.size(); ++i) {
    const ArgSpec& arg = spec->args[i];
    // Positions that go through a page table index no axis of the state itself.
    if (operands[i] && (spec->indexes_state(arg) || (arg.indexes != 0 && arg.name == names::positions)))
      return i;
  }
  return std::nullopt;
}

Shape OpInstance::loop_extents() const {
  Shape loops;
  for (const char axis : spec->loops) loops.push_back(extents.at(axis));
  return loops;
}

double OpInstance::flops() const {
  if (spec->flops != nullptr) return spec->flops(*this);
  double written = 0;
  for_each(Direction::out,
           [&](const Operand& out) { written += static_cast<double>(element_count(out.shape)); });
  return written;
}

double OpInstance::bytes() const {
  if (spec->bytes != nullptr) return spec->bytes(*this);
  double total = 0;
  for (const auto& operand : operands) total += operand ? static_cast<double>(operand->bytes()) : 0;
  return total;
}

OpInstance instantiate(const OpSpec& spec, std::vector<std::optional<Operand>> operands,
                       const ByName<Value>& attrs) {
  OpInstance op{&spec, std::move(operands), typed_attrs(spec, attrs)};
  op.operands.resize(spec.args.size());
  for (size_t i = 0; i < spec.args.size(); ++i) {
    const ArgSpec& arg = spec.args[i];
    if (op.operands[i]) {
      about(arg.name + " '" + op.operands[i]->buffer + "'", [&] { unify(op, arg, *op.operands[i]); });
    } else if (!arg.optional) {
      fail("argument '{}' is not bound", arg.name);
    }
  }
  if (spec.refine != nullptr) spec.refine(op);
  return op;
}

OpInstance instantiate(const Node& node, const Graph& graph, const BufferIndex& buffers,
                       const OpRegistry& ops) {
  return about("node '" + node.name + "'", [&] {
    const OpSpec& spec = ops.at(node.op);
    std::vector<std::optional<Operand>> operands(spec.args.size());
    for (const Binding& binding : node.bindings) {
      const ArgSpec* arg = spec.find_arg(binding.arg);
      if (arg == nullptr) fail("op '{}' has no argument '{}'", spec.name, binding.arg);
      auto& operand = operands[arg - spec.args.data()];
      if (operand) fail("argument '{}' is bound twice", binding.arg);
      const Buffer& storage = buffers.storage(binding.buffer);
      operand = Operand{storage.name, storage.role, storage.dtype, graph.shape_of(buffers.at(binding.buffer)),
                        graph.mode == Mode::backward};
    }
    ByName<Value> attrs;
    for (const auto& [name, value] : node.attrs) attrs.emplace(name, graph.resolve(value));
    return instantiate(spec, std::move(operands), attrs);
  });
}

}  // namespace ck
