#include "train/step/optimizer_graph.hpp"

#include "ir/source_layout.hpp"
#include "model/family.hpp"

namespace ck {
namespace {

constexpr const char* one = "one";

/// Declares one of the parameter's arrays, as a matrix.
std::string declare(Graph& graph, const Parameter& parameter, const char* suffix, Role role,
                    DType dtype = DType::fp32) {
  const int64_t columns = parameter.shape.back();
  graph.buffers.push_back({.name = parameter.weight.name + suffix,
                           .role = role,
                           .dtype = dtype,
                           .shape = {{one, element_count(parameter.shape) / columns}, {one, columns}}});
  return graph.buffers.back().name;
}

// As in transformers' Trainer, all but biases and the weights of norms.
bool decays(const Parameter& parameter) {
  const std::string tensor = source_of(parameter.weight).tensor;
  const Part* part = find_part(all_families(), tensor);
  if (tensor.ends_with("bias") || (part != nullptr && part->safetensors.ends_with("bias"))) return false;
  return parameter.shape.size() > 1 || (part != nullptr && part->holder == Holder::parameter);
}

Graph empty_graph() { return {.dimensions = {{one, 1}}, .mode = Mode::backward}; }

}  // namespace

Graph squares_graph(std::span<const Parameter> parameters) {
  Graph graph = empty_graph();
  for (const Parameter& parameter : parameters) {
    const std::string gradient = declare(graph, parameter, suffixes::gradient, Role::grad);
    const std::string squares = declare(graph, parameter, suffixes::squares, Role::output);
    graph.buffers.back().shape.pop_back();
    graph.nodes.push_back(
        {.name = squares, .op = "sum_of_squares", .bindings = {{"input", gradient}, {"out", squares}}});
  }
  return graph;
}

Graph update_graph(std::span<const Parameter> parameters, const AdamW& settings) {
  Graph graph = empty_graph();
  graph.buffers = {{.name = "rate", .role = Role::input, .shape = {{one}}},
                   {.name = "factor", .role = Role::input, .shape = {{one}}},
                   {.name = "count", .role = Role::input, .dtype = DType::int32, .shape = {{one}}}};
  for (const Parameter& parameter : parameters) {
    Node node{.name = parameter.weight.name,
              .op = "adamw",
              .bindings = {{"gradient", declare(graph, parameter, suffixes::gradient, Role::grad)},
                           {"rate", "rate"},
                           {"factor", "factor"},
                           {"count", "count"},
                           {"weight", declare(graph, parameter, suffixes::values, Role::state)},
                           {"mean", declare(graph, parameter, suffixes::mean, Role::state)},
                           {"variance", declare(graph, parameter, suffixes::variance, Role::state)}},
              .attrs = {{"beta1", settings.beta1},
                        {"beta2", settings.beta2},
                        {"eps", settings.eps},
                        {"decay", decays(parameter) ? settings.weight_decay : 0.0}}};
    if (parameter.weight.dtype == DType::bf16) {
      node.bindings.push_back(
          {"rounded", declare(graph, parameter, suffixes::rounded, Role::state, DType::bf16)});
    }
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

}  // namespace ck
