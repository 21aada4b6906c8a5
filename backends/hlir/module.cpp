#include "module.hpp"

#include <array>

#include "text.hpp"

namespace ck::hlir {

const ElementInfo& info(Element element) {
  static constexpr std::array<ElementInfo, 6> infos{{
      {"i1", "PRED", "bool", 1},
      {"i32", "S32", "int32", 4},
      {"i64", "S64", "int64", 8},
      {"f16", "F16", "fp16", 2},
      {"bf16", "BF16", "bf16", 2},
      {"f32", "F32", "fp32", 4},
  }};
  return infos.at(static_cast<size_t>(element));
}

const Spelling& spelling(Kind kind) {
  static constexpr std::array<Spelling, static_cast<size_t>(Kind::dot_general) + 1> spellings{{
      {"", "", "CreateInput"},
      {"constant", "constant", "Const"},
      {"iota", "iota", "Iota"},
      {"add", "add", "Add"},
      {"sub", "subtract", "Sub"},
      {"mul", "multiply", "Mul"},
      {"div", "divide", "Div"},
      {"min", "minimum", "Min"},
      {"max", "maximum", "Max"},
      {"neg", "negate", "Neg"},
      {"exp", "exponential", "Exp"},
      {"log", "log", "Log"},
      {"tanh", "tanh", "Tanh"},
      {"rsqrt", "rsqrt", "Rsqrt"},
      {"sin", "sine", "Sin"},
      {"cos", "cosine", "Cos"},
      {"compare", "compare", "Compare"},
      {"select", "select", "Select"},
      {"convert", "convert", "Convert"},
      {"reshape", "reshape", "Reshape"},
      {"transpose", "transpose", "Transpose"},
      {"broadcast_in_dim", "broadcast_in_dim", "BroadcastInDim"},
      {"slice", "slice", "Slice"},
      {"concatenate", "concatenate", "Concatenate"},
      {"gather", "gather", "Gather"},
      {"reduce", "reduce", "Reduce"},
      {"reduce", "reduce", "Reduce"},
      {"dot_general", "dot_general", "DotGeneral"},
  }};
  return spellings.at(static_cast<size_t>(kind));
}

int64_t Type::size() const {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count)) refuse(to_string(*this), " is too large");
  }
  return count;
}

std::string to_string(const Type& type) {
  return cat(
      "tensor<",
      join(type.shape, [](int64_t extent) { return cat(extent, "x"); }, ""), info(type.element).mlir, ">");
}

Value Function::add_input(Type type) {
  ops_.push_back({{.kind = Kind::input, .type = std::move(type)}});
  return {this, ops_.size() - 1};
}

Value Function::add(Computation computation) {
  const auto [entry, is_new] = known_.emplace(computation, ops_.size());
  if (is_new) ops_.push_back({std::move(computation), op_name_});
  return {this, entry->second};
}

}  // namespace ck::hlir
