// The small model, with recurrent state or with LongRoPE.
#pragma once

#include <algorithm>

#include "graphs/graphs.hpp"
#include "model/random_weights.hpp"
#include "scripted_jobs.hpp"

namespace ck::test {

inline void add_row_input(Graph& graph, const char* name) {
  add_buffer(graph, name, Role::input, {"tokens"});
  graph.buffers.back().dtype = DType::int32;
}

/// Puts a convolution that reaches 120 tokens back between the embedding and all that reads it.
inline Graph with_convolution(Graph graph) {
  const auto embedding = std::ranges::find(graph.nodes, "embedding", &Node::op) - graph.nodes.begin();
  const std::string result(graph.nodes[embedding].bound("out"));
  const std::string width = buffer_named(graph, result).shape[1].dim;
  graph.dimensions.insert({{"one", 1}, {"taps", 4}, {"reach", 120}});
  add_buffer(graph, "unmixed", Role::activation, {"tokens", width});
  add_buffer(graph, "taps", Role::weight, {width, "taps"});
  add_buffer(graph, "past", Role::state, {"one", "reach", width});
  rebind(graph, graph.nodes[embedding].name, "out", "unmixed");
  add_node(graph, "causal_conv",
           {{"input", "unmixed"},
            {"positions", "positions"},
            {"weight", "taps"},
            {"out", result},
            {"state", "past"}},
           {{"dilation", int64_t{40}}});
  std::rotate(graph.nodes.begin() + embedding + 1, graph.nodes.end() - 1, graph.nodes.end());
  return graph;
}

inline Model hybrid_model(DType dtype, int64_t window = 0) {
  Model model = small_model(dtype, window);
  model.graph = with_convolution(std::move(model.graph));
  return model;
}

inline Model model_without_attention() {
  Graph graph{.dimensions = {{"tokens", 1}, {"output_tokens", 1}, {"context", 4096}, {"width", small_vocab}}};
  add_row_input(graph, "tokens");
  add_row_input(graph, "positions");
  add_buffer(graph, "table", Role::weight, {"width", "width"});
  add_buffer(graph, "logits", Role::output);
  add_node(graph, "embedding", {{"table", "table"}, {"ids", "tokens"}, {"out", "logits"}});
  return {.graph = with_convolution(std::move(graph)), .weights = std::make_shared<RandomWeights>(1)};
}

/// Divides all frequencies by 3: for texts that are longer than `limit`, or without one for all.
inline Model with_long_rope(Model model, std::optional<int64_t> limit) {
  if (limit) add_row_input(model.graph, "lengths");
  for (Node& node : model.graph.nodes) {
    if (node.op != "rope_table") continue;
    node.attrs[limit ? "long_divisors" : "divisors"] = std::vector<double>(16, 3);
    if (!limit) continue;
    node.attrs["long_from"] = *limit;
    node.bindings.push_back({"lengths", "lengths"});
  }
  return model;
}

/// An engine whose attention is that of a released plugin, which has no pages.
inline std::unique_ptr<Engine> dense_engine_for(Model model) {
  BackendSet backends = select_backends(CKERNEL_ATTENTION_PLUGIN);
  std::erase_if(backends.backends, [&](const auto& backend) {
    return backend != backends.preferred && backend->name != "scalar";
  });
  return std::make_unique<Engine>(std::move(model.graph), model.weights, backends);
}

/// The memory that gives a scheduler or a sequence so many snapshots.
inline int64_t bytes_for_snapshots(Engine& engine, int64_t count) {
  return count * TextBatch(engine, {.threads = 1, .context = 128, .most_snapshots = 1}).bytes_of_snapshot();
}

}  // namespace ck::test
