// The typed op list that a graph is lowered to, and that each format prints.
#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace ck::hlir {

using Ints = std::vector<int64_t>;

/// HLIR has no unsigned types.
enum class Element { pred, s32, s64, f16, bf16, f32 };

struct ElementInfo {
  const char* mlir;
  const char* builder;
  /// As in a graph file.
  const char* dtype;
  int64_t bytes;
};
const ElementInfo& info(Element element);

struct Type {
  Element element = Element::f32;
  Ints shape;

  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const;
  auto operator<=>(const Type&) const = default;
};

/// Such as "tensor<3x2xf32>".
std::string to_string(const Type& type);

enum class Kind {
  input,
  constant,
  iota,
  add,
  sub,
  mul,
  div,
  min,
  max,
  neg,
  exp,
  log,
  tanh,
  rsqrt,
  sin,
  cos,
  compare,
  select,
  convert,
  reshape,
  transpose,
  broadcast_in_dim,
  slice,
  concatenate,
  gather,
  reduce_add,
  reduce_max,
  dot_general
};

struct Spelling {
  const char* hlir;
  const char* stablehlo;
  const char* builder;
};
const Spelling& spelling(Kind kind);

/// What an op computes. Operands are indices into the function's ops.
struct Computation {
  Kind kind = Kind::input;
  std::vector<size_t> operands;
  Type type;
  /// The op's lists of axes or extents, in the order in which the builder takes them.
  std::vector<Ints> lists;
  /// Of iota and concatenate.
  int64_t axis = 0;
  /// Of compare.
  std::string direction;
  /// Of a constant, which is f32 or s32.
  std::vector<double> values;

  auto operator<=>(const Computation&) const = default;
};

/// A list of integers is a dense tensor of s64.
using SingleAttribute = std::variant<std::string, int32_t, Ints>;
using Attribute = std::variant<SingleAttribute, std::vector<SingleAttribute>>;
using Attributes = std::map<std::string, Attribute>;

struct Op : Computation {
  /// The attribute op_name. Empty for none.
  std::string name;
  Attributes attributes;
};

class Function;

/// An op's result.
struct Value {
  Function* function = nullptr;
  size_t index = 0;

  Op& op() const;
  Type type() const { return op().type; }
  Ints shape() const { return op().type.shape; }
  int64_t extent(size_t axis) const { return op().type.shape.at(axis); }
};

class Function {
 public:
  explicit Function(std::string name) : name_(std::move(name)) {}
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  Value add_input(Type type);
  /// Returns the earlier op that computes the same, if there is one. The type is taken on trust.
  Value add(Computation computation);
  /// The name of the ops that are added from now on.
  void name_ops(std::string name) { op_name_ = std::move(name); }
  void add_result(Value value) { results_.push_back(value.index); }

  const std::string& name() const { return name_; }
  /// The inputs too.
  const std::vector<Op>& ops() const { return ops_; }
  const std::vector<size_t>& results() const { return results_; }

  Attributes attributes;

 private:
  friend Value;

  std::string name_;
  std::string op_name_;
  std::vector<Op> ops_;
  std::map<Computation, size_t> known_;
  std::vector<size_t> results_;
};

inline Op& Value::op() const { return function->ops_.at(index); }

struct Module {
  Module() { functions.emplace_back("main"); }

  Function& main() { return functions.front(); }

  /// In the order in which they were added.
  std::deque<Function> functions;
  Attributes attributes;
};

}  // namespace ck::hlir
