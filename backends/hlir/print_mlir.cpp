// The two text formats. dtu_hlir is written in the syntax of the old MLIR that Enflame's SDK is built on.
#include <algorithm>

#include "printers.hpp"
#include "text.hpp"

namespace ck::hlir {
namespace {

/// Attributes as text. MLIR sorts them by name.
using Entries = std::map<std::string, std::string>;

/// One value stands for all, if they are equal.
std::string dense(const auto& values, const auto& format) {
  const bool is_splat = !values.empty() && std::ranges::count(values, values[0]) == std::ssize(values);
  return is_splat ? cat("dense<", format(values[0]), ">") : cat("dense<[", join(values, format), "]>");
}

std::string dense(const Ints& values) {
  return cat(dense(values, [](int64_t value) { return value; }), " : tensor<", values.size(), "xi64>");
}

std::string mlir_attribute(const SingleAttribute& attribute) {
  if (const auto* text = std::get_if<std::string>(&attribute)) return mlir_string(*text);
  if (const auto* number = std::get_if<int32_t>(&attribute)) return cat(*number, " : i32");
  return dense(std::get<Ints>(attribute));
}

std::string assignments(const Entries& entries) {
  return join(entries, [](const auto& entry) { return cat(entry.first, " = ", entry.second); });
}

/// Nothing at all without entries.
std::string dictionary(const char* lead, const Entries& entries) {
  return entries.empty() ? "" : cat(lead, "{", assignments(entries), "}");
}

/// StableHLO takes only those attributes of others' that have a prefix.
Entries entries_of(const Attributes& attributes, Dialect dialect) {
  Entries entries;
  for (const auto& [name, attribute] : attributes) {
    const auto* list = std::get_if<std::vector<SingleAttribute>>(&attribute);
    entries[cat(dialect == Dialect::stablehlo ? "ckernel." : "", name)] =
        list == nullptr ? mlir_attribute(std::get<SingleAttribute>(attribute))
                        : cat("[", join(*list, mlir_attribute), "]");
  }
  return entries;
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Function& function, Dialect dialect)
      : function_(function), ops_(function.ops()), dialect_(dialect), stable_(dialect == Dialect::stablehlo) {
    for (const Op& op : ops_) {
      if (op.kind == Kind::input) inputs_.push_back(names_.size());
      names_.push_back(op.kind == Kind::input ? cat("%arg", inputs_.size() - 1) : cat("%", value_count_++));
    }
  }

  std::string print() const {
    const auto argument = [&](size_t input) { return cat(names_[input], ": ", to_string(ops_[input].type)); };
    std::string text =
        cat(stable_ ? "  func.func @" : "  func @", function_.name(), "(", join(inputs_, argument), ") -> ",
            result_type(), dictionary(" attributes ", entries_of(function_.attributes, dialect_)), " {\n");
    for (size_t i = 0; i < ops_.size(); ++i) {
      if (ops_[i].kind != Kind::input)
        text += cat("    ", names_[i], " = ", operation(ops_[i]), location(ops_[i]), "\n");
    }
    return cat(text, ending(), "  }\n");
  }

 private:
  std::string names(const std::vector<size_t>& values) const {
    return join(values, [&](size_t value) { return names_[value]; });
  }
  std::string types(const std::vector<size_t>& values) const {
    return join(values, [&](size_t value) { return to_string(ops_[value].type); });
  }
  const char* prefix() const { return stable_ ? "stablehlo." : "dtu_hlir."; }
  std::string quoted_name(Kind kind) const {
    return cat("\"", prefix(), stable_ ? spelling(kind).stablehlo : spelling(kind).hlir, "\"");
  }

  /// In HLIR a function has one result.
  bool returns_tuple() const { return !stable_ && function_.results().size() != 1; }

  std::string result_type() const {
    std::string listed = types(function_.results());
    if (function_.results().size() == 1) return listed;
    return returns_tuple() ? cat("tuple<", listed, ">") : cat("(", listed, ")");
  }

  std::string ending() const {
    std::string text;
    std::string values = names(function_.results());
    std::string type = types(function_.results());
    if (returns_tuple()) {
      text = cat("    %", value_count_, " = \"dtu_hlir.tuple\"(", values, ") : (", type, ") -> ",
                 result_type(), "\n");
      values = cat("%", value_count_);
      type = result_type();
    }
    if (stable_ || function_.name() == "main") return cat(text, "    return ", values, " : ", type, "\n");
    return cat(text, "    \"dtu_hlir.return\"(", values, ") : (", type, ") -> ()\n");
  }

  /// XLA and IREE keep an op's location as its name in profiles and errors.
  std::string location(const Op& op) const {
    return stable_ && !op.name.empty() ? cat(" loc(", mlir_string(op.name), ")") : "";
  }

