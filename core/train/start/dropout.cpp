#include "train/start/dropout.hpp"

#include <algorithm>
#include <set>

#include "support/error.hpp"
#include "support/json.hpp"

namespace ck {
namespace {

/// As in a DropoutSite, or null if the node is not at that place.
const char* dropped_arg(const Node& node, Dropout::Place place) {
  if (place == Dropout::Place::attention)
    return node.op == "attention" || node.op == "shared_attention" ? "" : nullptr;
  if (node.op != "add") return nullptr;
  if (place == Dropout::Place::embedding) return node.name == "positioned_embedding" ? "out" : nullptr;
  return node.name.ends_with(".attention_residual") || node.name.ends_with(".mlp_residual") ? "b" : nullptr;
}

void check_rate(std::string_view key, double rate) {
  if (rate < 0 || rate >= 1) fail("{} is {}, but a rate of dropout is at least 0 and below 1", key, rate);
}

void check_dropout(const Graph& graph, const Dropout& dropout) {
  check_rate(dropout.key, dropout.rate);
  const auto is_there = [&](const Node& node) { return dropped_arg(node, dropout.place) != nullptr; };
  // A hybrid may have no attention at all.
  if (dropout.rate > 0 && dropout.place != Dropout::Place::attention &&
      std::ranges::none_of(graph.nodes, is_there))
    fail("{} is {}, but the graph lacks the nodes that it applies to", dropout.key, dropout.rate);
}

}  // namespace

std::vector<Dropout> dropouts_of(const Json& config, const Graph& graph) {
  const Families families = families_of(graph);
  const auto family = families.size() == 1
                          ? families.begin()
                          : std::ranges::find(families, config.string_or("model_type", ""), &Family::name);
  if (family == families.end()) return {{"attention_dropout"}};
  std::vector<Dropout> rates = family->dropouts;
  for (Dropout& dropout : rates)
    dropout.rate = config.members().empty() ? 0 : config.number_or(dropout.key, dropout.rate);
  return rates;
}

std::vector<DropoutSite> dropout_sites(const Graph& graph, std::span<const Dropout> rates, const Lora* lora) {
  for (const Dropout& dropout : rates) check_dropout(graph, dropout);
  const double lora_rate = lora == nullptr ? 0 : lora->options.dropout.value_or(0);
  check_rate("lora_dropout", lora_rate);
  std::set<std::string_view> narrowing;
  if (lora != nullptr && lora_rate > 0) {
    for (const Adapter& adapter : lora->adapters) narrowing.insert(adapter.a);
  }
  std::vector<DropoutSite> sites;
  for (const Node& node : graph.nodes) {
    for (const Dropout& dropout : rates) {
      const char* arg = dropped_arg(node, dropout.place);
      if (arg != nullptr && dropout.rate > 0) sites.push_back({node.name, arg, dropout.rate});
    }
    if (narrowing.contains(node.bound("weight"))) sites.push_back({node.name, "input", lora_rate});
  }
  return sites;
}

}  // namespace ck
