#include <fmt/core.h>

#include "model/families/family.hpp"

namespace ck {
namespace {

void read_heads(const Json& config, const LlamaVariant& variant, Decoder& decoder) {
  decoder.num_heads = read_size(config, "num_attention_heads", 32);
  decoder.num_kv_heads =
      read_nullable_size(config, "num_key_value_heads", variant.default_kv_heads, max_width);
  if (decoder.num_kv_heads == 0) decoder.num_kv_heads = decoder.num_heads;
  if (decoder.num_heads % decoder.num_kv_heads != 0) {
    config.reject(fmt::format("num_key_value_heads {} does not divide num_attention_heads {}",
                              decoder.num_kv_heads, decoder.num_heads));
  }
  decoder.head_dim = read_size(config, "head_dim", variant.default_head_dim, max_head_dim);
  if (decoder.head_dim == 0) decoder.head_dim = decoder.hidden_size / decoder.num_heads;
  if (decoder.head_dim % 2 != 0 || decoder.head_dim == 0 || decoder.head_dim > max_head_dim) {
    config.reject(fmt::format("head_dim is {}, but RoPE needs an even one from 2 to {}", decoder.head_dim,
                              max_head_dim));
  }
}

bool is_sliding(const Json& layer_type, int64_t sliding_window) {
  if (layer_type.string() == "full_attention") return false;
  if (layer_type.string() != "sliding_attention") {
    layer_type.reject(fmt::format("{} is not supported", layer_type.dump()));
  }
  if (sliding_window == 0) layer_type.reject("a sliding layer, but this config turns no sliding_window on");
  return true;
}

std::vector<DecoderLayer> read_layers(const Json& config, const LlamaVariant& variant) {
  std::vector<DecoderLayer> layers(read_size(config, "num_hidden_layers", 32, max_layers));
  if (const std::optional<Json> list = config.find("layer_types")) {
    const std::vector<Json> types = list->items();
    if (types.size() != layers.size()) {
      list->reject(fmt::format("{} entries for {} layers", types.size(), layers.size()));
    }
    for (size_t i = 0; i < layers.size(); ++i)
      layers[i].sliding = is_sliding(types[i], variant.sliding_window);
  } else if (variant.sliding_window != 0) {
    for (int64_t i = 0; i < std::ssize(layers); ++i) layers[i].sliding = i >= variant.first_sliding_layer;
  }
  return layers;
}

}  // namespace

PartNames llama_parts() {
  return {.embedding = "model.embed_tokens",
          .layers = "model.layers.",
          .attention_norm = "input_layernorm",
          .q = "self_attn.q_proj",
          .k = "self_attn.k_proj",
          .v = "self_attn.v_proj",
          .attention_out = "self_attn.o_proj",
          .mlp_norm = "post_attention_layernorm",
          .gate = "mlp.gate_proj",
          .up = "mlp.up_proj",
          .down = "mlp.down_proj",
          .final_norm = "model.norm",
          .head = "lm_head"};
}

Decoder read_llama_variant(const Json& config, const LlamaVariant& variant) {
  Decoder decoder;
  decoder.vocab_size = read_size(config, "vocab_size", variant.default_vocab_size);
  decoder.hidden_size = read_size(config, "hidden_size", 4096);
  decoder.intermediate_size = read_size(config, "intermediate_size", variant.default_intermediate_size);
  decoder.context_window =
      read_size(config, "max_position_embeddings", variant.default_context_window, max_positions);
  read_heads(config, variant, decoder);
  decoder.sliding_window = variant.sliding_window;
  decoder.layers = read_layers(config, variant);

  decoder.norm_eps = read_epsilon(config, "rms_norm_eps", 1e-6);
  decoder.activation = read_activation(config, "hidden_act", "silu");
  read_rope(config, decoder);
  decoder.tied_head = config.boolean_or("tie_word_embeddings", false);
  // A negative id counts from the end, as in PyTorch.
  if (const auto padding = config.find("pad_token_id"); padding && padding->is_number())
    decoder.padding_id = padding->integer() + (padding->integer() < 0 ? decoder.vocab_size : 0);

  decoder.parts = llama_parts();
  return decoder;
}

Decoder read_llama(const Json& config) {
  Decoder decoder = read_llama_variant(
      config,
      {.default_vocab_size = 32000, .default_intermediate_size = 11008, .default_context_window = 2048});
  decoder.qkv_bias = decoder.attention_out_bias = config.boolean_or("attention_bias", false);
  decoder.mlp_bias = config.boolean_or("mlp_bias", false);
  return decoder;
}

}  // namespace ck
