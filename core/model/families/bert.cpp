#include "model/families/bert.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "formats/stored_tensors.hpp"

namespace ck::families::bert {
namespace {

constexpr Part parts[] = {
    {"embedding", "embeddings.word_embeddings", "token_embd"},
    {"type_embedding", "embeddings.token_type_embeddings", "token_types"},
    {"position_embedding", "embeddings.position_embeddings", "position_embd"},
    {"embedding_norm", "embeddings.LayerNorm", "token_embd_norm"},
    {.name = "q",
     .safetensors = "encoder.layer.{}.attention.self.query",
     .gguf = "blk.{}.attn_q",
     .lora = true},
    {.name = "k",
     .safetensors = "encoder.layer.{}.attention.self.key",
     .gguf = "blk.{}.attn_k",
     .lora = true},
    {.name = "v",
     .safetensors = "encoder.layer.{}.attention.self.value",
     .gguf = "blk.{}.attn_v",
     .lora = true},
    {.name = "qkv", .gguf = "blk.{}.attn_qkv"},
    {.name = "attention_out",
     .safetensors = "encoder.layer.{}.attention.output.dense",
     .gguf = "blk.{}.attn_output",
     .lora = true},
    {"attention_sum_norm", "encoder.layer.{}.attention.output.LayerNorm", "blk.{}.attn_output_norm"},
    {.name = "up",
     .safetensors = "encoder.layer.{}.intermediate.dense",
     .gguf = "blk.{}.ffn_up",
     .lora = true},
    {.name = "down", .safetensors = "encoder.layer.{}.output.dense", .gguf = "blk.{}.ffn_down", .lora = true},
    {"mlp_sum_norm", "encoder.layer.{}.output.LayerNorm", "blk.{}.layer_output_norm"},
    {"classifier_dense", "pooler.dense", "cls"},
    {"classifier", "classifier", "cls.output"},
};

Decoder read_config(const Json& config) { return read_variant(config, 30522); }

// RoBERTa's files pass for BERT's, as the converter drops the rows before their first position.
Decoder read_gguf(gguf::Settings& settings) {
  Decoder model = read_gguf_embedding(settings);
  model.learned_positions = true;
  for (int64_t layer = 0; layer < settings.layer_count(); ++layer)
    model.layers.push_back({settings.two_way_attention(layer), settings.mlp("gelu", layer), norms});
  return model;
}

}  // namespace

Attention attention_of(const Json& config, int64_t heads, int64_t hidden_size) {
  if (hidden_size % heads != 0 || hidden_size / heads > max_head_dim)
    config.reject(fmt::format("{} heads do not fit a hidden_size of {}", heads, hidden_size));
  return {.heads = heads, .kv_heads = heads, .head_dim = hidden_size / heads, .two_way = true};
}

Decoder read_variant(const Json& config, int64_t default_vocab_size) {
  if (config.string_or("position_embedding_type", "absolute") != "absolute") {
    const Json type = config.at("position_embedding_type");
    type.reject(fmt::format("positions of type {} are not supported", type.dump()));
  }
  if (config.boolean_or("is_decoder", false)) config.at("is_decoder").reject("causal BERT is not supported");
  Decoder model{.vocab_size = read_size(config, "vocab_size", default_vocab_size),
                .hidden_size = read_size(config, "hidden_size", 768),
                .context_window = read_size(config, "max_position_embeddings", 512),
                .learned_positions = true,
                .token_types = read_size(config, "type_vocab_size", 2),
                .embedding_norm = true,
                .norm = {Norm::Kind::layer, read_epsilon(config, "layer_norm_eps", 1e-12)}};
  Attention attention = attention_of(config, read_size(config, "num_attention_heads", 12), model.hidden_size);
  attention.qkv_bias = attention.out_bias = true;
  const Mlp mlp{.width = read_size(config, "intermediate_size", 3072),
                .activation = read_activation(config, "hidden_act", "gelu"),
                .bias = true};
  model.layers.assign(read_size(config, "num_hidden_layers", 12, max_layers), {attention, mlp, norms});
  return model;
}

Decoder read_gguf_embedding(gguf::Settings& settings, const char* epsilon_key) {
  Decoder model = settings.decoder();
  model.embedding_norm = true;
  model.norm = {Norm::Kind::layer, settings.epsilon(epsilon_key)};
  if (settings.stores("type_embedding")) {
    model.token_types = std::clamp<int64_t>(
        element_count(settings.tensor("type_embedding").shape) / model.hidden_size, 1, max_width);
  }
  return model;
}

void write_gguf(gguf::Description& out) {
  out.model.first_position = 0;
  out.start("bert");
}

Readout read_classifier(const Json& /*config*/, const Decoder& model, int64_t labels) {
  return {.pooling = {"first"},
          .steps = {Readout::Dense{"classifier_dense", model.hidden_size, true, "tanh"},
                    Readout::Dense{"classifier", labels}}};
}

Family with_layout(Family family) {
  family.add_missing_parts(parts);
  family.read_classifier = read_classifier;
  family.derived_tensors.insert(family.derived_tensors.end(), {".position_ids", ".token_type_ids"});
  family.other_heads = {"pooler.", "cls.", "lm_head.", "classifier."};
  return family;
}

Family describe() {
  return with_layout({.name = "bert",
                      .read_config = read_config,
                      .gguf_architecture = "bert",
                      .read_gguf = read_gguf,
                      .write_gguf = write_gguf,
                      .body_prefix = "bert."});
}

}  // namespace ck::families::bert
