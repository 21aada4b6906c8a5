#include <limits>

#include "ir/graph_json.hpp"
#include "ir/source_layout.hpp"
#include "ir/structure.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

constexpr int64_t max_extent = std::numeric_limits<int32_t>::max();
constexpr size_t max_entries = 10'000;
// Each node that refers to one of these gets a copy, so their size multiplies with the number of nodes.
constexpr size_t max_name_bytes = 1024;
constexpr size_t max_config_numbers = 1024;

template <class Items>
Items at_most(size_t limit, Items items, const Json& place) {
  if (items.size() > limit)
    place.reject(fmt::format("its size of {} is over the limit of {}", items.size(), limit));
  return items;
}

std::vector<Json> read_list(const Json& parent, std::string_view key, size_t limit) {
  const Json list = parent.at(key);
  return at_most(limit, list.items(), list);
}

std::string read_name(const Json& parent) {
  const Json name = parent.at("name");
  return std::string(at_most(max_name_bytes, name.string(), name));
}

template <class Parse>
auto read_enum(const Json& json, std::string_view kind, Parse parse) {
  const auto value = parse(json.string());
  if (!value) json.reject(fmt::format("unknown {} \"{}\"", kind, json.string()));
  return *value;
}

Value read_value(const Json& json) {
  if (json.is_bool()) return json.boolean();
  if (json.is_integer_literal()) return json.integer();
  if (json.is_number()) return json.number();
  if (json.is_string()) return std::string(json.string());
  if (json.is_object()) {
    json.allow_only({"config"});
    return ConfigRef{std::string(json.at("config").string())};
  }
  std::vector<double> numbers;
  for (const Json& item : json.items()) numbers.push_back(item.number());
  return numbers;
}

ByName<Value> read_values(const Json& parent, std::string_view key) {
  ByName<Value> values;
  if (const auto object = parent.find(key)) {
    for (const auto& [name, member] : at_most(max_entries, object->members(), *object)) {
      if (key == "config" && member.is_array()) at_most(max_config_numbers, member.items(), member);
      if (!member.is_null()) values.emplace(name, read_value(member));
    }
  }
  return values;
}

int read_layer(const Json& json) {
  const auto layer = json.find("layer");
  return layer ? static_cast<int>(layer->integer(no_layer, max_extent)) : no_layer;
}

Axis read_axis(const Json& json) {
  json.allow_only({"dim", "mult", "div"});
  Axis axis{std::string(json.at("dim").string())};
  if (const auto mult = json.find("mult")) axis.mult = mult->integer(1, max_extent);
  if (const auto div = json.find("div")) axis.div = div->integer(1, max_extent);
  return axis;
}

std::string read_location(const Json& object, std::string_view key, const fs::path& file) {
  std::string name(object.string_or(key, ""));
  if (name.empty() || name.starts_with("hf:")) return name;
  return (fs::weakly_canonical(fs::absolute(file)).parent_path() / name).lexically_normal();
}

Source read_source(const Json& json, const fs::path& file) {
  json.allow_only({"tensor", "pieces", "transpose", "first_row", "total_rows", "run_rows", "run_stride",
                   "interleaved_heads", "transform", "row_axis", "adapter", "scale", "file"});
  Source source{.tensor = std::string(json.at("tensor").string()),
                .transpose = json.boolean_or("transpose", false)};
  if (const auto pieces = json.find("pieces")) {
    source.pieces = pieces->integer(1, max_pieces);
    at_most(max_name_bytes, json.at("tensor").string(), json.at("tensor"));
    if (source.tensor.find("{}") == std::string::npos)
      json.at("tensor").reject("it needs {} for the number of a piece");
  }
  if (json.find("first_row") || json.find("total_rows")) {
    source.total_rows = json.at("total_rows").integer(1, max_extent);
    source.first_row = json.at("first_row").integer(0, source.total_rows - 1);
  }
  if (json.find("run_rows") || json.find("run_stride")) {
    source.run_rows = json.at("run_rows").integer(1, max_extent);
    source.run_stride = json.at("run_stride").integer(source.run_rows, max_extent);
  }
  if (const auto transform = json.find("transform"))
    source.transform = read_enum(*transform, "transform", parse_transform);
  if (const auto axis = json.find("row_axis")) source.row_axis = axis->integer(0, max_rank - 1);
  if (const auto heads = json.find("interleaved_heads"))
    source.interleaved_heads = heads->integer(1, max_extent);
  source.adapter = json.boolean_or("adapter", false);
  source.scale = json.number_or("scale", 1);
  if (source.scale != 1 && !source.adapter) json.at("scale").reject("only an adapter's tensor can be scaled");
  source.file = read_location(json, "file", file);
  if (source.adapter && !source.file.empty()) json.at("file").reject("the tensor is in the adapter already");
  return source;
}

