#include "structs.hpp"

#include <cstdlib>
#include <cstring>
#include <span>
#include <unordered_map>

// Programs that were compiled against C-Kernel-Engine's headers depend on these.
static_assert(sizeof(CKModelConfig) == 60 && sizeof(CKDimToken) == 12);
static_assert(sizeof(void*) != 8 ||
              (sizeof(CKIRV2Graph) == 104 && sizeof(CKIRV2Buffer) == 88 && sizeof(CKIRV2Binding) == 16 &&
               sizeof(CKIRV2Node) == 488 && sizeof(CKMemSpan) == 24 && sizeof(CKMemPlan) == 48));

namespace ck::compat {
namespace {

using namespace dialect;

std::string from_c(const char* text) { return text == nullptr ? "" : text; }
std::optional<bool> flag_from_c(int flag) { return flag < 0 ? std::nullopt : std::optional(flag != 0); }
int flag_to_c(std::optional<bool> flag) { return flag ? static_cast<int>(*flag) : -1; }

template <class T>
std::span<const T> list_of(const T* items, int count, const char* name) {
  if (count < 0 || (items == nullptr && count != 0))
    fail("the graph's list of {} does not hold {}", name, count);
  return {items, static_cast<size_t>(count)};
}

Buffer from_c(const CKIRV2Buffer& given) {
  Buffer buffer{.name = from_c(given.name),
                .scope = scopes.of_c(given.scope),
                .role = roles.of_c(given.role),
                .dtype = dtypes.of_c(given.dtype),
                .optional = given.optional != 0,
                .alias_of = from_c(given.alias_of),
                .condition = from_c(given.condition)};
  for (const CKDimToken& axis : given.shape) {
    if (std::bit_cast<int>(axis.dim) == CK_DIM_END) break;
    buffer.shape.push_back({dims.of_c(axis.dim), std::max(axis.mult, 1), std::max(axis.div, 1)});
  }
  return buffer;
}

Node from_c(const CKIRV2Node& given, const std::vector<Buffer>& buffers) {
  Node node{given.layer, from_c(given.op),       from_c(given.kernel), dtypes.of_c(given.kernel_dtype),
            given.flags, from_c(given.condition)};
  if (given.n_bindings > CK_IR_V2_MAX_BINDINGS) {
    fail("{} bindings are over the limit of {}", given.n_bindings, CK_IR_V2_MAX_BINDINGS);
  }
  for (const auto& [arg, index] : std::span(given.bindings, given.n_bindings)) {
    if (index < -1 || index >= std::ssize(buffers)) fail("there is no buffer with the index {}", index);
    node.bindings.push_back({from_c(arg), index < 0 ? "" : buffers[index].name});
  }
  return node;
}

template <class T>
void allocate(T*& items, int& count, size_t wanted) {
  if (wanted == 0) return;
  items = static_cast<T*>(std::calloc(wanted, sizeof(T)));
  if (items == nullptr) throw std::bad_alloc();
  count = static_cast<int>(wanted);
}

void fill(CKIRV2Buffer& out, const Buffer& buffer) {
  out = {
      .scope = buffer.scope, .role = buffer.role, .dtype = buffer.dtype, .optional = buffer.optional ? 1 : 0};
  std::ranges::fill(out.shape, CKDimToken{CK_DIM_END, 0, 0});
  std::ranges::transform(buffer.shape, out.shape,
                         [](const Axis& a) { return CKDimToken{a.dim, a.mult, a.div}; });
  out.name = to_c(buffer.name).release();
  out.alias_of = to_c(buffer.alias_of).release();
  out.condition = to_c(buffer.condition).release();
}

void fill(CKIRV2Node& out, const Node& node, const std::unordered_map<std::string_view, int>& indices) {
  out.layer = static_cast<uint16_t>(node.layer);
  out.flags = static_cast<uint8_t>(node.flags);
  out.kernel_dtype = node.kernel_dtype;
  out.op = to_c(node.op).release();
  out.kernel = to_c(node.kernel).release();
  out.condition = to_c(node.condition).release();
  for (const auto& [arg, buffer] : node.bindings) {
    out.bindings[out.n_bindings++] = {to_c(arg).release(), buffer.empty() ? -1 : indices.at(buffer)};
  }
}

}  // namespace

void Free::operator()(char* text) const { std::free(text); }

CText to_c(const std::string& text) {
  if (text.empty()) return nullptr;
  if (text.find('\0') != std::string::npos) fail("a C string cannot hold the character U+0000");
  CText copy(strdup(text.c_str()));
  if (!copy) throw std::bad_alloc();
  return copy;
}

Document to_document(const CKIRV2Graph& graph) {
  Document document{graph.config, graph.has_pos_emb != 0, flag_from_c(graph.tie_word_embeddings),
                    flag_from_c(graph.fused_qkv), flag_from_c(graph.gated_mlp)};
  for (const CKIRV2Buffer& buffer : list_of(graph.buffers, graph.num_buffers, "buffers")) {
    about(fmt::format("buffers[{}]", document.buffers.size()),
          [&] { document.buffers.push_back(from_c(buffer)); });
  }
  for (const CKIRV2Node& node : list_of(graph.nodes, graph.num_nodes, "nodes")) {
    about(fmt::format("nodes[{}]", document.nodes.size()),
          [&] { document.nodes.push_back(from_c(node, document.buffers)); });
  }
  return document;
}

CKIRV2Graph to_graph(const Document& document) {
  CKIRV2Graph graph{document.config};
  copy_flags(document, graph);
  try {
    std::unordered_map<std::string_view, int> indices;
    allocate(graph.buffers, graph.num_buffers, document.buffers.size());
    for (int i = 0; i < graph.num_buffers; ++i) {
      fill(graph.buffers[i], document.buffers[i]);
      indices[document.buffers[i].name] = i;
    }
    allocate(graph.nodes, graph.num_nodes, document.nodes.size());
    for (int i = 0; i < graph.num_nodes; ++i) fill(graph.nodes[i], document.nodes[i], indices);
  } catch (...) {
    release(graph);
    throw;
  }
  return graph;
}

void copy_flags(const Document& document, CKIRV2Graph& graph) {
  graph.has_pos_emb = flag_to_c(document.has_pos_emb);
  graph.tie_word_embeddings = flag_to_c(document.tie_word_embeddings);
  graph.fused_qkv = flag_to_c(document.fused_qkv);
  graph.gated_mlp = flag_to_c(document.gated_mlp);
}

void release(CKIRV2Graph& graph) {
  for (int i = 0; graph.buffers != nullptr && i < graph.num_buffers; ++i) {
    const CKIRV2Buffer& buffer = graph.buffers[i];
    for (char* text : {buffer.name, buffer.alias_of, buffer.condition}) std::free(text);
  }
  for (int i = 0; graph.nodes != nullptr && i < graph.num_nodes; ++i) {
    const CKIRV2Node& node = graph.nodes[i];
    for (char* text : {node.op, node.kernel, node.condition}) std::free(text);
    for (int b = 0; b < std::min<int>(node.n_bindings, CK_IR_V2_MAX_BINDINGS); ++b)
      std::free(node.bindings[b].arg);
  }
  std::free(graph.buffers);
  std::free(graph.nodes);
  std::memset(&graph, 0, sizeof graph);
}

}  // namespace ck::compat
