// Attention over the whole of a cache of fixed size, with a mask for the slots that a token cannot see.
#include <cmath>
#include <limits>
#include <optional>

#include "node.hpp"

namespace ck::hlir {
namespace {

/// For each slot, the last token of the step that is stored there, or -1.
Value writers(Value position, Value slot) {
  const Value is_here = compare(position, "EQ", slot);
  const Value token = iota(*slot.function, slot.shape(), 0);
  return reduce_max(select(is_here, token, splat(token, -1)), {0});
}

// Each slot fetches its row. One dynamic update of a slice would be wrong unless positions are consecutive.
void store(Node& node, const char* cache_arg, const char* rows_arg, Value writer) {
  const Value cache = node.stored(cache_arg);
  const Ints shape = cache.shape();
  const Value zero = splat(writer, 0);
  const Value rows = convert(node.read(rows_arg), cache.type().element);
  const Value fetched = gather_rows(rows, binary(Kind::max, writer, zero));
  const Value fresh = transpose(reshape(fetched, {shape[1], shape[0], shape[2]}), {1, 0, 2});
  node.write(cache_arg, select(broadcast(compare(writer, "LT", zero), {1}, shape), cache, fresh));
}

/// For each token and slot, whether the slot comes after the token or before its window.
Value hidden_slots(Value position, Value slot, int64_t window) {
  const Value is_later = compare(slot, "GT", position);
  if (window == 0 || window >= slot.extent(1)) return is_later;
  const Value too_far = splat(slot, static_cast<double>(window));
  const Value distance = select(is_later, too_far, position - slot);
  return compare(distance, "GT", splat(slot, static_cast<double>(window - 1)));
}

/// Over the slots of scores[kv heads, tokens, group, slots]. A sink takes its share, and has no slot.
Value softmax_of_scores(Node& node, Value scores) {
  const auto spread = [&](Value each_row) { return broadcast(each_row, {0, 1, 2}, scores.shape()); };
  Value greatest = reduce_max(scores, {3});
  std::optional<Value> sinks;
  if (node.has("sinks")) {
    const Value by_kv_head = reshape(node.read("sinks"), {scores.extent(0), scores.extent(2)});
    sinks = broadcast(by_kv_head, {0, 2}, greatest.shape());
    greatest = binary(Kind::max, greatest, *sinks);
  }
  const Value powers = unary(Kind::exp, scores - spread(greatest));
  const Value sums = reduce_add(powers, {3});
  return powers / spread(sinks ? sums + unary(Kind::exp, *sinks - greatest) : sums);
}

/// Two indices for each row of q and each slot.
struct Grid {
  Value position;
  Value slot;
};

Grid grid_of(Node& node) {
  const Ints shape{node.shape("q")[0], node.shape("k_cache")[1]};
  const Value all = node.indices("positions", shape[1]);
  const Value position = broadcast(slice(all, 0, all.extent(0) - shape[0], all.extent(0)), {0}, shape);
  return {position, iota(*all.function, shape, 1)};
}

}  // namespace

void lower_attention(Node& node) {
  const auto [position, slot] = grid_of(node);
  const Value writer = writers(position, slot);
  store(node, "k_cache", "k", writer);
  store(node, "v_cache", "v", writer);
  lower_shared_attention(node);
}

void lower_shared_attention(Node& node) {
  const Value q = node.read("q");
  const Value keys = node.read("k_cache");
  const Value values = node.read("v_cache");
  const int64_t tokens = q.extent(0);
  const int64_t kv_heads = keys.extent(0);
  const int64_t slots = keys.extent(1);
  const int64_t head_dim = node.attr("head_dim").integer;
  const int64_t group = q.extent(1) / (kv_heads * head_dim);
  const double given_scale = node.attr("scale").real;
  const double scale = given_scale == 0 ? 1 / std::sqrt(static_cast<double>(head_dim)) : given_scale;
  const auto [position, slot] = grid_of(node);

  // The queries that share a KV head are the rows of one matrix.
  const Value by_kv_head = transpose(reshape(q, {tokens, kv_heads, group * head_dim}), {1, 0, 2});
  const Value queries = reshape(by_kv_head, {kv_heads, tokens * group, head_dim});
  const Value scores =
      reshape(dot_general(queries, keys, {{0}, {0}, {2}, {2}}) * scale, {kv_heads, tokens, group, slots});
  const Value hidden =
      broadcast(hidden_slots(position, slot, node.attr("window").integer), {1, 3}, scores.shape());
  const Value masked = select(hidden, splat(scores, std::numeric_limits<float>::lowest()), scores);
  const Value weights = reshape(softmax_of_scores(node, masked), {kv_heads, tokens * group, slots});
  const Value mixed = dot_general(weights, values, {{0}, {0}, {2}, {1}});
  node.write("out", transpose(reshape(mixed, by_kv_head.shape()), {1, 0, 2}));
}

}  // namespace ck::hlir
