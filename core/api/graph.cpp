#include <array>
#include <cmath>

#include "api/handles.hpp"
#include "ir/graph_json.hpp"
#include "ops/precision.hpp"
#include "runtime/state_range.hpp"
#include "support/extension.hpp"

namespace ck::api {
namespace {

constexpr int64_t max_extent = INT32_MAX;
// In the order of CK_TASK_*.
constexpr std::array tasks{Task::generate, Task::stated, Task::embed, Task::score};

std::optional<DType> read_dtype_name(const char* text, ck_dtype_set allowed, const char* name) {
  if (text == nullptr) return std::nullopt;
  const std::optional<DType> dtype = parse_dtype(text);
  if (!dtype || (bit(*dtype) & allowed) == 0)
    misuse("'{}' is '{}', but must be one of {}", name, text, describe_dtypes(allowed));
  return dtype;
}

std::optional<DType> read_weight_dtype(const char* text) {
  if (text == nullptr) return std::nullopt;
  const std::optional<DType> dtype = parse_weight_dtype(text);
  if (!dtype) misuse("'dtype' is '{}', but must be one of {}", text, describe_weight_dtypes());
  return dtype;
}

ModelOptions read_open_options(const ck_open_options& options) {
  check_flags(options.flags, CK_OPEN_RANDOM_WEIGHTS | CK_OPEN_WITHOUT_WEIGHTS);
  const bool random = (options.flags & CK_OPEN_RANDOM_WEIGHTS) != 0;
  const bool without = (options.flags & CK_OPEN_WITHOUT_WEIGHTS) != 0;
  if (std::ranges::count(std::array{options.weights != nullptr, random, without}, true) > 1) {
    misuse("'weights', CK_OPEN_RANDOM_WEIGHTS and CK_OPEN_WITHOUT_WEIGHTS exclude each other");
  }
  return {.weights = optional_text(options.weights),
          .random_weights = random ? std::optional(options.seed) : std::nullopt,
          .dtype = read_weight_dtype(options.dtype),
          .without_weights = without,
          .adapter = optional_text(options.adapter),
          .task = tasks.at(in_range(options.task, 0, CK_TASK_SCORE, "task"))};
}

int read_layer(int64_t layer) { return static_cast<int>(in_range(layer, no_layer, max_extent, "layer")); }

Axis read_axis(const ck_axis& axis) {
  return {required_text(axis.dimension, "dimension"),
          std::max<int64_t>(in_range(axis.mult, 0, max_extent, "mult"), 1),
          std::max<int64_t>(in_range(axis.div, 0, max_extent, "div"), 1)};
}

Buffer read_buffer(const ck_buffer_info& info) {
  Buffer buffer{.name = required_text(info.name, "name"),
                .layer = read_layer(info.layer),
                .role = read_role(info.role),
                .dtype = read_dtype(info.dtype),
                .alias_of = optional_text(info.alias_of),
                .condition = optional_text(info.condition),
                .gradient_of = optional_text(info.gradient_of)};
  for (const ck_axis& axis : list_of(info.axes, info.rank, "axes")) buffer.shape.push_back(read_axis(axis));
  return buffer;
}

Value read_value(const ck_value& value) {
  // A graph file could not hold any other number.
  const auto finite = [&](double number) {
    if (!std::isfinite(number)) misuse("attribute '{}' is not finite", value.name);
    return number;
  };
  switch (value.type) {
    case CK_VALUE_INTEGER:
      return value.integer;
    case CK_VALUE_REAL:
      return finite(value.real);
    case CK_VALUE_TEXT:
      return required_text(value.text, "text");
    case CK_VALUE_LIST: {
      std::vector<double> list;
      for (const double number : list_of(value.list, value.list_size, "list")) list.push_back(finite(number));
      return list;
    }
    default:
      misuse("attribute '{}': {} is not a type", value.name, value.type);
  }
}

Node read_node(const ck_node_info& info) {
  check_flags(info.flags, CK_NODE_FUSED | CK_NODE_INFERENCE_ONLY);
  Node node{.name = required_text(info.name, "name"),
            .layer = read_layer(info.layer),
            .op = required_text(info.op, "op"),
            .condition = optional_text(info.condition),
            .flags = static_cast<int64_t>(info.flags),
            .kernel = optional_text(info.kernel)};
  for (const ck_binding& binding : list_of(info.bindings, info.binding_count, "bindings")) {
    node.bindings.push_back({required_text(binding.arg, "arg"), required_text(binding.buffer, "buffer")});
  }
  for (const ck_value& attr : list_of(info.attrs, info.attr_count, "attrs")) {
    const std::string name = required_text(attr.name, "name");
    if (!node.attrs.emplace(name, read_value(attr)).second) misuse("attribute '{}' is given twice", name);
  }
  return node;
}

// The description goes last, as the arguments of the change may point into it.
ck_status change(ck_graph* graph, const auto& edit) {
  return guard([&] {
    edit(required(graph, "graph").model.graph);
    graph->info = nullptr;
    graph->description = {};
  });
}

}  // namespace
}  // namespace ck::api

