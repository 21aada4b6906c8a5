#include "model/families/gemma4.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "formats/gguf/metadata.hpp"

namespace ck::families::gemma4 {
namespace {

constexpr Part parts[] = {
    {.name = "layer_gain",
     .safetensors = "model.layers.{}.layer_scalar",
     .gguf = "blk.{}.layer_output_scale",
     .holder = Holder::parameter},
    {"layer_table", "model.embed_tokens_per_layer", "per_layer_token_embd"},
    {"layer_projection", "model.per_layer_model_projection", "per_layer_model_proj"},
    {"layer_projection_norm", "model.per_layer_projection_norm", "per_layer_proj_norm"},
    {.name = "layer_input_gate",
     .safetensors = "model.layers.{}.per_layer_input_gate",
     .gguf = "blk.{}.inp_gate",
     .lora = true},
    {.name = "layer_input_out",
     .safetensors = "model.layers.{}.per_layer_projection",
     .gguf = "blk.{}.proj",
     .lora = true},
    {"layer_input_post_norm", "model.layers.{}.post_per_layer_input_norm", "blk.{}.post_norm"},
    {"dense_post_norm", "model.layers.{}.post_feedforward_layernorm_1", "blk.{}.post_ffw_norm_1"},
    {"experts_norm", "model.layers.{}.pre_feedforward_layernorm_2", "blk.{}.pre_ffw_norm_2"},
    {"experts_post_norm", "model.layers.{}.post_feedforward_layernorm_2", "blk.{}.post_ffw_norm_2"},
    {.name = "router_norm",
     .safetensors = "model.layers.{}.router.scale",
     .gguf = "blk.{}.ffn_gate_inp.scale",
     .holder = Holder::parameter},
    {.name = "router",
     .safetensors = "model.layers.{}.router.proj",
     .gguf = "blk.{}.ffn_gate_inp",
     .lora = true},
    {.name = "expert_scale",
     .safetensors = "model.layers.{}.router.per_expert_scale",
     .gguf = "blk.{}.ffn_down_exps.scale",
     .holder = Holder::parameter},
    {"expert_gate", "model.layers.{}.experts.{}.gate_proj", "blk.{}.ffn_gate_exps"},
    {"expert_up", "model.layers.{}.experts.{}.up_proj", "blk.{}.ffn_up_exps"},
    {.name = "expert_gate_up",
     .safetensors = "model.layers.{}.experts.gate_up_proj",
     .gguf = "blk.{}.ffn_gate_up_exps",
     .holder = Holder::parameter},
    {.name = "expert_down",
     .safetensors = "model.layers.{}.experts.down_proj",
     .gguf = "blk.{}.ffn_down_exps",
     .holder = Holder::parameter},
    {"expert_down", "model.layers.{}.experts.{}.down_proj"},
};

constexpr RopeOptions rope_options{.default_parameters = R"({"sliding_attention": {"rope_theta": 1e4},
    "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}})"};

Attention& attention_in(Decoder& decoder, int64_t layer) {
  return std::get<Attention>(decoder.layers[layer].mixer);
}

/// The last `sharing` layers read the last cache of their own type. False if one has none to read.
bool finish_layers(Decoder& decoder, int64_t sharing) {
  std::map<bool, int> last_cache;
  for (int layer = 0; layer < std::ssize(decoder.layers); ++layer) {
    Attention& attention = attention_in(decoder, layer);
    attention.scale = attention.scale.value_or(1);
    attention.value_norm = decoder.layers[layer].gain = true;
    const bool slides = attention.window != 0;
    if (layer + sharing < std::ssize(decoder.layers)) last_cache[slides] = layer;
    if (!last_cache.contains(slides)) return false;
    if (last_cache[slides] == layer) continue;
    attention.cache_layer = last_cache[slides];
    // Some checkpoints keep the weights that would make its own keys and values.
    for (const char* start :
         {"model.layers.{}.self_attn.k_", "model.layers.{}.self_attn.v_", "blk.{}.attn_k", "blk.{}.attn_v"})
      decoder.idle_tensors.push_back(fmt::format(fmt::runtime(start), layer));
  }
  return true;
}

constexpr const char* nothing_to_share =
    "a layer would share a cache, but no earlier layer of its type has one";

void add_experts(Layer& layer, Experts experts) {
  const Mlp mlp = std::get<Mlp>(layer.feed_forward);
  experts.activation = mlp.activation;
  experts.expert_scale = experts.fused_gate_up = true;
  layer.feed_forward = MlpAndExperts{mlp, experts};
  layer.norms.before_feed_forward = false;
}

// Newer configs give the full layers' sizes layer by layer.
void read_head_sizes(const Json& config, Decoder& decoder) {
  const auto resize = [&](Attention& attention, const Json& sizes, const char* head_dim,
                          const char* kv_heads) {
    attention.head_dim = read_size(sizes, head_dim, attention.head_dim, max_head_dim);
    if (kv_heads != nullptr) attention.kv_heads = read_size(sizes, kv_heads, attention.kv_heads);
    if (attention.heads % attention.kv_heads != 0)
      sizes.reject(fmt::format("{} {} does not divide num_attention_heads {}", kv_heads, attention.kv_heads,
                               attention.heads));
  };
  if (const std::optional<Json> by_layer = config.find("per_layer_config")) {
    for (const auto& [key, sizes] : by_layer->members()) {
      size_t layer = decoder.layers.size();
      if (std::from_chars(key.begin(), key.end(), layer).ptr != key.end() || layer >= decoder.layers.size())
        sizes.reject("there is no such layer");
      sizes.allow_only({"head_dim", "num_key_value_heads"});
      resize(std::get<Attention>(decoder.layers[layer].mixer), sizes, "head_dim", "num_key_value_heads");
    }
    return;
  }
  for (Layer& layer : decoder.layers) {
    auto& attention = std::get<Attention>(layer.mixer);
    if (attention.window != 0) continue;
    attention.head_dim = 512;
    resize(attention, config, "global_head_dim",
           attention.value_is_key ? "num_global_key_value_heads" : nullptr);
  }
}

/// Layers of one type and head size share what `read(slides, head_dim)` gives.
void give_ropes(Decoder& decoder, const auto& read) {
  std::map<std::pair<bool, int64_t>, std::shared_ptr<const Rope>> ropes;
  for (Layer& layer : decoder.layers) {
    auto& attention = std::get<Attention>(layer.mixer);
    auto& rope = ropes[{attention.window != 0, attention.head_dim}];
    if (!rope) rope = read(attention.window != 0, attention.head_dim);
    attention.rope = rope;
  }
}

Decoder read_config(const Json& config) {
  Decoder decoder = read_dense(config, 512, 131072);
  const auto stated = config.find("hidden_size_per_layer_input");
  if (const int64_t width = stated ? stated->integer(0, max_width / std::ssize(decoder.layers)) : 256;
      width != 0) {
    decoder.layer_inputs = {width, read_size(config, "vocab_size_per_layer_input", 262144),
                            std::get<Mlp>(decoder.layers.front().feed_forward).activation};
  }
  if (!config.boolean_or("enable_moe_block", false)) return decoder;
  Experts experts{.count = config.at("num_experts").integer(1, max_experts)};
  experts.chosen = config.at("top_k_experts").integer(1, experts.count);
  const bool is_older = !config.find("moe_intermediate_size") && config.find("expert_intermediate_size");
  experts.width =
      config.at(is_older ? "expert_intermediate_size" : "moe_intermediate_size").integer(1, max_width);
  for (Layer& layer : decoder.layers) add_experts(layer, experts);
  return decoder;
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder decoder = gemma::read_gguf_variant(settings);
  const int64_t layers = std::ssize(decoder.layers);
  settings.at("attention.sliding_window").integer(1, max_positions);
  const int64_t sliding_head_dim = settings.at("attention.key_length_swa").integer(1, max_head_dim);
  if (settings.size_or("attention.value_length_swa", sliding_head_dim) != sliding_head_dim)
    settings.at("attention.value_length_swa").reject("values of another length than keys are not supported");
  for (int64_t layer = 0; layer < layers; ++layer) {
    Attention& attention = attention_in(decoder, layer);
    if (attention.window != 0) attention.head_dim = sliding_head_dim;
    attention.value_is_key =
        attention.window == 0 && !attention.fused_qkv && !settings.stores("v", ".weight", layer);
    if (settings.stores("router", ".weight", layer))
      add_experts(decoder.layers[layer], settings.experts(layer));
  }
  settings.ignore("expert_feed_forward_length");
  give_ropes(decoder, [&](bool slides, int64_t head_dim) {
    gguf::RopeKeys keys = slides ? gemma::sliding_rope_keys : gemma::full_rope_keys;
    if (slides) keys.columns = "rope.dimension_count_swa";
    auto rope = settings.rope(head_dim, decoder, keys);
    if (!slides && rope->divisors.empty()) fail("there is no tensor 'rope_freqs.weight'");
    return rope;
  });
  if (!finish_layers(decoder, settings.of_layer("attention.shared_kv_layers", 0, 0, 0, layers)))
    settings.at("attention.shared_kv_layers").reject(nothing_to_share);
  if (const int64_t width =
          settings.of_layer("embedding_length_per_layer_input", 0, 0, 0, max_width / layers);
      width != 0)
    decoder.layer_inputs = {width, decoder.vocab_size, "gelu_tanh"};
  return decoder;
}

}  // namespace

Decoder read_dense(const Json& config, int64_t default_window, int64_t default_context_window) {
  const std::optional<Json> two_way = config.find("use_bidirectional_attention");
  if (two_way && two_way->dump() != "false" && two_way->dump() != R"("vision")")
    two_way->reject("bidirectional attention is not supported in this family");
  llama::Variant variant = gemma::variant_of(config);
  variant.default_layers = 30;
  variant.default_context_window = default_context_window;
  variant.sliding_window = read_size(config, "sliding_window", default_window, max_positions);
  Decoder decoder = gemma::read_variant(config, variant);
  const int64_t layers = std::ssize(decoder.layers);
  attention_in(decoder, layers - 1).window = 0;  // transformers makes it so, whatever the config says.
  const std::optional<Json> stated = config.find("num_kv_shared_layers");
  const int64_t sharing = stated ? stated->integer(0, layers) : 0;
  for (int64_t layer = 0; layer < layers; ++layer) {
    Attention& attention = attention_in(decoder, layer);
    attention.value_is_key = attention.window == 0 && config.boolean_or("attention_k_eq_v", false);
    if (layer + sharing >= layers && config.boolean_or("use_double_wide_mlp", false))
      std::get<Mlp>(decoder.layers[layer].feed_forward).width *= 2;
  }
  read_head_sizes(config, decoder);
  const Json by_type = rope_parameters_of(config, rope_options);
  give_ropes(decoder, [&](bool slides, int64_t head_dim) {
    return read_rope_parameters(by_type.at(slides ? "sliding_attention" : "full_attention"), config, head_dim,
                                decoder);
  });
  if (!finish_layers(decoder, sharing)) stated->reject(nothing_to_share);
  return decoder;
}

void write_gguf(gguf::Description& out) {
  gemma::write_gguf_variant(out, "gemma4");
  out.metadata.set_list(out.key("attention.sliding_window_pattern"), out.sliding_layers());
  const Attention* full = out.attention_that_slides(false);
  const Attention* sliding = out.attention_that_slides(true);
  if (full == nullptr || sliding == nullptr) fail("gemma4 needs both sliding and full layers");
  for (const char* key : {"attention.key_length", "attention.value_length"}) {
    out.set_size(key, full->head_dim);
    out.set_size(fmt::format("{}_swa", key), sliding->head_dim);
  }
  gguf::RopeKeys keys = gemma::sliding_rope_keys;
  keys.columns = "rope.dimension_count_swa";
  out.set_rope(sliding, keys);
  out.vectors.try_emplace("rope_freqs.weight", full->head_dim / 2, 1.0F);
  const auto shares =
      out.of_attention<bool>([](const Attention& block) { return block.cache_layer.has_value(); });
  out.set_size("attention.shared_kv_layers", std::ranges::count(shares, true));
  out.set_size("embedding_length_per_layer_input",
               out.model.layer_inputs ? out.model.layer_inputs->width : 0);
}

Family with_layout(Family family) {
  family.reads_per_layer_config = true;
  family.parts = llama::joined(llama::qk_norm_parts, gemma::norm_parts, parts);
  return llama::with_layout(std::move(family));
}

Family describe() {
  return gemma4::with_layout({.name = "gemma4_text",
                              .wrappers = {{.name = "gemma4", .tied_head = true}},
                              .read_config = read_config,
                              .gguf_architecture = "gemma4",
                              .read_gguf = read_gguf,
                              .write_gguf = write_gguf});
}

}  // namespace ck::families::gemma4
