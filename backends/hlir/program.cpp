#include "program.hpp"

#include <array>

#include "node.hpp"
#include "text.hpp"

namespace ck::hlir {
namespace {

void about(const char* kind, const char* name, const auto& action) {
  try {
    action();
  } catch (const Refusal& refusal) {
    refuse(kind, " '", name, "': ", refusal.what());
  }
}

/// First, as no other dtype would help then.
void check_ops(const ck_emit_graph& graph) {
  for (const ck_emit_node* node : std::span(graph.nodes, graph.node_count))
    about("node", node->name, [&] { lowering_of(node->op); });
}

/// Before the inputs are made, so that the message names a node and not only a buffer.
void check_dtypes(const ck_emit_graph& graph) {
  for (const ck_emit_node* node : std::span(graph.nodes, graph.node_count)) {
    about("node", node->name, [&] {
      for (const ck_emit_arg* arg : std::span(node->args, node->arg_count))
        about("buffer", graph.buffers[arg->buffer]->name, [&] { type_of(*arg->tensor); });
    });
  }
}

/// The indices of the buffers that have one of the roles, role by role.
std::vector<size_t> buffers_of(const ck_emit_graph& graph, std::initializer_list<uint64_t> roles) {
  std::vector<size_t> indices;
  for (const uint64_t role : roles) {
    for (size_t i = 0; i < graph.buffer_count; ++i) {
      if (graph.buffers[i]->role == role) indices.push_back(i);
    }
  }
  return indices;
}

Port port_of(const ck_emit_buffer& buffer, const BufferState& state) {
  return {buffer.name, buffer.role, type_of(*buffer.tensor), buffer.offset, state.limit, state.long_from};
}

std::vector<SingleAttribute> names_of(const std::vector<Port>& ports) {
  std::vector<SingleAttribute> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.emplace_back(port.name);
  return names;
}

}  // namespace

const char* role_name(uint64_t role) {
  static constexpr std::array names{"input", "output", "activation", "weight", "state"};
  return names.at(role);
}

Program::Program(const ck_emit_graph& graph) : name(graph.name) {
  check_ops(graph);
  check_dtypes(graph);
  Function& main = module.main();
  std::vector<BufferState> buffers(graph.buffer_count);
  const std::vector<size_t> taken = buffers_of(graph, {CK_EMIT_INPUT, CK_EMIT_WEIGHT, CK_EMIT_STATE});
  for (const size_t i : taken) buffers[i].value = main.add_input(type_of(*graph.buffers[i]->tensor));

  for (const ck_emit_node* abi : std::span(graph.nodes, graph.node_count)) {
    about("node", abi->name, [&] {
      Node node(*abi, buffers);
      main.name_ops(abi->name);
      lowering_of(abi->op)(node);
      node.check_all_used();
      // A node may have written a view, and a result needs its buffer's own shape.
      for (const ck_emit_arg* arg : std::span(abi->args, abi->arg_count)) {
        std::optional<Value>& value = buffers[arg->buffer].value;
        value = reshape(value.value(), type_of(*graph.buffers[arg->buffer]->tensor).shape);
      }
    });
  }

  for (const size_t i : taken) inputs.push_back(port_of(*graph.buffers[i], buffers[i]));
  for (const size_t i : buffers_of(graph, {CK_EMIT_OUTPUT, CK_EMIT_STATE})) {
    outputs.push_back(port_of(*graph.buffers[i], buffers[i]));
    main.add_result(buffers[i].value.value());
  }
  // A model has hundreds of arguments, which nobody could tell apart by their numbers.
  if (name != main.name()) {
    module.attributes["step"] = SingleAttribute(name);
    main.attributes = {{"input_names", names_of(inputs)}, {"output_names", names_of(outputs)}};
  }
}

}  // namespace ck::hlir
