#include "model/decoder.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "model/derived_numbers.hpp"
#include "ops/precision.hpp"

namespace ck {
namespace {

using Name = std::string;
using Axes = std::vector<Axis>;

/// Some of the rows of a stored tensor, and their order. The default is all of them, as they are.
struct Rows {
  int64_t first = 0;
  int64_t total = 0;
  int64_t interleaved_heads = 0;
};

/// Each method that adds a node gives it the name of its output, and returns that name.
class GraphBuilder {
 public:
  explicit GraphBuilder(const Decoder& decoder) : decoder_(decoder), parts_(decoder.parts) {}

  Graph build() && {
    describe_sizes();
    describe_options();
    add_buffer({.name = names::tokens, .role = Role::input, .dtype = DType::int32, .shape = {{rows_}}});
    add_buffer({.name = names::positions, .role = Role::input, .dtype = DType::int32, .shape = {{rows_}}});
    Name hidden = embed();
    if (decoder_.rope) rope_table(*decoder_.rope);
    for (layer_ = 0; layer_ < std::ssize(decoder_.layers); ++layer_) {
      hidden = binary("attention_residual", "add", hidden, attention_block(hidden), "embed");
      hidden = binary("mlp_residual", "add", hidden, mlp_block(hidden), "embed");
    }
    layer_ = no_layer;
    head(hidden);
    set_weight_dtype(graph_, decoder_.dtype);
    return std::move(graph_);
  }

 private:
  void describe_sizes() {
    const auto size = [&](const char* dimension, const char* config_key, int64_t value) {
      graph_.dimensions[dimension] = value;
      graph_.config[config_key] = value;
    };
    size(names::context, "context_window", decoder_.context_window);
    size("vocab", "vocab_size", decoder_.vocab_size);
    size("embed", "hidden_size", decoder_.hidden_size);
    size("intermediate", "intermediate_size", decoder_.intermediate_size);
    size("num_heads", "num_attention_heads", decoder_.num_heads);
    size("num_kv_heads", "num_kv_heads", decoder_.num_kv_heads);
    size("head_dim", "head_dim", decoder_.head_dim);
    graph_.config["num_layers"] = std::ssize(decoder_.layers);
    graph_.dimensions[names::tokens] = 1;
    graph_.dimensions[names::output_tokens] = 1;
    graph_.dimensions["q_width"] = decoder_.num_heads * decoder_.head_dim;
    graph_.dimensions["kv_width"] = decoder_.num_kv_heads * decoder_.head_dim;
    if (learns_positions()) graph_.dimensions["max_positions"] = decoder_.context_window;
  }

  void describe_options() {
    graph_.config[eps_key()] = decoder_.norm_eps;
    if (decoder_.rope) graph_.config["rope_theta"] = decoder_.rope->theta;
    if (std::ranges::any_of(decoder_.layers, &DecoderLayer::sliding)) {
      graph_.config["sliding_window"] = decoder_.sliding_window;
    }
    graph_.meta["family"] = decoder_.family;
    graph_.meta["has_pos_emb"] = learns_positions();
    graph_.meta["tie_word_embeddings"] = decoder_.tied_head;
    if (decoder_.padding_id) graph_.meta["pad_token_id"] = *decoder_.padding_id;
    graph_.meta["fused_qkv"] = !parts_.qkv.empty();
    graph_.meta["gated_mlp"] = !parts_.gate.empty();
  }

  Name embed() {
    Name tokens = lookup("embedding", parts_.embedding, "vocab", names::tokens);
    if (!learns_positions()) return tokens;
    const Name positions =
        lookup("position_embedding", parts_.position_embedding, "max_positions", names::positions);
    return binary("positioned_embedding", "add", tokens, positions, "embed");
  }

