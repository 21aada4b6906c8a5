#include "model/derived_numbers.hpp"

#include <algorithm>
#include <array>

#include "support/error.hpp"

namespace ck {
namespace {

constexpr const char* divisors_prefix = "divisors_";
constexpr const char* divisors_theta = "divisors_theta";
constexpr const char* divisors_rule = "divisors_rule";
constexpr const char* divisors_truncate = "divisors_truncate";
constexpr std::array<std::pair<const char*, double RopeBlend::*>, 4> blend_numbers{{
    {"divisors_factor", &RopeBlend::factor},
    {"divisors_original_context", &RopeBlend::original_context},
    {"divisors_many_turns", &RopeBlend::many_turns},
    {"divisors_few_turns", &RopeBlend::few_turns},
}};
constexpr const char* scales_head_dim = "scales_head_dim";

/// 0 for anything but a number. What is wrong with an attribute is for the validator to say.
double number_in(const ByName<Value>& values, std::string_view key, const Graph& graph) {
  const auto entry = values.find(key);
  if (entry == values.end()) return 0;
  const auto* reference = std::get_if<ConfigRef>(&entry->second);
  if (reference != nullptr && !graph.config.contains(reference->key)) return 0;
  return as_number(graph.resolve(entry->second)).value_or(0);
}

template <class T>
const T* value_in(const ByName<Value>& values, std::string_view key) {
  const auto entry = values.find(key);
  return entry == values.end() ? nullptr : std::get_if<T>(&entry->second);
}

const std::vector<double>* divisors_of(const Node& node) {
  const bool turns = node.op == "rope_table" || node.op == "indexed_attention";
  return turns ? value_in<std::vector<double>>(node.attrs, "divisors") : nullptr;
}

/// Whether an edit of the config's theta reaches the node, and may outdate its divisors.
bool hangs_on_theta(const Node& node) {
  const std::vector<double>* divisors = divisors_of(node);
  return divisors != nullptr && !is_uniform(*divisors) && value_in<ConfigRef>(node.attrs, "theta") != nullptr;
}

bool states_scale(const Node& node) {
  return node.attrs.contains("scale") && node.attrs.contains("head_dim");
}

std::optional<RopeBlend> recorded_blend(const Graph& graph) {
  const auto* rule = value_in<std::string>(graph.meta, divisors_rule);
  if (rule == nullptr || (*rule != "yarn" && *rule != "llama3")) return std::nullopt;
  RopeBlend blend{.kind = *rule == "yarn" ? RopeBlend::Kind::yarn : RopeBlend::Kind::llama3};
  for (const auto& [key, member] : blend_numbers) blend.*member = number_in(graph.meta, key, graph);
  if (const bool* truncate = value_in<bool>(graph.meta, divisors_truncate)) blend.truncate = *truncate;
  return blend;
}

/// False if the node's divisors are not those of the record.
bool follow_theta(Node& node, double theta, const Graph& graph) {
  Rope rope{.theta = number_in(graph.meta, divisors_theta, graph),
            .divisors = *divisors_of(node),
            .blend = recorded_blend(graph)};
  if (rope.theta <= 0) return false;
  if (rope.blend && !rope.blend->explains(rope.divisors, rope.theta))
    return rope.blend->explains(rope.divisors, theta);  // The author has changed both.
  try {
    rope.change_theta(theta);
  } catch (const Error& error) {
    if (rope.blend) throw;
    fail("{}; if they are meant, set meta.{} to {}", error.what(), divisors_theta, theta);
  }
  node.attrs["divisors"] = std::move(rope.divisors);
  return true;
}

void check_scales(const Graph& graph) {
  const double recorded = number_in(graph.meta, scales_head_dim, graph);
  for (const Node& node : graph.nodes) {
    const double head_dim = number_in(node.attrs, "head_dim", graph);
    if (recorded == 0 || !states_scale(node) || head_dim == 0 || head_dim == recorded) continue;
    fail(
        "node '{}': head_dim is {}, but the scale was worked out for {}; change the scales, and set meta.{} "
        "to {}",
        node.name, head_dim, recorded, scales_head_dim, head_dim);
  }
}

/// Whether a node of each graph has the same name, and the same value for `attr`.
bool share_attr(const Graph& graph, const Graph& origin, const char* attr) {
  ByName<const Value*> values;
  for (const Node& node : origin.nodes) {
    if (node.attrs.contains(attr)) values[node.name] = &node.attrs.at(attr);
  }
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.attrs.contains(attr) && values.contains(node.name) &&
           *values.at(node.name) == node.attrs.at(attr);
  });
}

}  // namespace

void record_divisors(Graph& graph, const Rope& rope) {
  if (!rope.blend && is_uniform(rope.divisors)) return;
  graph.meta[divisors_theta] = rope.theta;
  if (!rope.blend) return;
  const bool yarn = rope.blend->kind == RopeBlend::Kind::yarn;
  graph.meta[divisors_rule] = yarn ? "yarn" : "llama3";
  for (const auto& [key, member] : blend_numbers) graph.meta[key] = *rope.blend.*member;
  if (yarn) graph.meta[divisors_truncate] = rope.blend->truncate;
}

void record_scales(Graph& graph, int64_t head_dim) { graph.meta[scales_head_dim] = head_dim; }

bool lacks_records(const Graph& graph) {
  // Even a blend's divisors may all be equal.
  return (!graph.meta.contains(divisors_theta) && std::ranges::any_of(graph.nodes, divisors_of)) ||
         (!graph.meta.contains(scales_head_dim) && std::ranges::any_of(graph.nodes, states_scale));
}

void adopt_records(Graph& graph, const Graph& origin) {
  // A blend is held against the divisors later, which allows for another machine's rounding.
  const bool divisors = !graph.meta.contains(divisors_theta) &&
                        (origin.meta.contains(divisors_rule) || share_attr(graph, origin, "divisors"));
  const bool scales = share_attr(graph, origin, "scale");
  for (const auto& entry : origin.meta) {
    if ((divisors && entry.first.starts_with(divisors_prefix)) || (scales && entry.first == scales_head_dim))
      graph.meta.insert(entry);
  }
}

std::vector<std::string> follow_edits(Graph& graph) {
  check_scales(graph);
  std::vector<std::string> unexplained;
  std::optional<double> followed;
  for (Node& node : graph.nodes) {
    if (divisors_of(node) == nullptr) continue;
    const double theta = number_in(node.attrs, "theta", graph);
    if (theta <= 0) continue;
    if (follow_theta(node, theta, graph)) {
      followed = theta;
    } else if (hangs_on_theta(node)) {
      unexplained.push_back(node.name);
    }
  }
  if (followed) graph.meta[divisors_theta] = *followed;
  return unexplained;
}

}  // namespace ck