using namespace ck;
using namespace ck::api;

ck_status ck_graph_new(ck_graph** graph) {
  return guard([&] {
    clear_results(graph);
    *graph = new ck_graph;
  });
}

ck_status ck_graph_open(const char* name, const ck_open_options* options, ck_graph** graph) {
  return guard([&] {
    clear_results(graph);
    const ck_open_options given = read_options(options, "options");
    const std::optional<DType> kv_dtype =
        read_dtype_name(given.kv_dtype, bit(DType::fp32) | bit(DType::fp16) | bit(DType::q8_0), "kv_dtype");
    Model model = open_model(required_text(name, "name"), read_open_options(given));
    if (kv_dtype) model.graph = with_kv_dtype(std::move(model.graph), *kv_dtype, OpRegistry());
    const bool reads_checkpoint = (given.flags & (CK_OPEN_RANDOM_WEIGHTS | CK_OPEN_WITHOUT_WEIGHTS)) == 0;
    std::string origin = reads_checkpoint ? model.graph.checkpoint : "";
    *graph = new ck_graph{std::move(model), std::move(origin)};
  });
}

ck_status ck_graph_save(const ck_graph* graph, const char* path) {
  return guard([&] {
    check_extension(required_text(path, "path"), extension::graph);
    write_graph(required(graph, "graph").model.graph, path);
  });
}

ck_status ck_graph_describe(const ck_graph* graph, const ck_graph_info** info) {
  return guard([&] {
    clear_results(info);
    const std::lock_guard lock(required(graph, "graph").info_mutex);
    if (graph->info == nullptr) graph->info = graph->description.add(graph->model.graph);
    *info = graph->info;
  });
}

void ck_graph_free(ck_graph* graph) { delete graph; }

ck_status ck_graph_set_dimension(ck_graph* graph, const char* name, int64_t value) {
  return change(graph, [&](Graph& edited) {
    edited.dimensions.insert_or_assign(required_text(name, "name"), in_range(value, 1, max_extent, "value"));
  });
}

ck_status ck_graph_add_buffer(ck_graph* graph, const ck_buffer_info* buffer) {
  return change(graph,
                [&](Graph& edited) { edited.buffers.push_back(read_buffer(read_struct(buffer, "buffer"))); });
}

ck_status ck_graph_add_node(ck_graph* graph, const ck_node_info* node) {
  return change(graph, [&](Graph& edited) { edited.nodes.push_back(read_node(read_struct(node, "node"))); });
}

ck_status ck_graph_set_weight(ck_graph* graph, const ck_array* weight) {
  return guard([&] {
    const std::vector<Buffer>& buffers = required(graph, "graph").model.graph.buffers;
    auto [name, tensor] = read_array(weight);
    const auto buffer = std::ranges::find(buffers, name, &Buffer::name);
    if (buffer == buffers.end() || buffer->role != Role::weight) fail("the graph has no weight '{}'", name);
    if (!buffer->alias_of.empty()) fail("weight '{}' is an alias; set '{}'", name, buffer->alias_of);
    graph->given[name] = std::make_shared<const Tensor>(std::move(tensor));
    graph->origin.clear();
  });
}

ck_status ck_graph_set_weight_dtype(ck_graph* graph, ck_dtype dtype) {
  return change(graph, [&](Graph& edited) {
    const DType wanted = read_dtype(dtype);
    if ((bit(wanted) & weight_dtypes) == 0) {
      misuse("weights can be made {}, but not {}", describe_dtypes(weight_dtypes), name_of(wanted));
    }
    Graph converted = edited;
    set_weight_dtype(converted, wanted);
    edited = std::move(converted);
  });
}
