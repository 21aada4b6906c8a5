// What an op's gradient rule works with. autodiff/backward.cpp calls the rules, last node first.
#pragma once

#include <string>
#include <vector>

#include "ops/instance.hpp"

namespace ck {

/// One node being differentiated. An `arg` is the number of one of its arguments, and each result
/// names a buffer. Gradients are fp32.
class Differentiation {
 public:
  virtual ~Differentiation() = default;

  /// The forward graph.
  virtual const Graph& graph() const = 0;
  virtual const OpInstance& op() const = 0;
  /// The node's own attributes, as the graph gives them.
  virtual const ByName<Value>& attrs() const = 0;
  /// An argument's value in the forward pass. Empty if it is absent.
  virtual std::string value(size_t arg) = 0;
  /// The gradient of an output. Empty only if the op has several, and the loss depends on others alone.
  virtual std::string gradient(size_t arg) = 0;
  /// Whether an input is present and needs a gradient.
  virtual bool wants(size_t arg) const = 0;

  /// A new buffer of the argument's shape.
  virtual std::string scratch(size_t arg) = 0;
  /// A new matrix with as many rows as one argument, each as long as a row of another.
  virtual std::string scratch_rows(size_t rows_of, size_t columns_of) = 0;
  /// A view, with two axes, of a buffer that has the argument's shape.
  virtual std::string matrix_view(size_t arg, const std::string& buffer) = 0;
  /// Makes a buffer one term of an input's gradient, if that is wanted.
  virtual void add_term(size_t arg, const std::string& buffer) = 0;
  /// Takes back the sum of the terms so far, for a node that can add it in passing. May be empty.
  virtual std::string take_terms(size_t arg) = 0;
  /// The gradient of a weight, which nodes add to in place. Empty if it is not wanted.
  virtual std::string running_sum(size_t arg) = 0;

  /// Adds a node, and leaves out the bindings that name no buffer.
  virtual void emit(const std::string& op, std::vector<Binding> bindings, ByName<Value> attrs) = 0;

  /// Binds one more argument of the node itself, for a loss that computes its gradients as it goes.
  virtual void bind(size_t arg, const std::string& buffer) = 0;

  /// Has the node itself write an optional output for the rule's use, with `columns` for each row of its
  /// first argument. Empty where layers are computed again, to save that memory.
  virtual std::string kept(size_t arg, int64_t columns) = 0;

  /// A new buffer that is a term of the input's gradient. The rule must emit the node that writes it.
  std::string new_term(size_t arg) {
    std::string buffer = scratch(arg);
    add_term(arg, buffer);
    return buffer;
  }
};

}  // namespace ck
