#include "model/blocks/builder.hpp"

#include <algorithm>
#include <utility>

#include "formats/stored_tensors.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

/// The first of NAME, NAME_2 and so on that has this value, or else is free and is given it.
template <class T>
std::string entry_with(ByName<T>& entries, const std::string& name, const T& value) {
  for (int number = 1;; ++number) {
    std::string numbered = number == 1 ? name : fmt::format("{}_{}", name, number);
    if (entries.try_emplace(numbered, value).first->second == value) return numbered;
  }
}

}  // namespace

bool GraphBuilder::stores(const std::string& part, bool usually) const {
  return stored_ ? stored_tensor(part) != nullptr : usually;
}

const StoredTensor* GraphBuilder::stored_tensor(const std::string& part) const {
  const auto known = decoder_.parts.find(part);
  return known == decoder_.parts.end() ? nullptr : known->second.find(layer_, ".weight", stored_).tensor;
}

std::string GraphBuilder::dimension(const std::string& name, int64_t value, const char* config_key) {
  if (config_key != nullptr) graph_.config.try_emplace(config_key, value);
  return entry_with(graph_.dimensions, name, value);
}

ConfigRef GraphBuilder::setting(const std::string& key, const Value& value) {
  return {entry_with(graph_.config, key, value)};
}

std::string GraphBuilder::shared_name(const std::string& name, const void* description) {
  return entry_with(shared_, name, description);
}

bool GraphBuilder::has_node(const std::string& name) const {
  return std::ranges::find(graph_.nodes, name, &Node::name) != graph_.nodes.end();
}

std::string GraphBuilder::name_in_layer(int layer, const std::string& name) {
  return layer == no_layer ? name : fmt::format("layers.{}.{}", layer, name);
}

std::string GraphBuilder::buffer(Buffer added) {
  added.layer = layer_;
  added.name = name_in_layer(layer_, added.name);
  return graph_.buffers.emplace_back(std::move(added)).name;
}

std::string GraphBuilder::weight(const std::string& node, const char* suffix, std::vector<Axis> shape,
                                 const Slice& slice) {
  const std::string& part = slice.part.empty() ? node : slice.part;
  const auto stored = decoder_.parts.find(part);
  if (stored == decoder_.parts.end()) fail("the family {} has no tensor for '{}'", decoder_.family, part);
  const auto [name, tensor] = stored->second.find(layer_, suffix, stored_);
  const bool is_matrix = shape.size() >= 2 && std::string_view(suffix) != ".bias";
  // Blocks run along the inputs, so a family that has [in, out] otherwise cannot have it here.
  const bool in_blocks = tensor != nullptr && tensor->dtype && is_quantized(*tensor->dtype);
  Source source{.tensor = name,
                .pieces = name.find("{}") == std::string::npos ? 0 : slice.pieces,
                .transpose = stored->second.transposed && is_matrix && !in_blocks,
                .first_row = slice.first_row,
                .total_rows = slice.total_rows,
                .run_rows = slice.run_rows,
                .run_stride = slice.run_stride,
                .interleaved_heads = slice.interleaved_heads,
                .transform = slice.transform};
  if (!is_matrix && shape.size() == 2 && slice.total_rows != 0) source.row_axis = 1;
  return buffer(
      {.name = node + suffix, .role = Role::weight, .shape = std::move(shape), .source = std::move(source)});
}

const char* GraphBuilder::token_input(const char* name) {
  if (std::ranges::find(graph_.buffers, name, &Buffer::name) == graph_.buffers.end()) {
    graph_.buffers.push_back(
        {.name = name, .role = Role::input, .dtype = DType::int32, .shape = {{names::tokens}}});
  }
  return name;
}

Activation GraphBuilder::node(Activation out, const char* op, std::vector<Binding> inputs,
                              ByName<Value> attrs) {
  out.buffer = buffer({.name = out.buffer, .shape = {{out.rows}, {out.width}}});
  inputs.push_back({"out", out.buffer});
  graph_.nodes.push_back({out.buffer, layer_, op, std::move(inputs), std::move(attrs)});
  return out;
}

Activation GraphBuilder::unary(const std::string& name, const char* op, const Activation& input,
                               std::vector<Binding> others, ByName<Value> attrs) {
  others.insert(others.begin(), {"input", input.buffer});
  return node({name, input.rows, input.width}, op, std::move(others), std::move(attrs));
}

Activation GraphBuilder::binary(const std::string& name, const char* op, const Activation& a,
                                const Activation& b) {
  return node({name, a.rows, a.width}, op, {{"a", a.buffer}, {"b", b.buffer}});
}

Activation GraphBuilder::scaled(const std::string& name, const Activation& input, const char* key,
                                double factor) {
  return factor == 1 ? input : unary(name, "scale", input, {}, {{"factor", setting(key, factor)}});
}

Activation GraphBuilder::activated(const std::string& name, const Activation& input,
                                   const std::string& function) {
  return unary(name, "activation", input, {}, {{"function", function}});
}

Activation GraphBuilder::linear(const std::string& name, const Activation& input, const std::string& width,
                                bool bias, const Slice& slice) {
  std::vector<Binding> inputs{{"input", input.buffer},
                              {"weight", weight(name, ".weight", {{width}, {input.width}}, slice)}};
  if (bias) inputs.push_back({"bias", weight(name, ".bias", {{width}}, slice)});
  return node({name, input.rows, width}, "linear", std::move(inputs));
}

std::pair<Activation, Activation> GraphBuilder::linear_pair(const std::string& both, const Activation& input,
                                                            const Product& first, const Product& second) {
  const bool stacked = !decoder_.parts.contains(first.first) || stores(both);
  const int64_t first_rows = graph_.dimensions.at(first.second);
  const int64_t all_rows = first_rows + graph_.dimensions.at(second.second);
  const auto project = [&](const Product& product, int64_t first_row) {
    return linear(product.first, input, product.second, false,
                  stacked ? Slice{.part = both, .first_row = first_row, .total_rows = all_rows} : Slice());
  };
  return {project(first, 0), project(second, first_rows)};
}

}  // namespace ck