  std::string operation(const Op& op) const {
    Entries entries = own_attributes(op);
    entries.merge(entries_of(op.attributes, dialect_));
    if (!stable_ && !op.name.empty()) entries["op_name"] = mlir_string(op.name);
    if (op.kind == Kind::constant) {
      const auto number = [&](double value) {
        return op.type.element == Element::f32 ? exact_decimal(static_cast<float>(value))
                                               : cat(static_cast<int64_t>(value));
      };
      return cat(prefix(), "constant", dictionary(" ", entries), " ", dense(op.values, number), " : ",
                 to_string(op.type));
    }
    return cat(quoted_name(op.kind), "(", names(op.operands), ")", region(op), dictionary(" ", entries),
               " : (", types(op.operands), ") -> ", to_string(op.type));
  }

  /// Its values are numbered on from all of the function's.
  std::string region(const Op& op) const {
    if (op.kind != Kind::reduce_add && op.kind != Kind::reduce_max) return "";
    const std::string scalar = to_string({op.type.element});
    const std::string a = cat("%arg", inputs_.size());
    const std::string b = cat("%arg", inputs_.size() + 1);
    const std::string result = cat("%", value_count_ + (returns_tuple() ? 1 : 0));
    const std::string reducer = quoted_name(op.kind == Kind::reduce_add ? Kind::add : Kind::max);
    std::string text = cat(" ( {\n    ^bb0(", a, ": ", scalar, ", ", b, ": ", scalar, "):\n");
    text += cat("      ", result, " = ", reducer, "(", a, ", ", b, ") : (", scalar, ", ", scalar, ") -> ",
                scalar, "\n");
    return cat(text, "      \"", prefix(), "return\"(", result, ") : (", scalar, ") -> ()\n    })");
  }

  std::string list(const Ints& values) const {
    return stable_ ? cat("array<i64", values.empty() ? "" : ": ", join(values), ">") : dense(values);
  }
  std::string field(const Ints& values) const {
    return stable_ ? cat("[", join(values), "]") : dense(values);
  }
  std::string structure(const char* name, const Entries& fields) const {
    return stable_ ? cat("#stablehlo.", name, "<", assignments(fields), ">") : dictionary("", fields);
  }

  Entries own_attributes(const Op& op) const {
    switch (op.kind) {
      case Kind::iota:
        return {{"iota_dimension", cat(op.axis, " : i64")}};
      case Kind::concatenate:
        return {{"dimension", cat(op.axis, " : i64")}};
      case Kind::compare:
        return {{"comparison_direction", stable_ ? cat("#stablehlo<comparison_direction ", op.direction, ">")
                                                 : mlir_string(op.direction)}};
      case Kind::transpose:
        return {{"permutation", list(op.lists[0])}};
      case Kind::broadcast_in_dim:
        return {{"broadcast_dimensions", list(op.lists[0])}};
      case Kind::reduce_add:
      case Kind::reduce_max:
        return {{"dimensions", list(op.lists[0])}};
      case Kind::slice:
        return {{"start_indices", list(op.lists[0])},
                {"limit_indices", list(op.lists[1])},
                {"strides", list(op.lists[2])}};
      case Kind::gather:
        return {{"dimension_numbers", structure("gather", {{"offset_dims", field({1})},
                                                           {"collapsed_slice_dims", field({0})},
                                                           {"start_index_map", field({0})},
                                                           {"index_vector_dim", stable_ ? "1" : "1 : i64"}})},
                {"slice_sizes", list(op.lists[0])},
                {"indices_are_sorted", "false"}};
      case Kind::dot_general:
        return dot_attributes(op);
      default:
        return {};
    }
  }

  Entries dot_attributes(const Op& op) const {
    Entries entries{
        {"dot_dimension_numbers", structure("dot", {{"lhs_batching_dimensions", field(op.lists[0])},
                                                    {"rhs_batching_dimensions", field(op.lists[1])},
                                                    {"lhs_contracting_dimensions", field(op.lists[2])},
                                                    {"rhs_contracting_dimensions", field(op.lists[3])}})}};
    // Without this, GPUs and TPUs round the factors to fewer bits.
    if (stable_)
      entries["precision_config"] = "[#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]";
    return entries;
  }

  const Function& function_;
  const std::vector<Op>& ops_;
  Dialect dialect_;
  bool stable_;
  std::vector<std::string> names_;
  std::vector<size_t> inputs_;
  size_t value_count_ = 0;
};

}  // namespace

std::string print_mlir(const Module& module, Dialect dialect) {
  std::string text =
      cat("module", dictionary(" attributes ", entries_of(module.attributes, dialect)), " {\n");
  // The builder puts each new function first.
  for (size_t i = module.functions.size(); i-- > 0;)
    text += FunctionPrinter(module.functions[i], dialect).print();
  return text + "}\n";
}

}  // namespace ck::hlir
