#include "ops/tables.hpp"

#include <algorithm>

#include "ir/encoder_names.hpp"
#include "ops/precision.hpp"

namespace ck {

bool is_looked_up(const OpSpec& spec, const ArgSpec& arg) {
  if (arg.direction != Direction::in || arg.axes.size() != 2) return false;
  const auto has_axis = [&](const ArgSpec& other) {
    return other.axes.find(arg.axes[0]) != std::string::npos;
  };
  return std::ranges::count_if(spec.args, has_axis) == 1;
}

std::set<std::string> large_tables(const Graph& graph, const OpRegistry& ops) {
  const BufferIndex buffers(graph);
  std::set<std::string> tables;
  std::set<std::string> read_whole;
  for (const Node& node : graph.nodes) {
    const OpSpec* spec = ops.find(node.op);
    for (const Binding& binding : node.bindings) {
      const Buffer& buffer = buffers.storage(binding.buffer);
      if (buffer.role != Role::weight) continue;
      const ArgSpec* arg = spec == nullptr ? nullptr : spec->find_arg(binding.arg);
      (arg != nullptr && is_looked_up(*spec, *arg) ? tables : read_whole).insert(buffer.name);
    }
  }
  const int64_t least = is_encoder(graph) ? min_encoder_table_bytes : min_table_bytes;
  std::erase_if(tables, [&](const std::string& name) {
    const Buffer& table = buffers.at(name);
    return read_whole.contains(name) || byte_size(table.dtype, element_count(graph.shape_of(table))) < least;
  });
  return tables;
}

void set_dtype_of_loaded_weights(Graph& graph, DType dtype) {
  ByName<DType> kept;
  if (is_quantized(dtype)) {
    const BufferIndex buffers(graph);
    for (const std::string& name : large_tables(graph)) kept[name] = buffers.at(name).dtype;
  }
  set_weight_dtype(graph, dtype);
  for (Buffer& buffer : graph.buffers) {
    const auto table = kept.find(buffer.alias_of.empty() ? buffer.name : buffer.alias_of);
    if (table == kept.end() || (table->second == dtype && buffer.dtype == dtype)) continue;
    buffer.dtype = table->second;
    buffer.note = "kept as stored: a large table is not quantised";
  }
}

}  // namespace ck
