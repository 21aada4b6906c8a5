#include "model/families/llama.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace ck::families::llama {
namespace {

constexpr Part parts[] = {
    {.name = "embedding",
     .safetensors = "model.embed_tokens",
     .gguf = "token_embd",
     .initial = Initial::zero_padding_row},
    {"attention_norm", "model.layers.{}.input_layernorm", "blk.{}.attn_norm"},
    {.name = "q", .safetensors = "model.layers.{}.self_attn.q_proj", .gguf = "blk.{}.attn_q", .lora = true},
    {.name = "k", .safetensors = "model.layers.{}.self_attn.k_proj", .gguf = "blk.{}.attn_k", .lora = true},
    {.name = "v", .safetensors = "model.layers.{}.self_attn.v_proj", .gguf = "blk.{}.attn_v", .lora = true},
    {.name = "qkv", .gguf = "blk.{}.attn_qkv"},
    {.name = "attention_out",
     .safetensors = "model.layers.{}.self_attn.o_proj",
     .gguf = "blk.{}.attn_output",
     .lora = true},
    {"mlp_norm", "model.layers.{}.post_attention_layernorm", "blk.{}.ffn_norm"},
    {.name = "gate", .safetensors = "model.layers.{}.mlp.gate_proj", .gguf = "blk.{}.ffn_gate", .lora = true},
    {.name = "up", .safetensors = "model.layers.{}.mlp.up_proj", .gguf = "blk.{}.ffn_up", .lora = true},
    {.name = "down", .safetensors = "model.layers.{}.mlp.down_proj", .gguf = "blk.{}.ffn_down", .lora = true},
    {"final_norm", "model.norm", "output_norm"},
    {"head", "lm_head", "output"},
};

Attention read_attention(const Json& config, const Variant& variant, int64_t hidden_size) {
  Attention attention = variant.attention;
  attention.heads = read_size(config, "num_attention_heads", variant.default_heads);
  attention.kv_heads = read_nullable_size(config, "num_key_value_heads", variant.default_kv_heads, max_width);
  if (attention.kv_heads == 0) attention.kv_heads = attention.heads;
  if (attention.heads % attention.kv_heads != 0) {
    config.reject(fmt::format("num_key_value_heads {} does not divide num_attention_heads {}",
                              attention.kv_heads, attention.heads));
  }
  attention.head_dim = read_size(config, "head_dim", variant.default_head_dim, max_head_dim);
  if (attention.head_dim == 0) attention.head_dim = hidden_size / attention.heads;
  if (attention.head_dim % 2 != 0 || attention.head_dim == 0 || attention.head_dim > max_head_dim) {
    config.reject(fmt::format("head_dim is {}, but RoPE needs an even one from 2 to {}", attention.head_dim,
                              max_head_dim));
  }
  return attention;
}

int64_t window_of(const Json& layer_type, const Variant& variant) {
  const std::string_view type = layer_type.string();
  if (type == "full_attention" || std::ranges::count(variant.other_layer_types, type) != 0) return 0;
  if (type != "sliding_attention") layer_type.reject(fmt::format("{} is not supported", layer_type.dump()));
  if (variant.sliding_window == 0)
    layer_type.reject("a sliding layer, but this config turns no sliding_window on");
  return variant.sliding_window;
}

/// One for each layer.
std::vector<int64_t> read_windows(const Json& config, const Variant& variant) {
  std::vector<int64_t> windows(read_size(config, "num_hidden_layers", variant.default_layers, max_layers));
  const std::vector<Json> types = read_layer_types(config, std::ssize(windows));
  for (int64_t i = 0; i < std::ssize(windows); ++i) {
    const bool full =
        i < variant.first_sliding_layer || (variant.full_period != 0 && (i + 1) % variant.full_period == 0);
    windows[i] = !types.empty() ? window_of(types[i], variant) : full ? 0 : variant.sliding_window;
  }
  return windows;
}

Decoder read_config(const Json& config) {
  const bool attention_bias = config.boolean_or("attention_bias", false);
  return read_variant(config, {.default_vocab_size = 32000,
                               .default_intermediate_size = 11008,
                               .default_context_window = 2048,
                               .attention = {.qkv_bias = attention_bias, .out_bias = attention_bias},
                               .mlp = {.bias = config.boolean_or("mlp_bias", false)}});
}

// llama.cpp rotates neighbours for Llama, and so its converter reorders the rows.
Decoder read_gguf(gguf::Settings& settings) { return read_gguf_variant(settings, {.interleaved_qk = true}); }

}  // namespace

