#include <cmath>

#include <fmt/core.h>

#include "model/config/keys.hpp"
#include "model/family.hpp"
#include "model/gguf/description.hpp"

namespace ck::families::gpt2 {
namespace {

constexpr Part parts[] = {
    {"embedding", "transformer.wte", "token_embd"},
    {"position_embedding", "transformer.wpe", "position_embd"},
    {"attention_norm", "transformer.h.{}.ln_1", "blk.{}.attn_norm"},
    {.name = "qkv",
     .safetensors = "transformer.h.{}.attn.c_attn",
     .gguf = "blk.{}.attn_qkv",
     .transposed = true,
     .lora = true},
    {.name = "q", .gguf = "blk.{}.attn_q"},
    {.name = "k", .gguf = "blk.{}.attn_k"},
    {.name = "v", .gguf = "blk.{}.attn_v"},
    {.name = "attention_out",
     .safetensors = "transformer.h.{}.attn.c_proj",
     .gguf = "blk.{}.attn_output",
     .transposed = true,
     .lora = true,
     .initial = Initial::narrowed_by_depth},
    {"mlp_norm", "transformer.h.{}.ln_2", "blk.{}.ffn_norm"},
    {.name = "up",
     .safetensors = "transformer.h.{}.mlp.c_fc",
     .gguf = "blk.{}.ffn_up",
     .transposed = true,
     .lora = true},
    {.name = "down",
     .safetensors = "transformer.h.{}.mlp.c_proj",
     .gguf = "blk.{}.ffn_down",
     .transposed = true,
     .lora = true,
     .initial = Initial::narrowed_by_depth},
    {"final_norm", "transformer.ln_f", "output_norm"},
    {"head", "lm_head", "output"},
};

// The key that other families use wins over GPT-2's own.
int64_t read_either(const Json& config, std::string_view common_key, std::string_view own_key,
                    int64_t fallback, int64_t max) {
  return read_size(config, common_key, read_size(config, own_key, fallback, max), max);
}

Attention read_attention(const Json& config, int64_t hidden_size, int64_t layer) {
  const int64_t heads = read_either(config, "num_attention_heads", "n_head", 12, max_width);
  if (hidden_size % heads != 0)
    config.reject(fmt::format("n_head {} does not divide n_embd {}", heads, hidden_size));
  Attention attention{.heads = heads,
                      .kv_heads = heads,
                      .head_dim = hidden_size / heads,
                      .qkv_bias = true,
                      .out_bias = true,
                      .fused_qkv = true};
  const bool by_head_dim = config.boolean_or("scale_attn_weights", true);
  const bool by_layer = config.boolean_or("scale_attn_by_inverse_layer_idx", false);
  if (by_head_dim && !by_layer) return attention;
  const double scale = by_head_dim ? 1 / std::sqrt(attention.head_dim) : 1;
  attention.scale = by_layer ? scale / static_cast<double>(layer + 1) : scale;
  attention.scale_follows_head_dim = by_head_dim;
  return attention;
}

Decoder read_config(const Json& config) {
  Decoder decoder{
      .vocab_size = read_size(config, "vocab_size", 50257),
      .hidden_size = read_either(config, "hidden_size", "n_embd", 768, max_width),
      .context_window = read_either(config, "max_position_embeddings", "n_positions", 1024, max_positions),
      .learned_positions = true,
      .norm = {Norm::Kind::layer, read_epsilon(config, "layer_norm_epsilon", 1e-5)},
      .tied_head = config.boolean_or("tie_word_embeddings", true)};
  const Mlp mlp{.width = read_size(config, "n_inner", 4 * decoder.hidden_size),
                .activation = read_activation(config, "activation_function", "gelu_new"),
                .bias = true};
  const int64_t layers = read_either(config, "num_hidden_layers", "n_layer", 12, max_layers);
  for (int64_t i = 0; i < layers; ++i)
    decoder.layers.push_back({read_attention(config, decoder.hidden_size, i), mlp});
  return decoder;
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder decoder = settings.decoder();
  decoder.learned_positions = true;
  decoder.norm = {Norm::Kind::layer, settings.epsilon("attention.layer_norm_epsilon")};
  for (int64_t layer = 0; layer < settings.layer_count(); ++layer)
    decoder.layers.push_back({settings.attention(layer), settings.mlp("gelu_tanh", layer)});
  return decoder;
}

void write_gguf(gguf::Description& out) { out.start("gpt2"); }

}  // namespace

Family describe() {
  return {.name = "gpt2",
          .read_config = read_config,
          .gguf_architecture = "gpt2",
          .read_gguf = read_gguf,
          .write_gguf = write_gguf,
          .parts = {std::begin(parts), std::end(parts)},
          .body_prefix = "transformer.",
          .derived_tensors = {".attn.bias", ".attn.masked_bias"},
          .dropouts = {{"attn_pdrop", Dropout::Place::attention, 0.1},
                       {"embd_pdrop", Dropout::Place::embedding, 0.1},
                       {"resid_pdrop", Dropout::Place::branches, 0.1}}};
}

}  // namespace ck::families::gpt2
