#include "model/blocks/attention.hpp"

#include <utility>

#include "model/blocks/builder.hpp"
#include "model/derived_numbers.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

struct RopeTable {
  std::string node, cos, sin;
};

RopeTable rope_table_of(const Attention& attention, GraphBuilder& builder) {
  const std::string name = builder.shared_name("rope", attention.rope.get());
  return {name + "_table", name + "_cos", name + "_sin"};
}

std::string head_dimension(const Attention& attention, GraphBuilder& builder) {
  return builder.dimension("head_dim", attention.head_dim, "head_dim");
}

struct Projections {
  Activation q, k, v, gate;
};

Projections project_qkv(const Attention& attention, GraphBuilder& builder, const Activation& input) {
  const int64_t q_rows = attention.heads * attention.head_dim;
  const int64_t kv_rows = attention.kv_heads * attention.head_dim;
  const std::string q_width = builder.dimension("q_width", q_rows);
  const std::string kv_width = builder.dimension("kv_width", kv_rows);
  const bool holds_gate = attention.gate == Attention::Gate::beside_q;
  const int64_t first_k_row = (holds_gate ? 2 : 1) * q_rows;
  const bool fused = builder.stores("qkv", attention.fused_qkv);
  builder.graph().meta["fused_qkv"] = fused;
  const auto stacked = [&](int64_t first_row) {
    return fused ? Slice{.part = "qkv", .first_row = first_row, .total_rows = first_k_row + 2 * kv_rows}
                 : Slice();
  };
  const auto half_of_q = [&](int64_t first_row) {
    Slice slice =
        fused ? stacked(first_row) : Slice{.part = "q", .first_row = first_row, .total_rows = first_k_row};
    slice.run_rows = attention.head_dim;
    slice.run_stride = 2 * attention.head_dim;
    return slice;
  };
  const auto project = [&](const char* name, const std::string& width, Slice slice, int64_t rotated = 0) {
    if (attention.interleaved_qk) slice.interleaved_heads = rotated;
    return builder.linear(name, input, width, attention.qkv_bias, slice);
  };
  Projections projected{.q = project("q", q_width, holds_gate ? half_of_q(0) : stacked(0), attention.heads)};
  if (!attention.cache_layer) {
    projected.k = project("k", kv_width, stacked(first_k_row), attention.kv_heads);
    projected.v =
        attention.value_is_key ? projected.k : project("v", kv_width, stacked(first_k_row + kv_rows));
  }
  if (holds_gate) projected.gate = project("attention_gate", q_width, half_of_q(attention.head_dim));
  if (attention.gate == Attention::Gate::per_head)
    projected.gate =
        builder.linear("attention_gate", input, builder.dimension("num_heads", attention.heads), false);
  return projected;
}

Activation rotate(const Attention& attention, GraphBuilder& builder, const char* name,
                  const Activation& input) {
  const RopeTable table = rope_table_of(attention, builder);
  ByName<Value> attrs;
  if (attention.rope->columns != 0) attrs["head_dim"] = builder.setting("head_dim", attention.head_dim);
  return builder.unary(name, "rope", input, {{"cos", table.cos}, {"sin", table.sin}}, std::move(attrs));
}

