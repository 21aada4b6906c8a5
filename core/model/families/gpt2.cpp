#include <cmath>

#include <fmt/core.h>

#include "model/families/family.hpp"

namespace ck {
namespace {

// The key that other families use wins over GPT-2's own.
int64_t read_either(const Json& config, std::string_view common_key, std::string_view own_key,
                    int64_t fallback, int64_t max) {
  return read_size(config, common_key, read_size(config, own_key, fallback, max), max);
}

void read_attention_scales(const Json& config, Decoder& decoder) {
  const bool by_head_dim = config.boolean_or("scale_attn_weights", true);
  const bool by_layer = config.boolean_or("scale_attn_by_inverse_layer_idx", false);
  if (by_head_dim && !by_layer) return;
  decoder.scales_follow_head_dim = by_head_dim;
  const double scale = by_head_dim ? 1 / std::sqrt(decoder.head_dim) : 1;
  for (size_t i = 0; i < decoder.layers.size(); ++i) {
    decoder.layers[i].scale = by_layer ? scale / static_cast<double>(i + 1) : scale;
  }
}

}  // namespace

Decoder read_gpt2(const Json& config) {
  Decoder decoder;
  decoder.vocab_size = read_size(config, "vocab_size", 50257);
  decoder.hidden_size = read_either(config, "hidden_size", "n_embd", 768, max_width);
  decoder.intermediate_size = read_size(config, "n_inner", 4 * decoder.hidden_size);
  decoder.num_heads = read_either(config, "num_attention_heads", "n_head", 12, max_width);
  decoder.num_kv_heads = decoder.num_heads;
  if (decoder.hidden_size % decoder.num_heads != 0) {
    config.reject(fmt::format("n_head {} does not divide n_embd {}", decoder.num_heads, decoder.hidden_size));
  }
  decoder.head_dim = decoder.hidden_size / decoder.num_heads;
  decoder.context_window = read_either(config, "max_position_embeddings", "n_positions", 1024, max_positions);
  decoder.layers.resize(read_either(config, "num_hidden_layers", "n_layer", 12, max_layers));
  read_attention_scales(config, decoder);

  decoder.norm = Norm::layer;
  decoder.norm_eps = read_epsilon(config, "layer_norm_epsilon", 1e-5);
  decoder.activation = read_activation(config, "activation_function", "gelu_new");
  decoder.qkv_bias = decoder.attention_out_bias = decoder.mlp_bias = true;
  decoder.tied_head = config.boolean_or("tie_word_embeddings", true);

  decoder.transposed = true;
  decoder.parts = {.embedding = "transformer.wte",
                   .position_embedding = "transformer.wpe",
                   .layers = "transformer.h.",
                   .attention_norm = "ln_1",
                   .qkv = "attn.c_attn",
                   .attention_out = "attn.c_proj",
                   .mlp_norm = "ln_2",
                   .up = "mlp.c_fc",
                   .down = "mlp.c_proj",
                   .final_norm = "transformer.ln_f",
                   .head = "lm_head"};
  return decoder;
}

}  // namespace ck
