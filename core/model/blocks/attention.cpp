#include "model/blocks/attention.hpp"

#include <utility>

#include "model/blocks/builder.hpp"
#include "model/derived_numbers.hpp"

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
  Activation q, k, v;
};

Projections project_qkv(const Attention& attention, GraphBuilder& builder, const Activation& input) {
  const int64_t q_rows = attention.heads * attention.head_dim;
  const int64_t kv_rows = attention.kv_heads * attention.head_dim;
  const std::string q_width = builder.dimension("q_width", q_rows);
  const std::string kv_width = builder.dimension("kv_width", kv_rows);
  const auto project = [&](const char* name, const std::string& width, int64_t first_row, int64_t rotated) {
    Slice slice;
    if (attention.fused_qkv)
      slice = {.part = "qkv", .first_row = first_row, .total_rows = q_rows + 2 * kv_rows};
    if (attention.interleaved_qk) slice.interleaved_heads = rotated;
    return builder.linear(name, input, width, attention.qkv_bias, slice);
  };
  return {.q = project("q", q_width, 0, attention.heads),
          .k = project("k", kv_width, q_rows, attention.kv_heads),
          .v = project("v", kv_width, q_rows + kv_rows, 0)};
}

Activation attend(const Attention& attention, GraphBuilder& builder, const Projections& projected) {
  ByName<Value> attrs{{"head_dim", builder.setting("head_dim", attention.head_dim)}};
  if (attention.scale) {
    attrs["scale"] = *attention.scale;
    record_scales(builder.graph(), attention.scale_follows_head_dim ? attention.head_dim : 0);
  }
  if (attention.window != 0) attrs["window"] = builder.setting("sliding_window", attention.window);
  const auto& [q, k, v] = projected;
  std::vector<Binding> inputs{
      {"q", q.buffer}, {"k", k.buffer}, {"v", v.buffer}, {"positions", names::positions}};
  const std::vector<Axis> shape{{builder.dimension("num_kv_heads", attention.kv_heads, "num_kv_heads")},
                                {names::context},
                                {head_dimension(attention, builder)}};
  for (const char* cache : {"k_cache", "v_cache"})
    inputs.push_back({cache, builder.buffer({.name = cache, .role = Role::state, .shape = shape})});
  return builder.node({"attention", q.rows, q.width}, "attention", std::move(inputs), std::move(attrs));
}

}  // namespace

void Attention::add_shared_nodes(GraphBuilder& builder) const {
  // The first layer's sizes get the plain names, whichever layer is the first to have RoPE.
  builder.dimension("num_heads", heads, "num_attention_heads");
  const std::vector<Axis> shape{{names::tokens}, {.dim = head_dimension(*this, builder), .div = 2}};
  if (!rope) return;
  const RopeTable table = rope_table_of(*this, builder);
  if (builder.has_node(table.node)) return;
  ByName<Value> attrs{{"theta", builder.setting("rope_theta", rope->theta)}};
  if (!rope->divisors.empty()) attrs["divisors"] = rope->divisors;
  if (rope->magnitude != 1) attrs["magnitude"] = rope->magnitude;
  record_divisors(builder.graph(), *rope);
  for (const std::string& half : {table.cos, table.sin}) builder.buffer({.name = half, .shape = shape});
  builder.graph().nodes.push_back(
      {.name = table.node,
       .op = "rope_table",
       .bindings = {{"positions", names::positions}, {"cos", table.cos}, {"sin", table.sin}},
       .attrs = std::move(attrs)});
}

Activation Attention::add_nodes(GraphBuilder& builder, const Activation& input) const {
  builder.graph().meta["fused_qkv"] = fused_qkv;
  Projections projected = project_qkv(*this, builder, input);
  if (qk_norm) {
    projected.q = add_norm(builder, "q_norm", projected.q, head_dimension(*this, builder));
    projected.k = add_norm(builder, "k_norm", projected.k, head_dimension(*this, builder));
  }
  if (rope) {
    const RopeTable table = rope_table_of(*this, builder);
    projected.q = builder.unary("q_rope", "rope", projected.q, {{"cos", table.cos}, {"sin", table.sin}});
    projected.k = builder.unary("k_rope", "rope", projected.k, {{"cos", table.cos}, {"sin", table.sin}});
  }
  return builder.linear("attention_out", attend(*this, builder, projected), input.width, out_bias);
}

}  // namespace ck