Activation attend(const Attention& attention, GraphBuilder& builder, const Activation& input,
                  const Projections& projected) {
  ByName<Value> attrs{{"head_dim", builder.setting("head_dim", attention.head_dim)}};
  if (attention.scale) {
    attrs["scale"] = *attention.scale;
    record_scales(builder.graph(), attention.scale_follows_head_dim ? attention.head_dim : 0);
  }
  if (attention.window != 0) attrs["window"] = builder.setting("sliding_window", attention.window);
  const auto& [q, k, v, gate] = projected;
  if (builder.decoder().readout) {
    if (!attention.two_way) attrs["causal"] = int64_t{1};
    return builder.node({"attention", q.rows, q.width}, "encoder_attention",
                        {{"q", q.buffer}, {"k", k.buffer}, {"v", v.buffer}, {"positions", names::positions}},
                        std::move(attrs));
  }
  if (attention.cache_layer) {
    return builder.node({"attention", q.rows, q.width}, "shared_attention",
                        {{"q", q.buffer},
                         {"positions", names::positions},
                         {"k_cache", GraphBuilder::name_in_layer(*attention.cache_layer, "k_cache")},
                         {"v_cache", GraphBuilder::name_in_layer(*attention.cache_layer, "v_cache")}},
                        std::move(attrs));
  }
  std::vector<Binding> inputs{
      {"q", q.buffer}, {"k", k.buffer}, {"v", v.buffer}, {"positions", names::positions}};
  const std::vector<Axis> shape{{builder.dimension("num_kv_heads", attention.kv_heads, "num_kv_heads")},
                                {names::context},
                                {head_dimension(attention, builder)}};
  for (const char* cache : {"k_cache", "v_cache"})
    inputs.push_back({cache, builder.buffer({.name = cache, .role = Role::state, .shape = shape})});
  if (attention.sinks)
    inputs.push_back(
        {"sinks", builder.weight("sinks", ".weight", {{builder.dimension("num_heads", attention.heads)}})});
  if (const std::optional<Indexer>& indexer = attention.indexer) {
    const RopeTable table = rope_table_of(attention, builder);
    const auto [queries, keys] = indexer->project(builder, input);
    const Activation turned =
        builder.unary("index_q_rope", "rope", queries, {{"cos", table.cos}, {"sin", table.sin}},
                      {{"head_dim", builder.setting("indexer_head_dim", indexer->head_dim)}});
    indexer->bind(builder, turned, keys, *attention.rope, attention.turned_columns(), inputs, attrs);
  }
  return builder.node({"attention", q.rows, q.width}, attention.indexer ? "indexed_attention" : "attention",
                      std::move(inputs), std::move(attrs));
}

}  // namespace

void Attention::add_shared_nodes(GraphBuilder& builder) const {
  // The first layer's sizes get the plain names, whichever layer is the first to have RoPE.
  builder.dimension("num_heads", heads, "num_attention_heads");
  std::string turned = head_dimension(*this, builder);
  if (!rope) return;
  if (rope->columns != 0) turned = builder.dimension("rotary_dim", rope->columns);
  const std::vector<Axis> shape{{names::tokens}, {.dim = turned, .div = 2}};
  const RopeTable table = rope_table_of(*this, builder);
  if (builder.has_node(table.node)) return;
  ByName<Value> attrs{{"theta", builder.setting("rope_theta", rope->theta)}};
  if (!rope->divisors.empty()) attrs["divisors"] = rope->divisors;
  if (rope->magnitude != 1) attrs["magnitude"] = rope->magnitude;
  record_divisors(builder.graph(), *rope);
  std::vector<Binding> bindings{{"positions", names::positions}, {"cos", table.cos}, {"sin", table.sin}};
  if (!rope->long_divisors.empty()) {
    if (builder.decoder().readout) fail("LongRoPE is not supported in an encoder");
    attrs["long_from"] = rope->long_from;
    attrs["long_divisors"] = rope->long_divisors;
    bindings.push_back({"lengths", builder.token_input("lengths")});
  }
  for (const std::string& half : {table.cos, table.sin}) builder.buffer({.name = half, .shape = shape});
  builder.graph().nodes.push_back(
      {.name = table.node, .op = "rope_table", .bindings = std::move(bindings), .attrs = std::move(attrs)});
}

Activation Attention::add_nodes(GraphBuilder& builder, const Activation& input) const {
  Projections projected = project_qkv(*this, builder, input);
  if (qk_norm) {
    projected.q = add_norm(builder, "q_norm", projected.q, head_dimension(*this, builder));
    if (!cache_layer) projected.k = add_norm(builder, "k_norm", projected.k, head_dimension(*this, builder));
  }
  if (value_norm && !cache_layer) {
    projected.v = builder.unary("v_norm", "rms", projected.v, {},
                                {{"eps", builder.setting("rms_norm_eps", builder.decoder().norm.eps)},
                                 {"width", builder.setting("head_dim", head_dim)}});
  }
  if (rope) {
    projected.q = rotate(*this, builder, "q_rope", projected.q);
    if (!cache_layer) projected.k = rotate(*this, builder, "k_rope", projected.k);
  }
  if (query_growth.beta != 0) {
    projected.q = builder.unary("q_scaled", "position_scale", projected.q, {{"positions", names::positions}},
                                {{"beta", query_growth.beta}, {"period", query_growth.period}});
  }
  Activation out = attend(*this, builder, input, projected);
  if (gate != Gate::none) {
    out = builder.binary("gated_attention", gate == Gate::per_head ? "mul_groups" : "mul", out,
                         builder.activated("attention_gate_sigmoid", projected.gate, "sigmoid"));
  }
  return builder.linear("attention_out", out, input.width, out_bias);
}

}  // namespace ck