  void rope_table(const Rope& rope) {
    ByName<Value> attrs{{"theta", ConfigRef{"rope_theta"}}};
    if (!rope.divisors.empty()) attrs["divisors"] = rope.divisors;
    if (rope.magnitude != 1) attrs["magnitude"] = rope.magnitude;
    record_divisors(graph_, rope);
    const Axes shape{{rows_}, {.dim = "head_dim", .div = 2}};
    cos_ = add_buffer({.name = "rope_cos", .shape = shape});
    sin_ = add_buffer({.name = "rope_sin", .shape = shape});
    graph_.nodes.push_back({.name = "rope_table",
                            .op = "rope_table",
                            .bindings = {{"positions", names::positions}, {"cos", cos_}, {"sin", sin_}},
                            .attrs = std::move(attrs)});
  }

  Name attention_block(const Name& hidden) {
    const Name input = norm("attention_norm", parts_.attention_norm, hidden, "embed", "embed");
    const int64_t q_width = graph_.dimensions["q_width"];
    const int64_t kv_width = graph_.dimensions["kv_width"];
    const auto project = [&](const Name& name, const Name& part, const char* width, int64_t first_row,
                             int64_t rotated_heads) {
      const bool fused = !parts_.qkv.empty();
      Rows rows = fused ? Rows{first_row, q_width + 2 * kv_width} : Rows{};
      if (decoder_.interleaved_qk) rows.interleaved_heads = rotated_heads;
      return linear(name, fused ? parts_.qkv : part, input, "embed", width, decoder_.qkv_bias, rows);
    };
    Name q = project("q", parts_.q, "q_width", 0, decoder_.num_heads);
    Name k = project("k", parts_.k, "kv_width", q_width, decoder_.num_kv_heads);
    const Name v = project("v", parts_.v, "kv_width", q_width + kv_width, 0);
    if (!parts_.q_norm.empty()) q = norm("q_norm", parts_.q_norm, q, "q_width", "head_dim");
    if (!parts_.k_norm.empty()) k = norm("k_norm", parts_.k_norm, k, "kv_width", "head_dim");
    if (decoder_.rope) {
      q = node("q_rope", "rope", {{"input", q}, {"cos", cos_}, {"sin", sin_}}, "q_width");
      k = node("k_rope", "rope", {{"input", k}, {"cos", cos_}, {"sin", sin_}}, "kv_width");
    }
    return linear("attention_out", parts_.attention_out, attention(q, k, v), "q_width", "embed",
                  decoder_.attention_out_bias);
  }

  Name attention(const Name& q, const Name& k, const Name& v) {
    const DecoderLayer& layer = decoder_.layers[layer_];
    ByName<Value> attrs{{"head_dim", ConfigRef{"head_dim"}}};
    if (layer.scale) {
      attrs["scale"] = *layer.scale;
      record_scales(graph_, decoder_.scales_follow_head_dim ? decoder_.head_dim : 0);
    }
    if (layer.sliding) attrs["window"] = ConfigRef{"sliding_window"};
    std::vector<Binding> inputs{{"q", q}, {"k", k}, {"v", v}, {"positions", names::positions}};
    const Axes shape{{"num_kv_heads"}, {names::context}, {"head_dim"}};
    for (const char* cache : {"k_cache", "v_cache"}) {
      inputs.push_back({cache, add_buffer({.name = cache, .role = Role::state, .shape = shape})});
    }
    return node("attention", "attention", std::move(inputs), "q_width", std::move(attrs));
  }

  Name mlp_block(const Name& hidden) {
    const Name input = norm("mlp_norm", parts_.mlp_norm, hidden, "embed", "embed");
    const bool gated = !parts_.gate.empty();
    const bool bias = decoder_.mlp_bias;
    const Name gate = gated ? linear("gate", parts_.gate, input, "embed", "intermediate", bias) : Name();
    const Name up = linear("up", parts_.up, input, "embed", "intermediate", bias);
    Name inner = node("activated", "activation", {{"input", gated ? gate : up}}, "intermediate",
                      {{"function", decoder_.activation}});
    if (gated) inner = binary("gated", "mul", inner, up, "intermediate");
    return linear("down", parts_.down, inner, "intermediate", "embed", bias);
  }

