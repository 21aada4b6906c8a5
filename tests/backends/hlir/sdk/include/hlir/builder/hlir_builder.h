// The part of the HLIR Builder's interface that emitted projects use.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace hlir {
class Module;
struct Node;
}  // namespace hlir

namespace builder {

using Ints = std::vector<int64_t>;

class PrimitiveType {
 public:
  static PrimitiveType NONE() { return PrimitiveType("none"); }
  static PrimitiveType PRED() { return PrimitiveType("i1"); }
  static PrimitiveType S32() { return PrimitiveType("i32"); }
  static PrimitiveType S64() { return PrimitiveType("i64"); }
  static PrimitiveType F16() { return PrimitiveType("f16"); }
  static PrimitiveType BF16() { return PrimitiveType("bf16"); }
  static PrimitiveType F32() { return PrimitiveType("f32"); }

  std::string name_;

 private:
  explicit PrimitiveType(const char* name) : name_(name) {}
};

class Type {
 public:
  explicit Type(PrimitiveType element = PrimitiveType::NONE());
  Type(const Ints& shape, const PrimitiveType& element);
  Type(const std::vector<Ints>& shapes, const std::vector<PrimitiveType>& elements);

  Ints GetShape() const { return shape_; }
  PrimitiveType GetPrimitiveType() const { return element_; }

  Ints shape_;
  PrimitiveType element_;
  std::string text_;
};

class Attribute {
 public:
  explicit Attribute(const char* value);
  explicit Attribute(int32_t value);
  Attribute(Type type, void* data);

  std::string text_;
};

class Op {
 public:
  Type GetType() const;
  void SetAttribute(const std::string& name, const Attribute& value);

  hlir::Node* node_ = nullptr;
};

class Builder {
 public:
  Builder();

  void AddFunc(std::string name);
  Op CreateInput(const Type& type, const std::string& function = "main");
  void SetOutput(const std::vector<Op>& outputs, const std::string& function = "main");
  void SetFuncAttribute(const std::string& function, const std::string& name,
                        const std::vector<Attribute>& values);
  void SetModuleAttribute(const std::string& name, const Attribute& value);
  std::shared_ptr<hlir::Module> GetModule() { return module_; }
  std::string GetModuleStr(uint32_t flags = 0);

 private:
  std::shared_ptr<hlir::Module> module_;
};

struct DotDimensionNumbers {
  DotDimensionNumbers(Ints lhs_batch, Ints rhs_batch, Ints lhs_contracting, Ints rhs_contracting);
  Ints lhs_batch_, rhs_batch_, lhs_contracting_, rhs_contracting_;
};

struct GatherDimensionNumbers {
  GatherDimensionNumbers(Ints offset_dims, Ints collapsed_slice_dims, Ints start_index_map,
                         int64_t index_vector_dim);
  Ints offset_dims_, collapsed_slice_dims_, start_index_map_;
  int64_t index_vector_dim_;
};

// Shape inference is off unless asked for, and the double has none. So here every type is required.
Op Const(std::shared_ptr<Builder> builder, void* data, Type type);
Op Iota(std::shared_ptr<Builder> builder, int64_t dimension, Type type);
Op Add(Op lhs, Op rhs, Ints broadcast_dimensions, Type type);
Op Sub(Op lhs, Op rhs, Ints broadcast_dimensions, Type type);
Op Mul(Op lhs, Op rhs, Ints broadcast_dimensions, Type type);
Op Div(Op lhs, Op rhs, Ints broadcast_dimensions, Type type);
Op Min(Op lhs, Op rhs, Ints broadcast_dimensions, Type type);
Op Max(Op lhs, Op rhs, Ints broadcast_dimensions, Type type);
Op Neg(Op x, Type type);
Op Exp(Op x, Type type);
Op Tanh(Op x, Type type);
Op Log(Op x, Type type);
Op Rsqrt(Op x, Type type);
Op Sin(Op x, Type type);
Op Cos(Op x, Type type);
Op Compare(Op lhs, Op rhs, std::string direction, Ints broadcast_dimensions, Type type);
Op Select(Op pred, Op on_true, Op on_false, Type type);
Op Convert(Op x, Type type);
Op Reshape(Op x, Type type);
Op Transpose(Op x, Ints permutation, Type type);
Op BroadcastInDim(Op x, Ints broadcast_dimensions, Type type);
Op Slice(Op x, Ints start, Ints limit, Ints strides, Type type);
Op Concatenate(std::vector<Op> parts, int64_t dimension, Type type);
Op Gather(Op x, Op indices, GatherDimensionNumbers numbers, Ints slice_sizes, bool sorted, Type type);
Op Reduce(std::vector<Op> inputs, std::vector<Op> inits, Ints dimensions, std::vector<std::string> regions,
          std::string kind, Type type);
Op DotGeneral(Op lhs, Op rhs, DotDimensionNumbers numbers, std::vector<std::string> precision, Type type);
Op Tuple(std::vector<Op> parts, Type type);

}  // namespace builder
