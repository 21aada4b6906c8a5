// What the emitted builder calls share.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "hlir_builder.h"

using P = builder::PrimitiveType;

inline builder::Type tensor(std::initializer_list<int64_t> shape, P (*element)()) {
  return shape.size() == 0 ? builder::Type(element()) : builder::Type(std::vector<int64_t>(shape), element());
}

inline builder::Attribute text(const char* value) { return builder::Attribute(value); }
inline builder::Attribute integer(int32_t value) { return builder::Attribute(value); }

/// A builder, and the numbered values of the function that it is building.
class Scope {
 public:
  const std::shared_ptr<builder::Builder>& handle() const { return builder_; }
  builder::Op& operator[](size_t number) { return values_.at(number); }

  void begin(const std::string& function) {
    if (function != "main") builder_->AddFunc(function);
    function_ = function;
    op_name_.clear();
    values_.clear();
  }

  void input(size_t number, const builder::Type& type) {
    keep(number, builder_->CreateInput(type, function_));
  }

  /// The op_name of the ops that are set from now on.
  void name_ops(const char* name) { op_name_ = name; }

  void set(size_t number, builder::Op op) {
    if (!op_name_.empty()) op.SetAttribute("op_name", text(op_name_.c_str()));
    keep(number, op);
  }

  /// A function has one result, so several go into a tuple.
  void end(std::initializer_list<size_t> numbers) {
    std::vector<builder::Op> results;
    std::vector<std::vector<int64_t>> shapes;
    std::vector<P> elements;
    for (const size_t number : numbers) {
      results.push_back(values_.at(number));
      shapes.push_back(results.back().GetType().GetShape());
      elements.push_back(results.back().GetType().GetPrimitiveType());
    }
    if (results.size() > 1) results = {builder::Tuple(results, builder::Type(shapes, elements))};
    builder_->SetOutput(results, function_);
  }

  /// A copy that lives as long as the builder, in case that keeps the pointer.
  template <class T>
  void* data(std::initializer_list<T> values) {
    const auto copy = std::make_shared<std::vector<T>>(values);
    data_.push_back(copy);
    return copy->data();
  }

  builder::Attribute dense(std::initializer_list<int64_t> values) {
    return {tensor({static_cast<int64_t>(values.size())}, P::S64), data(values)};
  }

  /// Each Reduce uses up the function that it names.
  const char* add_reducer(P (*element)()) { return reducer(false, tensor({}, element)); }
  const char* max_reducer(P (*element)()) { return reducer(true, tensor({}, element)); }

 private:
  void keep(size_t number, const builder::Op& op) {
    values_.resize(number + 1);
    values_[number] = op;
  }

  const char* reducer(bool maximum, const builder::Type& scalar) {
    const char* name = "reducer";
    builder_->AddFunc(name);
    const builder::Op a = builder_->CreateInput(scalar, name);
    const builder::Op b = builder_->CreateInput(scalar, name);
    builder_->SetOutput({maximum ? builder::Max(a, b, {}, scalar) : builder::Add(a, b, {}, scalar)}, name);
    return name;
  }

  std::vector<std::shared_ptr<void>> data_;
  std::shared_ptr<builder::Builder> builder_ = std::make_shared<builder::Builder>();
  std::vector<builder::Op> values_;
  std::string function_;
  std::string op_name_;
};