  void head(const Name& hidden) {
    rows_ = names::output_tokens;
    const Name last = node("last_rows", "last_rows", {{"input", hidden}}, "embed");
    const Name input = norm("final_norm", parts_.final_norm, last, "embed", "embed");
    const Name matrix = weight("head", parts_.head, ".weight", {{"vocab"}, {"embed"}});
    if (decoder_.tied_head) {
      graph_.buffers.back().source.reset();
      graph_.buffers.back().alias_of = "embedding.weight";
    }
    node(names::logits, "linear", {{"input", input}, {"weight", matrix}}, "vocab");
    graph_.buffers.back().role = Role::output;
  }

  Name lookup(const Name& name, const Name& part, const char* entries, const char* ids) {
    const Name table = weight(name, part, ".weight", {{entries}, {"embed"}});
    return node(name, "embedding", {{"table", table}, {"ids", ids}}, "embed");
  }

  /// Normalises each run of `group` columns.
  Name norm(const Name& name, const Name& part, const Name& input, const char* width, const char* group) {
    const bool rms = decoder_.norm == Norm::rms;
    std::vector<Binding> inputs{{"input", input}, {"gamma", weight(name, part, ".weight", {{group}})}};
    if (!rms) inputs.push_back({"beta", weight(name, part, ".bias", {{group}})});
    return node(name, rms ? "rmsnorm" : "layernorm", std::move(inputs), width,
                {{"eps", ConfigRef{eps_key()}}});
  }

  Name linear(const Name& name, const Name& part, const Name& input, const char* in, const char* out,
              bool bias, Rows rows = {}) {
    std::vector<Binding> inputs{{"input", input},
                                {"weight", weight(name, part, ".weight", {{out}, {in}}, rows)}};
    if (bias) inputs.push_back({"bias", weight(name, part, ".bias", {{out}}, rows)});
    return node(name, "linear", std::move(inputs), out);
  }

  Name binary(const Name& name, const char* op, const Name& a, const Name& b, const char* width) {
    return node(name, op, {{"a", a}, {"b", b}}, width);
  }

  Name node(const Name& name, const char* op, std::vector<Binding> bindings, const char* width,
            ByName<Value> attrs = {}) {
    Name out = add_buffer({.name = name, .shape = {{rows_}, {width}}});
    bindings.push_back({"out", out});
    graph_.nodes.push_back({out, layer_, op, std::move(bindings), std::move(attrs)});
    return out;
  }

  Name weight(const Name& name, const Name& part, const char* suffix, Axes shape, Rows rows = {}) {
    const bool in_layer = layer_ != no_layer;
    Source source{.tensor = (in_layer ? fmt::format("{}{}.{}", parts_.layers, layer_, part) : part) + suffix,
                  .transpose = decoder_.transposed && in_layer && shape.size() == 2,
                  .first_row = rows.first,
                  .total_rows = rows.total,
                  .interleaved_heads = rows.interleaved_heads};
    return add_buffer({.name = name + suffix,
                       .role = Role::weight,
                       .shape = std::move(shape),
                       .source = std::move(source)});
  }

  /// Puts the buffer in the current layer, and returns its full name.
  Name add_buffer(Buffer buffer) {
    buffer.layer = layer_;
    if (layer_ != no_layer) buffer.name = fmt::format("layers.{}.{}", layer_, buffer.name);
    return graph_.buffers.emplace_back(std::move(buffer)).name;
  }

  bool learns_positions() const { return !parts_.position_embedding.empty(); }
  const char* eps_key() const { return decoder_.norm == Norm::rms ? "rms_norm_eps" : "layer_norm_eps"; }

  const Decoder& decoder_;
  const PartNames& parts_;
  Graph graph_;
  int layer_ = no_layer;
  /// The dimension that counts the rows of new activations.
  const char* rows_ = names::tokens;
  Name cos_;
  Name sin_;
};

}  // namespace

Graph build_graph(const Decoder& decoder) { return GraphBuilder(decoder).build(); }

}  // namespace ck