Decoder read_variant(const Json& config, const Variant& variant) {
  Decoder decoder{.vocab_size = read_size(config, "vocab_size", variant.default_vocab_size),
                  .hidden_size = read_size(config, "hidden_size", variant.default_hidden_size),
                  .context_window = read_size(config, "max_position_embeddings",
                                              variant.default_context_window, max_positions),
                  .norm = {Norm::Kind::rms, read_epsilon(config, "rms_norm_eps", variant.default_epsilon)},
                  .tied_head = config.boolean_or("tie_word_embeddings", variant.tied_by_default)};
  // A negative id counts from the end, as in PyTorch.
  if (const auto padding = config.find("pad_token_id"); padding && padding->is_number())
    decoder.padding_id = padding->integer() + (padding->integer() < 0 ? decoder.vocab_size : 0);

  Mlp mlp = variant.mlp;
  mlp.width = read_size(config, "intermediate_size", variant.default_intermediate_size);
  mlp.activation = read_activation(config, variant.activation_key, variant.default_activation);
  mlp.gated = true;
  Attention attention = read_attention(config, variant, decoder.hidden_size);
  for (const int64_t window : read_windows(config, variant)) {
    attention.window = window;
    decoder.layers.push_back({attention, mlp});
  }
  if (variant.rope) read_rope(config, decoder, *variant.rope);
  return decoder;
}

Decoder read_gguf_variant(gguf::Settings& settings, const GgufVariant& variant) {
  Decoder decoder = settings.rms_decoder();
  // All layers get the first one's attention, so these must be the same for all.
  for (const char* key : {"attention.head_count", "attention.head_count_kv"}) settings.size_or(key, 0);
  Attention attention = settings.attention();
  attention.interleaved_qk = variant.interleaved_qk;
  attention.qk_norm = variant.qk_norm;
  attention.rope = settings.rope(attention.head_dim, decoder, variant.rope);
  for (int64_t layer = 0; layer < settings.layer_count(); ++layer) {
    if (settings.stores("router", ".weight", layer)) {
      decoder.layers.push_back({attention, settings.experts(layer)});
      continue;
    }
    const Mlp mlp = settings.gated_mlp("silu", layer);
    decoder.layers.push_back({attention, mlp});
  }
  return decoder;
}

void write_gguf_variant(gguf::Description& out, std::string_view architecture) {
  out.start(architecture);
  out.set_rope(out.attention());
  out.keep("attention.scale");
  const Attention* sliding = out.attention_that_slides(true);
  if (sliding != nullptr && sliding->window < out.model.context_window) {
    out.caveats.push_back(
        fmt::format("llama.cpp ignores this model's sliding window, so it answers otherwise after {} tokens",
                    sliding->window));
  }
}

void write_gguf(gguf::Description& out) { write_gguf_variant(out, "llama"); }

// transformers finds the last token by the ids, and Qwen3-Embedding's tokenizer ends each text with padding.
Readout read_classifier(const Json& /*config*/, const Decoder& model, int64_t labels) {
  return {.pooling = {"last"},
          .steps = {Readout::Dense{"classifier", labels, false}},
          .settings = {.unpooled_token = model.padding_id.value_or(-1)}};
}

Family with_layout(Family family) {
  family.add_missing_parts(parts);
  family.body_prefix = "model.";
  // Older checkpoints store frequencies, which follow from the config. A GGUF file's become attributes.
  family.derived_tensors.insert(
      family.derived_tensors.end(),
      {"rotary_emb.inv_freq", "rope_freqs.weight", "rope_factors_long.weight", "rope_factors_short.weight"});
  family.dropouts.push_back({"attention_dropout"});
  return family;
}

Family describe() {
  return with_layout({.name = "llama",
                      .read_config = read_config,
                      .gguf_architecture = "llama",
                      .read_gguf = read_gguf,
                      .write_gguf = write_gguf});
}

}  // namespace ck::families::llama
