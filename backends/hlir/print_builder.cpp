// A module as calls of the HLIR Builder. Every op is given its type, so its shape inference stays off.
#include "printers.hpp"
#include "text.hpp"

namespace ck::hlir {
namespace {

// Compilers take far longer over one huge function than over many small ones.
constexpr size_t ops_per_part = 50;

std::string braces(const Ints& values) { return cat("{", join(values), "}"); }
std::string value(size_t index) { return cat("s[", index, "]"); }
std::string type_call(const Type& type) {
  return cat("tensor(", braces(type.shape), ", P::", info(type.element).builder, ")");
}

std::string builder_attribute(const SingleAttribute& attribute) {
  if (const auto* text = std::get_if<std::string>(&attribute)) return cat("text(", cpp_string(*text), ")");
  if (const auto* number = std::get_if<int32_t>(&attribute)) return cat("integer(", *number, ")");
  return cat("s.dense(", braces(std::get<Ints>(attribute)), ")");
}

/// `setter` is a call up to the attribute's name.
std::string set_attributes(const std::string& setter, const Attributes& attributes) {
  std::string text;
  for (const auto& [name, attribute] : attributes) {
    const auto* list = std::get_if<std::vector<SingleAttribute>>(&attribute);
    text += cat("  ", setter, cpp_string(name), ", ",
                list == nullptr ? builder_attribute(std::get<SingleAttribute>(attribute))
                                : cat("std::vector<builder::Attribute>{\n      ",
                                      join(*list, builder_attribute, ",\n      "), "}"),
                ");\n");
  }
  return text;
}

std::string constant_data(const Op& op) {
  if (op.type.element == Element::f32) {
    const auto literal = [](double number) { return exact_decimal(static_cast<float>(number)) + "F"; };
    return cat("s.data<float>({", join(op.values, literal), "})");
  }
  return cat("s.data<int32_t>({", join(op.values, [](double number) { return static_cast<int64_t>(number); }),
             "})");
}

/// All but the type of the result.
std::string arguments(const Op& op) {
  const std::string operands = join(op.operands, value);
  const std::string lists = join(op.lists, braces);
  switch (op.kind) {
    case Kind::constant:
      return cat("s.handle(), ", constant_data(op));
    case Kind::iota:
      return cat("s.handle(), ", op.axis);
    case Kind::add:
    case Kind::sub:
    case Kind::mul:
    case Kind::div:
    case Kind::min:
    case Kind::max:
      return cat(operands, ", {}");
    case Kind::compare:
      return cat(operands, ", ", cpp_string(op.direction), ", {}");
    case Kind::concatenate:
      return cat("{", operands, "}, ", op.axis);
    case Kind::gather:
      return cat(operands, ", builder::GatherDimensionNumbers({1}, {0}, {0}, 1), ", lists, ", false");
    case Kind::reduce_add:
    case Kind::reduce_max:
      return cat("{", value(op.operands[0]), "}, {", value(op.operands[1]), "}, ", lists, ", {s.",
                 op.kind == Kind::reduce_add ? "add" : "max", "_reducer(P::", info(op.type.element).builder,
                 ")}, \"\"");
    case Kind::dot_general:
      return cat(operands, ", builder::DotDimensionNumbers(", lists, "), {}");
    default:
      return lists.empty() ? operands : cat(operands, ", ", lists);
  }
}

/// Appends the parts that make the function's ops to `parts`, and returns the statements that call them.
std::string print_function(const Function& function, std::vector<std::string>& parts) {
  const std::string name = cpp_string(function.name());
  std::string calls = cat("  s.begin(", name, ");\n");
  std::string op_name;
  for (size_t i = 0; i < function.ops().size(); ++i) {
    if (i % ops_per_part == 0) {
      calls += cat("  part_", parts.size(), "(s);\n");
      parts.emplace_back();
    }
    const Op& op = function.ops()[i];
    std::string& text = parts.back();
    if (op.name != op_name) text += cat("  s.name_ops(", cpp_string(op.name), ");\n");
    op_name = op.name;
    text += op.kind == Kind::input ? cat("  s.input(", i, ", ", type_call(op.type), ");\n")
                                   : cat("  s.set(", i, ", builder::", spelling(op.kind).builder, "(",
                                         arguments(op), ", ", type_call(op.type), "));\n");
    text += set_attributes(cat(value(i), ".SetAttribute("), op.attributes);
  }
  return cat(calls, "  s.end({", join(function.results()), "});\n",
             set_attributes(cat("s.handle()->SetFuncAttribute(", name, ", "), function.attributes));
}

}  // namespace

std::string print_builder_calls(const Module& module, const std::string& name) {
  std::vector<std::string> parts;
  std::string body;
  for (const Function& function : module.functions) body += print_function(function, parts);
  body += set_attributes("s.handle()->SetModuleAttribute(", module.attributes);

  std::string text = cat("namespace ", name, " {\n\n");
  for (size_t i = 0; i < parts.size(); ++i) text += cat("void part_", i, "(Scope& s) {\n", parts[i], "}\n\n");
  return cat(text, "void build(Scope& s) {\n", body, "}\n\n}  // namespace ", name, "\n");
}

}  // namespace ck::hlir
