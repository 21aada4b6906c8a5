#include <boost/json/value.hpp>

#include "ir/graph_json.hpp"
#include "ir/source_layout.hpp"
#include "support/error.hpp"
#include "support/json_format.hpp"
#include "support/utf8.hpp"

namespace ck {
namespace {

namespace json = boost::json;

struct ValueToJson {
  json::value operator()(const ConfigRef& reference) const { return json::object{{"config", reference.key}}; }
  json::value operator()(const std::vector<double>& list) const {
    return json::array(list.begin(), list.end());
  }
  json::value operator()(const auto& scalar) const { return json::value(scalar); }
};

json::object to_json(const ByName<Value>& values) {
  json::object object;
  for (const auto& [name, value] : values) object[name] = std::visit(ValueToJson{}, value);
  return object;
}

json::object to_json(const Axis& axis) {
  json::object object{{"dim", axis.dim}};
  if (axis.mult != 1) object["mult"] = axis.mult;
  if (axis.div != 1) object["div"] = axis.div;
  return object;
}

// What lies in or below the graph's folder is named relative to it, so the two can move together.
std::string location_from(const fs::path& file, const std::string& location) {
  const fs::path folder = fs::weakly_canonical(fs::absolute(file)).parent_path();
  const fs::path relative = fs::path(location).lexically_relative(folder);
  return relative.empty() || *relative.begin() == ".." ? location : relative.string();
}

json::object to_json(const Source& source, const fs::path& file) {
  json::object object{{"tensor", source.tensor}};
  if (!source.file.empty()) object["file"] = location_from(file, source.file);
  if (source.pieces != 0) object["pieces"] = source.pieces;
  if (source.transpose) object["transpose"] = true;
  if (source.total_rows != 0) {
    object["first_row"] = source.first_row;
    object["total_rows"] = source.total_rows;
  }
  if (source.run_rows != 0) {
    object["run_rows"] = source.run_rows;
    object["run_stride"] = source.run_stride;
  }
  if (source.interleaved_heads != 0) object["interleaved_heads"] = source.interleaved_heads;
  if (source.transform != Transform::none) object["transform"] = name_of(source.transform);
  if (source.row_axis) object["row_axis"] = *source.row_axis;
  if (source.adapter) object["adapter"] = true;
  if (source.scale != 1) object["scale"] = source.scale;
  return object;
}

json::object to_json(const Buffer& buffer, const fs::path& file) {
  json::object object{{"name", buffer.name}, {"scope", buffer.layer == no_layer ? "global" : "layer"}};
  if (buffer.layer != no_layer) object["layer"] = buffer.layer;
  object["role"] = name_of(buffer.role);
  object["dtype"] = name_of(buffer.dtype);
  json::array& shape = object["shape"].emplace_array();
  for (const Axis& axis : buffer.shape) shape.emplace_back(to_json(axis));
  if (!buffer.alias_of.empty()) object["alias_of"] = buffer.alias_of;
  if (!buffer.condition.empty()) object["condition"] = buffer.condition;
  if (buffer.source) object["source"] = to_json(*buffer.source, file);
  if (!buffer.note.empty()) object["note"] = buffer.note;
  if (!buffer.gradient_of.empty()) object["gradient_of"] = buffer.gradient_of;
  return object;
}

json::object to_json(const Node& node) {
  json::object object{{"name", node.name}};
  if (node.layer != no_layer) object["layer"] = node.layer;
  object["op"] = node.op;
  if (!node.kernel.empty()) object["kernel"] = node.kernel;
  if (node.flags != 0) object["flags"] = node.flags;
  if (!node.condition.empty()) object["condition"] = node.condition;
  if (!node.attrs.empty()) object["attrs"] = to_json(node.attrs);
  json::array& bindings = object["bindings"].emplace_array();
  for (const Binding& binding : node.bindings) {
    bindings.emplace_back(json::object{{"arg", binding.arg}, {"buffer", binding.buffer}});
  }
  return object;
}

json::object memory_to_json(const MemoryPlan& memory, const Graph& graph) {
  json::object object{{"alignment_bytes", MemoryPlan::alignment}};
  json::object& totals = object["total_bytes"].emplace_object();
  for (size_t arena = 0; arena < arena_names.size(); ++arena)
    totals[arena_names[arena]] = memory.totals[arena];
  json::array& buffers = object["buffers"].emplace_array();
  for (const Buffer& buffer : graph.buffers) {
    const Placement& place = memory.buffers.at(buffer.alias_of.empty() ? buffer.name : buffer.alias_of);
    buffers.emplace_back(json::object{{"name", buffer.name},
                                      {"arena", arena_names.at(static_cast<size_t>(place.arena))},
                                      {"offset_bytes", place.offset},
                                      {"size_bytes", place.bytes}});
  }
  return object;
}

}  // namespace

void write_graph(const Graph& graph, const fs::path& file, const MemoryPlan* memory) {
  json::object root{{"version", graph_version}, {"revision", graph_revision}};
  if (!graph.notes.empty()) root["notes"] = json::array(graph.notes.begin(), graph.notes.end());
  if (!graph.checkpoint.empty()) root["checkpoint"] = location_from(file, graph.checkpoint);
  if (!graph.adapter.empty()) root["adapter"] = location_from(file, graph.adapter);
  root["config"] = to_json(graph.config);
  json::array& dimensions = root["dimensions"].emplace_array();
  for (const auto& [name, value] : graph.dimensions) {
    dimensions.emplace_back(json::object{{"name", name}, {"value", value}});
  }
  root["meta"] = to_json(graph.meta);
  if (graph.mode) root["lowering"] = json::object{{"mode", name_of(*graph.mode)}};
  if (memory != nullptr) root["memory_plan"] = memory_to_json(*memory, graph);
  json::array& buffers = root["buffers"].emplace_array();
  for (const Buffer& buffer : graph.buffers) buffers.emplace_back(to_json(buffer, file));
  json::array& nodes = root["nodes"].emplace_array();
  for (const Node& node : graph.nodes) nodes.emplace_back(to_json(node));

  const std::string text = format_json(root, 2);
  if (utf8::valid_size(text) < text.size()) {
    fail("{}: JSON cannot hold the graph, as a name or the checkpoint's path is not UTF-8", file.string());
  }
  OutputFile output(file);
  output.write(text);
  output.commit();
}

}  // namespace ck
