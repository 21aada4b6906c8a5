#include "ir/structure.hpp"

#include <array>
#include <unordered_set>

#include "support/error.hpp"

namespace ck {
namespace {

// Config keys that repeat a dimension. An edit to one alone must not pass as a change of model.
constexpr std::array<std::pair<const char*, const char*>, 7> mirrored_dimensions{{
    {"hidden_size", "embed"},
    {"intermediate_size", "intermediate"},
    {"num_attention_heads", "num_heads"},
    {"num_kv_heads", "num_kv_heads"},
    {"head_dim", "head_dim"},
    {"vocab_size", "vocab"},
    {"context_window", names::context},
}};

// No shape has the number of query heads as an axis, so nothing else would notice an edit to it.
void check_heads(const ByName<int64_t>& dimensions) {
  if (!dimensions.contains("num_heads") || !dimensions.contains("head_dim") ||
      !dimensions.contains("q_width"))
    return;
  if (dimensions.at("num_heads") * dimensions.at("head_dim") != dimensions.at("q_width")) {
    fail("dimension 'q_width' must be 'num_heads' times 'head_dim'");
  }
}

void check_config(const Graph& graph) {
  const auto require = [&](const char* key, int64_t actual, std::string_view subject) {
    const auto entry = graph.config.find(key);
    if (entry == graph.config.end() || as_number(entry->second) == static_cast<double>(actual)) return;
    fail("config.{} disagrees with {}, which is {}; change both", key, subject, actual);
  };
  for (const auto& [key, name] : mirrored_dimensions) {
    const auto dimension = graph.dimensions.find(name);
    if (dimension != graph.dimensions.end())
      require(key, dimension->second, fmt::format("dimension '{}'", name));
  }
  std::unordered_set<int> layers;
  for (const Node& node : graph.nodes) {
    if (node.layer != no_layer) layers.insert(node.layer);
  }
  require("num_layers", std::ssize(layers), "the number of layers among the nodes");
}

void check_alias(const Buffer& alias, const Graph& graph, const BufferIndex& buffers) {
  const Buffer& target = buffers.at(alias.alias_of);
  if (!target.alias_of.empty()) fail("its target '{}' is an alias too", target.name);
  if (alias.source) fail("an alias has no source of its own");
  if (!alias.gradient_of.empty()) fail("an alias has no \"gradient_of\" of its own");
  if (alias.dtype != target.dtype) {
    fail("it is {}, but its target '{}' is {}", name_of(alias.dtype), target.name, name_of(target.dtype));
  }
  const bool reshapes = (alias.role == Role::activation && !is_resident(target.role)) ||
                        (alias.role == Role::grad && target.role == Role::grad);
  if (!reshapes && (alias.role != Role::weight || target.role != Role::weight)) {
    fail("a buffer of role {} cannot alias one of role {}", name_of(alias.role), name_of(target.role));
  }
  const Shape shape = graph.shape_of(alias);
  const Shape target_shape = graph.shape_of(target);
  if (reshapes ? element_count(shape) != element_count(target_shape) : shape != target_shape) {
    fail("its shape {} does not fit {} of its target '{}'", describe(shape), describe(target_shape),
         target.name);
  }
}

void check_gradient(const Buffer& gradient, const Graph& graph, const BufferIndex& buffers) {
  if (gradient.role != Role::grad) fail("only a buffer of role grad has \"gradient_of\"");
  const Buffer* weight = buffers.find(gradient.gradient_of);
  if (weight == nullptr || weight->role != Role::weight)
    fail("there is no weight '{}'", gradient.gradient_of);
  if (graph.shape_of(gradient) != graph.shape_of(*weight))
    fail("its shape is not that of '{}'", weight->name);
}

void check_blocks(const Buffer& buffer, const Shape& shape) {
  const bool is_cache = buffer.role == Role::state && buffer.dtype == DType::q8_0;
  if ((buffer.role != Role::weight && !is_cache) || shape.size() < 2)
    fail("only a weight matrix can be {}", name_of(buffer.dtype));
  if (shape.back() % block_elements(buffer.dtype) != 0) {
    fail("its {} of {} are not whole {} blocks of {}", is_cache ? "heads" : "rows", shape.back(),
         name_of(buffer.dtype), block_elements(buffer.dtype));
  }
}

void check_buffer(const Buffer& buffer, const Graph& graph, const BufferIndex& buffers) {
  if (buffer.name.empty()) fail("the name is empty");
  if (buffer.shape.size() > max_rank) fail("it has {} axes; the limit is {}", buffer.shape.size(), max_rank);
  const Shape shape = graph.shape_of(buffer);
  if (is_quantized(buffer.dtype)) check_blocks(buffer, shape);
  if (byte_size(buffer.dtype, element_count(shape)) > max_buffer_bytes) {
    fail("its shape {} is over the limit of 4 TiB", describe(shape));
  }
  if (buffer.source && buffer.role != Role::weight) fail("only a weight has a source");
  if (buffer.dtype == DType::int32 && buffer.role != Role::input) fail("only an input can be int32");
  if (buffer.role == Role::weight && shape.empty()) fail("a weight needs at least one axis");
  if (is_resident(buffer.role)) {
    for (const Axis& axis : buffer.shape) {
      if (axis.dim == names::tokens || axis.dim == names::output_tokens ||
          (axis.dim == names::context && buffer.role == Role::weight)) {
        fail("it outlives a step, so its shape cannot depend on '{}'", axis.dim);
      }
    }
  }
  if (!buffer.gradient_of.empty()) check_gradient(buffer, graph, buffers);
  if (!buffer.alias_of.empty()) check_alias(buffer, graph, buffers);
}

}  // namespace

void check_structure(const Graph& graph) {
  if (graph.nodes.size() > max_nodes)
    fail("{} nodes are over the limit of {}", graph.nodes.size(), max_nodes);
  if (graph.buffers.size() > max_buffers) {
    fail("{} buffers are over the limit of {}", graph.buffers.size(), max_buffers);
  }
  const BufferIndex buffers(graph);
  for (const Buffer& buffer : graph.buffers) {
    about(fmt::format("buffer '{}'", buffer.name), [&] { check_buffer(buffer, graph, buffers); });
  }
  std::unordered_set<std::string_view> node_names;
  for (const Node& node : graph.nodes) {
    if (!node_names.insert(node.name).second) fail("node '{}' is declared twice", node.name);
  }
  check_config(graph);
  check_heads(graph.dimensions);
}

uint64_t parameter_count(const Graph& graph) {
  uint64_t count = 0;
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.role == Role::weight && buffer.alias_of.empty())
      count += element_count(graph.shape_of(buffer));
  }
  return count;
}

std::vector<std::string> unread_config_keys(const Graph& graph) {
  std::unordered_set<std::string_view> read{"num_layers"};
  for (const auto& [key, dimension] : mirrored_dimensions) read.insert(key);
  for (const Node& node : graph.nodes) {
    if (node.condition.starts_with("rope_")) read.insert("rope_theta");
    for (const auto& [name, value] : node.attrs) {
      if (const auto* reference = std::get_if<ConfigRef>(&value)) read.insert(reference->key);
    }
  }
  std::vector<std::string> unread;
  for (const auto& [key, value] : graph.config) {
    if (!read.contains(key)) unread.push_back(key);
  }
  return unread;
}

}  // namespace ck
