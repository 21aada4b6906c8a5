#include "emit/abi_graph.hpp"

#include "support/error.hpp"

namespace ck {
namespace {

const char* c_name(const char* kind, const std::string& name) {
  if (name.find('\0') != std::string::npos)
    fail("{} '{}...': its name holds a zero byte", kind, name.c_str());
  return name.c_str();
}

uint64_t abi_role(Role role) {
  if (role == Role::input) return CK_EMIT_INPUT;
  if (role == Role::output) return CK_EMIT_OUTPUT;
  if (role == Role::weight) return CK_EMIT_WEIGHT;
  return is_updated(role) ? CK_EMIT_STATE : CK_EMIT_ACTIVATION;
}

}  // namespace

AbiGraph::AbiGraph(const char* name, const Graph& graph, const OpRegistry& ops, const WeightsFile& weights) {
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.alias_of.empty()) add_buffer(buffer, graph.shape_of(buffer), weights);
  }
  const BufferIndex index(graph);
  for (const Node& node : graph.nodes) add_node(node, instantiate(node, graph, index, ops));
  graph_ = {.struct_size = sizeof graph_,
            .name = name,
            .buffers = buffers_.pointers.data(),
            .buffer_count = buffers_.pointers.size(),
            .nodes = nodes_.pointers.data(),
            .node_count = nodes_.pointers.size()};
}

void AbiGraph::add_buffer(const Buffer& buffer, Shape shape, const WeightsFile& weights) {
  const Operand& operand =
      operands_.emplace_back(Operand{buffer.name, buffer.role, buffer.dtype, std::move(shape)});
  buffer_numbers_[buffer.name] = buffers_.items.size();
  buffers_.add({.struct_size = sizeof(ck_emit_buffer),
                .name = c_name("buffer", buffer.name),
                .role = abi_role(buffer.role),
                .tensor = &tensors_.emplace_back(to_abi(operand)),
                .offset = weights.offset(buffer.name)});
}

void AbiGraph::add_node(const Node& node, OpInstance instance) {
  auto& [op, abi, args, attrs] = parts_.emplace_back(std::move(instance));
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (!op.operands[i]) continue;
    args.add({sizeof(ck_emit_arg), op.spec->args[i].name.c_str(), buffer_numbers_.at(op.operands[i]->buffer),
              abi.get()->args[i]});
  }
  for (size_t i = 0; i < op.attrs.size(); ++i) {
    attrs.add({sizeof(ck_emit_attr), op.spec->attrs[i].name.c_str(), abi.get()->attrs[i],
               op.has_default(i) ? uint64_t{CK_EMIT_ATTR_DEFAULT} : 0});
  }
  nodes_.add({.struct_size = sizeof(ck_emit_node),
              .name = c_name("node", node.name),
              .op = node.op.c_str(),
              .args = args.pointers.data(),
              .arg_count = args.pointers.size(),
              .attrs = attrs.pointers.data(),
              .attr_count = attrs.pointers.size()});
}

}  // namespace ck
