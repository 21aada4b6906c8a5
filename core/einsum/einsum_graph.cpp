#include <algorithm>

#include "einsum/expression.hpp"
#include "ops/tensor_op.hpp"
#include "ops/validate.hpp"
#include "support/error.hpp"

namespace ck::einsum {
namespace {

Buffer buffer_of(const Expression& expression, size_t tensor, DType dtype) {
  const size_t inputs = expression.inputs.size();
  Buffer buffer{.name = "out", .role = Role::output, .dtype = dtype};
  if (tensor < inputs) {
    buffer = {.name = fmt::format("in{}", tensor), .role = Role::input, .dtype = dtype};
  } else if (tensor + 1 < inputs + expression.steps.size()) {
    buffer = {.name = fmt::format("step{}.out", tensor - inputs)};
  }
  for (const int64_t id : expression.ids_of(tensor)) buffer.shape.push_back({expression.names[id]});
  return buffer;
}

}  // namespace

Graph build_graph(const Expression& expression, DType dtype) {
  if (dtype != DType::fp32 && dtype != DType::bf16) fail("an einsum is fp32 or bf16, not {}", name_of(dtype));
  Graph graph;
  for (size_t id = 0; id < expression.names.size(); ++id)
    graph.dimensions[expression.names[id]] = expression.sizes[id];
  for (size_t tensor = 0; tensor < expression.inputs.size() + expression.steps.size(); ++tensor)
    graph.buffers.push_back(buffer_of(expression, tensor, dtype));

  const auto indexed = [&](size_t tensor) {
    return IndexedBuffer{graph.buffers[tensor].name, expression.ids_of(tensor)};
  };
  for (size_t i = 0; i < expression.steps.size(); ++i) {
    const Contraction& step = expression.steps[i];
    std::vector<IndexedBuffer> operands(step.operands.size());
    std::ranges::transform(step.operands, operands.begin(), indexed);
    const bool is_copy = operands.size() == 1 && std::ranges::is_permutation(operands[0].ids, step.result);
    graph.nodes.push_back(tensor_op_node(fmt::format("step{}", i), is_copy ? "copy" : "contract", operands,
                                         indexed(expression.inputs.size() + i)));
  }
  validate(graph, OpRegistry());
  return graph;
}

}  // namespace ck::einsum
