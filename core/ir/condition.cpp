#include "ir/condition.hpp"

#include "support/error.hpp"

namespace ck {
namespace {

bool has_rope(const Graph& graph) {
  const auto theta = graph.config.find("rope_theta");
  return theta != graph.config.end() && as_number(theta->second).value_or(0) > 0;
}

template <class Item>
void keep_those_that_hold(std::vector<Item>& items, std::string_view kind, const Graph& graph, Mode mode) {
  std::erase_if(items, [&](const Item& item) {
    return !item.condition.empty() && !about(fmt::format("{} '{}'", kind, item.name),
                                             [&] { return holds(item.condition, graph, mode); });
  });
  for (Item& item : items) item.condition.clear();
}

}  // namespace

bool holds(std::string_view condition, const Graph& graph, Mode mode) {
  std::string text(condition);
  std::erase(text, ' ');
  if (text.empty()) return true;
  if (text == "inference_only") return mode != Mode::backward;
  if (text == "training_enabled" || text == "backward_only" || text == "mode==backward")
    return mode == Mode::backward;
  if (text == "prefill_only" || text == "mode==prefill") return mode == Mode::prefill;
  if (text == "decode_only" || text == "mode==decode") return mode == Mode::decode;
  if (text == "rope_theta" || text == "rope_theta>0") return has_rope(graph);
  if (text == "rope_disabled") return !has_rope(graph);
  const auto flag = graph.meta.find(text);
  if (flag != graph.meta.end() && std::holds_alternative<bool>(flag->second))
    return std::get<bool>(flag->second);
  fail("unknown condition \"{}\"", condition);
}

void apply_conditions(Graph& graph, Mode mode) {
  keep_those_that_hold(graph.buffers, "buffer", graph, mode);
  keep_those_that_hold(graph.nodes, "node", graph, mode);
}

}  // namespace ck
