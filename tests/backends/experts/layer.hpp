// A graph of one layer of experts, and inputs for it.
#pragma once

#include <random>

#include "graphs/graphs.hpp"

namespace ck::test {

struct Layer {
  int64_t experts = 4;
  int64_t top_k = 2;
  int64_t width = 64;
  int64_t inner = 32;
  DType gate = DType::fp32;
  DType up = gate;
  DType down = gate;
  std::string routing = "softmax_of_chosen";
};

/// y = x + moe(x, scores)
inline Graph graph_of(const Layer& layer) {
  Graph graph{.dimensions = {
                  {"tokens", 1}, {"experts", layer.experts}, {"width", layer.width}, {"inner", layer.inner}}};
  add_buffer(graph, "x", Role::input);
  add_buffer(graph, "scores", Role::input, {"tokens", "experts"});
  for (const char* name : {"gate", "up"})
    add_buffer(graph, name, Role::weight, {"experts", "inner", "width"});
  add_buffer(graph, "down", Role::weight, {"experts", "width", "inner"});
  buffer_named(graph, "gate").dtype = layer.gate;
  buffer_named(graph, "up").dtype = layer.up;
  buffer_named(graph, "down").dtype = layer.down;
  add_buffer(graph, "mixed", Role::activation);
  add_buffer(graph, "y", Role::output);
  add_node(graph, "moe",
           {{"input", "x"},
            {"scores", "scores"},
            {"gate", "gate"},
            {"up", "up"},
            {"down", "down"},
            {"out", "mixed"}},
           {{"top_k", layer.top_k}, {"routing", layer.routing}});
  add_node(graph, "add", {{"a", "x"}, {"b", "mixed"}, {"out", "y"}});
  return graph;
}

inline std::vector<float> random_values(int64_t count, unsigned seed) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(engine);
  return values;
}

inline std::vector<float> rows_of(const std::vector<float>& values, int64_t width, int64_t first,
                                  int64_t count) {
  return {values.begin() + first * width, values.begin() + (first + count) * width};
}

}  // namespace ck::test