Buffer read_buffer(const Json& json, const fs::path& file) {
  json.allow_only({"name", "scope", "layer", "role", "dtype", "shape", "alias_of", "condition", "source",
                   "note", "gradient_of"});
  Buffer buffer;
  buffer.name = read_name(json);
  buffer.layer = read_layer(json);
  const std::string_view scope = buffer.layer == no_layer ? "global" : "layer";
  if (json.string_or("scope", scope) != scope) {
    json.at("scope").reject("expected \"layer\" for a buffer with a layer number, else \"global\"");
  }
  buffer.role = read_enum(json.at("role"), "role", parse_role);
  buffer.dtype = read_enum(json.at("dtype"), "dtype", parse_dtype);
  for (const Json& axis : read_list(json, "shape", max_rank)) buffer.shape.push_back(read_axis(axis));
  buffer.alias_of = json.string_or("alias_of", "");
  buffer.condition = json.string_or("condition", "");
  if (const auto source = json.find("source")) buffer.source = read_source(*source, file);
  buffer.note = json.string_or("note", "");
  buffer.gradient_of = json.string_or("gradient_of", "");
  return buffer;
}

Node read_node(const Json& json) {
  json.allow_only({"name", "layer", "op", "kernel", "flags", "condition", "attrs", "bindings"});
  Node node;
  node.name = read_name(json);
  node.layer = read_layer(json);
  node.op = json.at("op").string();
  node.kernel = json.string_or("kernel", "");
  if (const auto flags = json.find("flags")) node.flags = flags->integer(0, fused_flag | inference_only_flag);
  node.condition = json.string_or("condition", "");
  node.attrs = read_values(json, "attrs");
  for (const Json& binding : json.at("bindings").items()) {
    binding.allow_only({"arg", "buffer"});
    node.bindings.push_back(
        {std::string(binding.at("arg").string()), std::string(binding.at("buffer").string())});
  }
  return node;
}

void check_version(const Json& root) {
  if (!root.find("nodes")) root.reject("this is not a graph, as it has no \"nodes\"", Remedy::build_graph);
  if (root.at("version").integer() != graph_version) {
    root.at("version").reject(fmt::format("this release reads version {} graphs", graph_version));
  }
  const Json revision = root.at("revision");
  if (revision.integer(1, max_extent) > graph_revision) {
    revision.reject(fmt::format("the file is from a newer ckernel; this one reads up to {}", graph_revision));
  }
}

/// Revision 1 knows no stacks: rows are the first axis at any rank.
void settle_row_axis(Buffer& buffer) {
  if (!buffer.source || buffer.shape.size() <= 2 || buffer.source->row_axis) return;
  if (buffer.source->total_rows != 0 || buffer.source->interleaved_heads != 0) buffer.source->row_axis = 0;
}

}  // namespace

Graph read_graph(const Json& root, const fs::path& file) {
  check_version(root);
  // A stored memory plan is never read: offsets are worked out anew for the kernels chosen at load.
  root.allow_only({"$schema", "version", "revision", "notes", "checkpoint", "adapter", "config", "dimensions",
                   "meta", "lowering", "memory_plan", "buffers", "nodes"});
  Graph graph;
  if (const auto notes = root.find("notes")) {
    for (const Json& note : notes->items()) graph.notes.emplace_back(note.string());
  }
  graph.checkpoint = read_location(root, "checkpoint", file);
  graph.adapter = read_location(root, "adapter", file);
  graph.config = read_values(root, "config");
  graph.meta = read_values(root, "meta");
  for (const Json& dimension : read_list(root, "dimensions", max_entries)) {
    dimension.allow_only({"name", "value"});
    const int64_t value = dimension.at("value").integer(1, max_extent);
    if (!graph.dimensions.emplace(read_name(dimension), value).second) {
      dimension.at("name").reject("this dimension is declared twice");
    }
  }
  if (const auto lowering = root.find("lowering")) {
    lowering->allow_only({"mode"});
    graph.mode = read_enum(lowering->at("mode"), "mode", parse_mode);
  }
  for (const Json& buffer : read_list(root, "buffers", max_buffers)) {
    if (reads_adapter(graph.buffers.emplace_back(read_buffer(buffer, file))) && graph.adapter.empty())
      buffer.at("source").reject("it is in an adapter, but the graph names none");
    if (root.at("revision").integer() == 1) settle_row_axis(graph.buffers.back());
  }
  for (const Json& node : read_list(root, "nodes", max_nodes)) graph.nodes.push_back(read_node(node));
  return graph;
}

}  // namespace ck
