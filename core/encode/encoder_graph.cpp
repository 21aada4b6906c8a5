#include "encode/encoder_graph.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "plan/last_rows.hpp"
#include "runtime/program.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

bool has_rows_of(const Buffer& buffer, const char* dimension, size_t rank) {
  return buffer.shape.size() == rank && buffer.shape[0] == Axis{dimension};
}

void check_encoder_input(const Buffer& input, const Graph& graph) {
  const std::string& name = input.name;
  if (name == names::spans) {
    if (input.dtype != DType::int32 || !has_rows_of(input, names::texts, 2) ||
        graph.shape_of(input)[1] != 2 || input.shape[1].dim == names::texts ||
        input.shape[1].dim == names::tokens)
      fail("input '{}' must be int32 [{}, 2]", name, names::texts);
  } else if (name != names::tokens && name != names::positions && name != names::token_types) {
    fail("a text does not give the input '{}'", name);
  } else if (input.dtype != DType::int32 || !has_rows_of(input, names::tokens, 1)) {
    fail("input '{}' must be int32 [{}]", name, names::tokens);
  }
}

bool picks_one_row(const Node& node, const Graph& graph) {
  if (node.op != "pool" || !node.bound("before").empty()) return false;
  const Value& mode = graph.resolve(node.attrs.at("mode"));
  return mode == Value(std::string("first")) || mode == Value(std::string("last"));
}

}  // namespace

const Buffer& result_of(const Graph& graph) {
  if (!is_encoder(graph)) fail("the model is not an encoder: it gives neither embeddings nor scores");
  const BufferIndex buffers(graph);
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.role == Role::input) check_encoder_input(buffer, graph);
    if (buffer.role == Role::state) fail("an encoder keeps no state, but the graph has '{}'", buffer.name);
  }
  const Buffer* vectors = buffers.find(names::embeddings);
  const Buffer& result =
      vectors != nullptr && vectors->role == Role::output ? *vectors : buffers.at(names::scores);
  if (result.dtype != DType::fp32 || !has_rows_of(result, names::texts, 2) ||
      result.shape[1].dim == names::texts || result.shape[1].dim == names::tokens)
    fail("output '{}' must be fp32, with a row of fixed width for each of the {}", result.name, names::texts);
  return result;
}

bool has_unit_results(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.op == "l2_normalize" && node.bound("out") == names::embeddings;
  });
}

int64_t table_rows_for(const Graph& graph, std::string_view input) {
  const BufferIndex buffers(graph);
  int64_t rows = std::numeric_limits<int32_t>::max();
  for (const Node& node : graph.nodes) {
    if (node.op != "embedding" || node.bound("ids") != input) continue;
    const Shape table = graph.shape_of(buffers.at(node.bound("table")));
    if (!table.empty()) rows = std::min(rows, table[0]);
  }
  return rows;
}

Graph result_form(Graph graph, const OpRegistry& ops) {
  const std::string result = result_of(graph).name;
  for (Buffer& buffer : graph.buffers) {
    if (buffer.role == Role::output && buffer.name != result) buffer.role = Role::activation;
  }
  const auto is_conditional = [](const Node& node) { return !node.condition.empty(); };
  const auto picker =
      std::ranges::find_if(graph.nodes, [&](const Node& node) { return picks_one_row(node, graph); });
  if (picker == graph.nodes.end() || std::ranges::any_of(graph.nodes, is_conditional)) return graph;
  const Node copy{
      picker->name,
      picker->layer,
      "last_rows",
      {{"input", std::string(picker->bound("input"))}, {"out", std::string(picker->bound("out"))}}};
  if (compute_picked_rows_only(graph, *picker, ops))
    *std::ranges::find(graph.nodes, copy.name, &Node::name) = copy;
  return graph;
}

void StepInputs::fill(std::span<const EncoderInput* const> texts) const {
  for (const std::span<int32_t> input : {tokens, positions, types, spans}) std::ranges::fill(input, 0);
  int64_t row = 0;
  for (size_t i = 0; i < texts.size(); ++i) {
    const EncoderInput& text = *texts[i];
    const int64_t end = row + std::ssize(text.ids);
    if (!tokens.empty()) std::ranges::copy(text.ids, tokens.begin() + row);
    if (!types.empty()) std::ranges::copy(text.types, types.begin() + row);
    if (!positions.empty()) std::iota(positions.begin() + row, positions.begin() + end, 0);
    const int64_t pooled_end = end - text.unpooled_end;
    spans[2 * i] = static_cast<int32_t>(std::min(row + text.unpooled, pooled_end - 1));
    spans[2 * i + 1] = static_cast<int32_t>(pooled_end);
    row = end;
  }
}

ByName<Tensor> input_tensors(const Graph& graph, const EncoderInput& text) {
  const BufferIndex buffers(graph);
  ByName<Tensor> tensors;
  const auto add = [&](const char* name, const Shape& shape) -> std::span<int32_t> {
    const Buffer* buffer = buffers.find(name);
    if (buffer == nullptr || buffer->role != Role::input) return {};
    tensors[name] = {DType::int32, shape, std::vector<std::byte>(element_count(shape) * sizeof(int32_t))};
    return as_span<int32_t>(tensors[name].bytes);
  };
  const Shape rows{std::ssize(text.ids)};
  const EncoderInput* const only = &text;
  StepInputs{add(names::tokens, rows), add(names::positions, rows), add(names::token_types, rows),
             add(names::spans, {1, 2})}
      .fill({&only, 1});
  return tensors;
}

}  // namespace ck
